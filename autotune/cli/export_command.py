from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autotune.cli.options import Json
from autotune.cli.output import note, print_json


def command(
    table: Annotated[Path, Argument(metavar="TABLE.json", help="A sweep's table, or its folder.")],
    format: Annotated[str, Option(help="python, cann-samples, catlass, pypto, ascendc or mstuner.")],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    dtype: Annotated[str | None, Option(help="Export only this dtype.")] = None,
    chip: Annotated[str | None, Option(help="Export only this chip.")] = None,
    target: Annotated[str | None, Option(help="Export only the shapes swept for this target.")] = None,
    as_json: Json = False,
) -> None:
    """Write a table as source code that real kernels accept.

    Example: autotune export out/table.json --format cann-samples --out autotune_tilings.h
    """
    from autotune.export import export_table
    from autotune.files.outputs import require_not_input
    from autotune.table import load_table
    from hwmodel.support.errors import InputError
    from hwmodel.support.files import write_atomically

    loaded = load_table(table)
    require_not_input(out, [table, table / "table.json"])
    try:
        text = export_table(loaded, format, dtype=dtype, chip=chip, target=target)
    except InputError as error:
        raise InputError(f"{table}: {error}") from None
    write_atomically(out, text)
    if not loaded.complete:
        note(f"{table} is incomplete, so some shapes are missing from the export")
    if as_json:
        print_json({"format": format, "out": str(out), "complete": loaded.complete})
    else:
        note(f"wrote {out}")
