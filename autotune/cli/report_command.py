from pathlib import Path
from typing import Annotated

from typer import Argument

from autotune.cli.options import Json
from autotune.cli.output import Overwrite, print_json


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="What sweep or search --out wrote.")],
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write DIR/report.html again: one file that works offline.

    Example: autotune report out
    """
    from autotune.report import write_report

    path = write_report(folder, overwrite=overwrite)
    if as_json:
        print_json({"report": str(path), "bytes": path.stat().st_size})
    else:
        print(f"wrote {path}")
