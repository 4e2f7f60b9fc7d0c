"""The export formats. A new one is a function from a Request to an Export, and a line in FORMATS."""

from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from autotune.export.parts import part_of, swept_for
from autotune.export.result import Export, Request
from autotune.table import Table
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of


@dataclass(frozen=True)
class Format:
    exporter: str  # as "module:function" in this package; most load the kernels, which `--help` must not
    targets: tuple[str, ...] = ()  # whose kernels it can express; empty for all
    folder: bool = False  # whether `out` is a folder


FORMATS = {
    "python": Format("python:lookup_module"),
    "cann-samples": Format("headers:cann_samples", ("cann-samples",)),
    "catlass": Format("catlass:aliases", ("catlass",)),
    "pypto": Format("pypto:tile_shapes", ("pypto",)),
    "ascendc": Format("headers:ascendc", ("ascendc",)),
    "mstuner": Format("mstuner:search_space", ("catlass",)),
    "cann-bank": Format("bank.folder:bank_folder", ("cann",), folder=True),
}


def export_table(
    table: Table,
    format: str,
    out: Path,
    *,
    dtype: str | None = None,
    chip: str | None = None,
    target: str | None = None,
) -> Export:
    """Gives the files that belong at `out`. `dtype`, `chip` and `target` pick a part of a table that mixes them."""
    chosen = FORMATS[one_of("format", format, FORMATS)]
    if chosen.folder and out.exists() and not out.is_dir():
        raise InputError(f"this format writes a folder, and {out} is a file")
    if chosen.targets or dtype or chip or target:
        table = part_of(table, dtype, chip, target)
    own = swept_for(table, chosen.targets)
    export: Export = resolve_name(f"{__package__}.{chosen.exporter}")(Request(own, chosen.targets, out))
    if others := len(table.groups) - len(own.groups):
        left_out = f"left out {others} of {len(table.groups)} shapes, which were swept for another target"
        return replace(export, summary=[left_out, *export.summary])
    return export
