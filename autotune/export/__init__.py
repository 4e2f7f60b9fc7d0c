"""Turns a table into source code for a target. What a format cannot express is refused, never approximated."""

from autotune.table import Table, python_module
from hwmodel.support.parsing import one_of

FORMATS = ("python", "cann-samples", "catlass", "pypto", "ascendc", "mstuner")


def export_table(
    table: Table, format: str, *, dtype: str | None = None, chip: str | None = None, target: str | None = None
) -> str:
    """The text of the exported file. `dtype`, `chip` and `target` pick a part of a table that mixes them."""
    format = one_of("format", format, FORMATS)
    if format == "python" and not (dtype or chip or target):
        return python_module(table)

    from autotune.export import catlass, headers, mstuner, pypto
    from autotune.export.selection import part_of

    writers = {
        "python": python_module,
        "cann-samples": headers.cann_samples,
        "catlass": catlass.aliases,
        "pypto": pypto.tile_shapes,
        "ascendc": headers.ascendc,
        "mstuner": mstuner.search_space,
    }
    return writers[format](part_of(table, dtype, chip, target))
