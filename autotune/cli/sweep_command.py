from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from autotune.cli.options import Json
from autotune.cli.output import Overwrite, note, print_json


def command(
    file: Annotated[Path, Argument(metavar="SWEEP.yaml", help="A sweep file, or a CSV file of shapes.")],
    out: Annotated[Path, Option(help="The folder for the table, leaderboards and report.")] = Path("out"),
    jobs: Annotated[int | None, Option(help="Processes. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    measurements: Annotated[Path | None, Option(help="A CSV file whose measured rows decide their entries.")] = None,
    max_kernels: Annotated[int | None, Option(help="Use at most this many compile-time configs.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Tune many shapes, or a whole model for every token count, into a lookup table. Run it again to resume.

    Example: autotune sweep configs/llama-3-8b.yaml --out out
    """
    from autotune.sweeps.run import sweep

    keys: dict[str, Any] = {"measurements": measurements, "max_kernels": max_kernels}
    try:
        result = sweep(file, out=out, jobs=jobs, scheduler=scheduler, overwrite=overwrite, progress=True, **keys)
    except KeyboardInterrupt:
        note("autotune: interrupted; what had finished is saved, and the same command resumes")
        raise Exit(130) from None
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
    if result.failures:
        note(f"autotune: the table is incomplete; {result.failures[0]['problem']}: {result.failures[0]['error']}")
        raise Exit(1)
