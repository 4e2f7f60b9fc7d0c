"""The columns of every profiler dialect, under one name each."""

import math
from collections.abc import Sequence
from pathlib import Path

from autotune.files.csv import read_csv
from hwmodel.support.parsing import squash

Row = dict[str, str]

_HEADERS = {
    "name": ("Op Name", "Name"),
    "type": ("OP Type", "Type"),
    "start": ("Task Start Time(us)", "Start Time(us)", "Task Start Time"),
    "duration": ("Task Duration(us)", "Duration(us)"),
    "blocks": ("Block Dim", "Block Num"),
    "hf32": ("HF32 Eligible",),
    "input_shapes": ("Input Shapes",),
    "input_types": ("Input Data Types",),
    "input_formats": ("Input Formats",),
    "output_shapes": ("Output Shapes",),
    "output_types": ("Output Data Types",),
    "core_time": ("aicore_time(us)", "aic_time(us)"),
    "utilization": ("cube_utilization(%)",),
    # Older versions of CANN, and chips with no separate vector cores, leave out the prefix.
    "cycles": ("aic_total_cycles", "total_cycles"),
    "mac_us": ("aic_mac_time(us)", "aic_cube_time(us)", "mac_time(us)"),
    **{f"{pipe}_us": (f"aic_{pipe}_time(us)", f"{pipe}_time(us)") for pipe in ("scalar", "mte1", "mte2", "fixpipe")},
    "icache_miss_rate": ("aic_icache_miss_rate", "icache_miss_rate"),
    # msprof op
    "frequency": ("Current Freq",),
    "sub_block": ("sub_block_id",),
    # mstuner_catlass
    **{name: (name,) for name in ("description", "m", "k", "n")},
}
_SPELLINGS = {squash(header): name for name, headers in _HEADERS.items() for header in headers}
_MISSING = ("N/A", "NA", "#N/A")


class UnusableError(Exception):
    """A row cannot become a measurement. Rows are counted by the message, so it names no single row."""


def read_rows(path: Path | str, required: Sequence[str] = ()) -> list[Row]:
    """The cells that we know, with "" for a missing value. Every row has every column of its file."""
    frame = read_csv(path, spellings=_SPELLINGS, required=required)
    columns = {name: ["" if cell in _MISSING else cell for cell in frame[name]] for name in _HEADERS if name in frame}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def figure(row: Row, column: str) -> float | None:
    """A time, count or rate, or None if the cell holds none."""
    try:
        value = float(row.get(column, ""))
    except ValueError:
        return None
    return value if math.isfinite(value) and value >= 0 else None
