from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autotune.cli.options import Json
from autotune.cli.output import note, print_json
from autotune.export import FORMATS, export_table


def command(
    table: Annotated[Path, Argument(metavar="TABLE.json", help="A sweep's table, or its folder.")],
    format: Annotated[str, Option(help=f"One of {', '.join(FORMATS)}.")],
    out: Annotated[
        Path, Option(metavar="PATH", help="The file to write, or the folder for a format that has several.")
    ],
    dtype: Annotated[str | None, Option(help="Export only this dtype.")] = None,
    chip: Annotated[str | None, Option(help="Export only this chip.")] = None,
    target: Annotated[str | None, Option(help="Export only the shapes swept for this target.")] = None,
    as_json: Json = False,
) -> None:
    """Write a table as source code that real kernels accept.

    Example: autotune export out/table.json --format cann-samples --out autotune_tilings.h
    """
    from autotune.files.outputs import require_not_input
    from autotune.table import load_table
    from hwmodel.support.errors import InputError
    from hwmodel.support.files import write_together

    loaded = load_table(table)
    try:
        export = export_table(loaded, format, out, dtype=dtype, chip=chip, target=target)
    except InputError as error:
        raise InputError(f"{table}: {error}") from None
    for path in export.files:
        require_not_input(path, [table, table / "table.json"])
    write_together(export.files)
    if not loaded.complete:
        note(f"{table} is incomplete, so some shapes are missing from the export")
    for hazard in export.hazards:
        note(f"hazard {hazard}")
    if as_json:
        facts = {"format": format, "out": str(out), "complete": loaded.complete, **export.facts}
        print_json(facts | {"summary": export.summary, "hazards": export.hazards})
    else:
        note(f"wrote {out}" if export.files else "wrote nothing")
        for line in export.summary:
            print(line)
