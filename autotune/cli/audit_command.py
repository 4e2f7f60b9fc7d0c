"""autotune audit"""

from pathlib import Path
from typing import Annotated

from typer import Option

from autotune.cli.options import Json
from autotune.cli.output import Overwrite, print_json
from autotune.cli.profile_options import NameFilter, OpenTranspose, ProfiledChip, Profiles, ShapeFilter, UnrecordedType


def command(
    profiles: Profiles,
    chip: ProfiledChip = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a report, and a sweep file of what to tune.")] = None,
    name: NameFilter = None,
    shape: ShapeFilter = None,
    dtype: UnrecordedType = None,
    trans_a: OpenTranspose = None,
    trans_b: OpenTranspose = None,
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
