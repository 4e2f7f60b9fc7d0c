"""Reads what a sweep left in its folder."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ascend_kernels.config import FIELDS, Config
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from ascend_kernels.problem_groups import UNGROUPED
from ascend_kernels.problem_types import scheme_or_dtype
from ascend_kernels.targets import GENERIC
from autotune.files.configs_csv import SPELLINGS, TILE
from autotune.files.csv import numbers, read_csv
from autotune.table import Group, Table, load_table
from autotune.tuning.leaderboard import SEPARATOR
from hwmodel.instructions import PIPE_NAMES
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import squash

Row = dict[str, Any]

_LONGEST_TEXT = 200
_LONGEST_SENTENCE = 800
_NUMBERS = (
    *("time_us", "default_us", "best_us", "tuned_us", "low_us", "high_us", "worth_measuring_us"),
    *("gain", "gain_low", "gain_high", "margin", "trial", "tokens"),
    *(f"time_{pipe}_us" for pipe in PIPE_NAMES),
)
_SPELLINGS = {key: name for key, name in SPELLINGS.items() if name != "name"} | {squash(n): n for n in _NUMBERS}
_IDENTITY = (*(name for name in PROBLEM_FIELDS if name != "m"), "target")


@dataclass(frozen=True)
class Layer:
    """One group of the table: a problem at every m, under all of its names."""

    group: Group
    searched: list[Row]  # its rows of summary.csv, one for each m, rising
    problem: Problem | None  # None if its chip file is gone
    label: str  # what tells its problem from the others

    @property
    def name(self) -> str:
        return clipped(", ".join(filter(None, self.group.names))) or "matmul"

    def entry_at(self, m: int) -> Row | None:
        return _interval_at(self.group.entries, m)

    def default_at(self, m: int) -> Row | None:
        """Gives the default's kernel and config, if the table has them."""
        return _interval_at(self.group.data.get("defaults", ()), m)

    @property
    def remarks(self) -> dict[int, list[str]]:
        """What the search said about its choice, for each m that has a search and an entry of its own."""
        return {each["m"]: each["sentences"] for each in self.group.data.get("remarks", ())}


def _interval_at(intervals: Sequence[Row], m: int) -> Row | None:
    place = bisect_right(intervals, m, key=lambda each: each["m_min"])
    return intervals[place - 1] if place and m <= intervals[place - 1]["m_max"] else None


@dataclass(frozen=True)
class Folder:
    path: Path
    table: Table
    layers: list[Layer]
    forward_pass: list[Row]

    def leaderboard(self, layer: Layer, m: int) -> list[Row]:
        """Gives the trials of the search at this m, or none."""
        searched = next((row for row in layer.searched if row["m"] == m), {})
        path = self.path / "leaderboards" / Path(searched.get("leaderboard", "")).name
        return _rows(path, ("kernel", *TILE, "time_us", "source", "trial")) if path.is_file() else []


def read_folder(path: Path, table: Table | None = None) -> Folder:
    if not (path / "table.json").is_file():
        raise InputError(f"{path}: no table.json; give it a folder that sweep or search --out wrote")
    table = table or load_table(path)
    searched: dict[tuple[str, ...], dict[int, Row]] = {}
    for row in _rows(
        path / "summary.csv", ("m", "k", "n", "dtype", "chip", "target", "kernel", *TILE, "time_us", "source"), "m"
    ):
        if row["time_us"] and row["m"]:
            searched.setdefault(_identity(row), {})[int(row["m"])] = row | {"m": int(row["m"])}
    layers, shared = [], len({(group.problem["chip"], group.target) for group in table.groups}) == 1
    for group in table.groups:
        rows = searched.get(_identity(group.problem | {"target": group.target}), {})
        if group.entries:
            layers.append(Layer(group, [rows[m] for m in sorted(rows)], _problem(group), _label(group, shared)))
    passes = path / "forward_pass.csv"
    return Folder(path, table, layers, _rows(passes, ("dtype", "chip", "source")) if passes.is_file() else [])


def _rows(path: Path, required: tuple[str, ...], *more_numbers: str) -> list[Row]:
    """Cells are text, but for the columns of numbers, in which an empty one is None."""
    frame = read_csv(path, spellings=_SPELLINGS, required=required)
    columns = {name: cells.tolist() for name, cells in frame.items()}
    columns |= {name: [""] * len(frame) for name in FIELDS if name not in frame}  # newer than the file
    for name in (*_NUMBERS, *more_numbers):
        values = numbers(frame, name, path).tolist() if name in frame else [None] * len(frame)
        columns[name] = [None if pd.isna(value) else value for value in values]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _identity(row: Row) -> tuple[str, ...]:
    options = dict.fromkeys(_IDENTITY) | UNGROUPED | row
    options["dtype"] = scheme_or_dtype(options)
    return tuple(str(options.get(name)).lower() for name in _IDENTITY)


def _label(group: Group, shared: bool) -> str:
    """A chip and target that all layers share are named once, at the top of the page."""
    return clipped(str(group).removesuffix(f" on {group.problem['chip']}") if shared else f"{group}, {group.target}")


def _problem(group: Group) -> Problem | None:
    try:
        return make_problem(**group.problem | {"m": group.entries[0]["m_min"]})
    except InputError:
        return None


def config_of(problem: Problem, row: Row, kernel: Kernel = GENERIC) -> Config:
    """The whole config of a row or entry. A field that is newer than it takes the kernel's neutral value."""
    return kernel.complete(problem, {name: row[name] for name in FIELDS if row.get(name, "") != ""})


def clipped(text: object, longest: int = _LONGEST_TEXT) -> str:
    """Users' text is of any length, and the page is not."""
    return str(text) if len(str(text)) <= longest else f"{str(text)[:longest]}..."


def sentence(text: object) -> str:
    """Clips a note or a message, which is longer than a name."""
    return clipped(text, _LONGEST_SENTENCE)


def items_of(cell: str | None) -> list[str]:
    """Splits a cell that holds several items."""
    return cell.split(SEPARATOR) if cell else []
