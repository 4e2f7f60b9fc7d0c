"""autotune audit"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autotune.cli.options import Json
from autotune.cli.output import Overwrite, print_json


def command(
    profiles: Annotated[list[Path], Argument(metavar="PROFILE...", help="CSV files, or folders that hold them.")],
    chip: Annotated[str | None, Option(help="The chip that ran them. Default: by the counters, where clear.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a report, and a sweep file of what to tune.")] = None,
    name: Annotated[str | None, Option(help="Only kernels with this text in their name.")] = None,
    shape: Annotated[
        str | None, Option(metavar="M K N", help="Only this shape; also that of launches that record none.")
    ] = None,
    dtype: Annotated[str | None, Option(help="Of launches that record none.")] = None,
    trans_a: Annotated[bool | None, Option(help="Where the shapes leave it open.")] = None,
    trans_b: Annotated[bool | None, Option(help="Where the shapes leave it open.")] = None,
    jobs: Annotated[int | None, Option(help="Processes. Default: one for each core.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Show where a profile's matmul time goes, how much of it could be saved, and how.

    Example: autotune audit PROF_000001 --chip 910b3 --out audit
    """
    from autotune.auditing.run import audit

    result = audit(
        profiles,
        chip=chip,
        out=out,
        name=name,
        shape=shape,
        dtype=dtype,
        trans_a=trans_a,
        trans_b=trans_b,
        jobs=jobs,
        overwrite=overwrite,
    )
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
