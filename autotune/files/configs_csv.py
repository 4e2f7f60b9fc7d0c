"""The one CSV format of candidates, leaderboards and measurements: problem columns, config columns, then results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ascend_kernels.config import FIELD_SPELLINGS, FIELDS
from ascend_kernels.filling import Cells, fill_in
from ascend_kernels.kernel import Kernel, Target, TilingRows
from ascend_kernels.problem import MAX_ELEMENTS, MAX_SIZE, PROBLEM_FIELDS, SIZES, Problem, checked_sizes, make_problem
from ascend_kernels.targets import ANY, GENERIC, TARGETS, kernels_meant
from autotune.files.csv import numbers
from autotune.files.frames import FRAME, where
from autotune.files.problem_columns import read_problems
from hwmodel.chips.chip import Chip
from hwmodel.chips.loading import CHIP_FILES
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of, squash, whole_number

TILE = ("base_m", "base_n", "base_k")
SHORTEST_US, _LONGEST_US = 0.001, 1e12
_LARGEST_FIELD = 2**31 - 1  # so that the product of two fields stays within 64 bits
_OTHER_COLUMNS = (
    *("target", "step_k", "clock_mhz", "id", "group", "use", "is_default", "source", "calls", "name", "time_us"),
    "profiled_us",
    *("kernel_us", "mac_us", "mte1_us", "mte2_us", "fixpipe_us"),
)
_WITH_OWN_ROWS = [(target, target.tiling_rows) for target in TARGETS.values() if target.tiling_rows]
SPELLINGS = {squash(name): name for _, own in _WITH_OWN_ROWS for name in own.fields}
SPELLINGS |= FIELD_SPELLINGS | {squash(name): name for name in (*PROBLEM_FIELDS, *_OTHER_COLUMNS)}
_OPTIONS = tuple(name for name in PROBLEM_FIELDS if name not in SIZES)


@dataclass(frozen=True)
class Group:
    """Rows of one kernel whose problems differ in size only."""

    rows: np.ndarray  # positions in the frame
    problem: Problem  # its sizes are columns
    kernel: Kernel
    configs: np.ndarray
    reasons: np.ndarray  # "" where the row is legal
    filled_in: np.ndarray  # the fields that each row left out and that its kernel cannot leave neutral, as text
    named_target: str | None = None

    @property
    def target(self) -> str:
        """The target whose default the rows compete with."""
        return self.named_target or self.kernel.target

    def select(self, chosen: np.ndarray) -> "Group":
        problem = self.problem.with_sizes(**{name: getattr(self.problem, name)[chosen] for name in SIZES})
        columns = {name: getattr(self, name)[chosen] for name in ("rows", "configs", "reasons", "filled_in")}
        return replace(self, problem=problem, **columns)

    def legal(self) -> "Group":
        return self.select(self.reasons == "")


@dataclass(frozen=True)
class Candidates:
    frame: pd.DataFrame  # text cells, by line number
    groups: list[Group]
    notes: Sequence[str] = ()  # on how the file was read


def read_candidates(
    source: Path | str | pd.DataFrame,
    target: str | None = None,
    required: Sequence[str] = (),
    chip: Chip | None = None,
    usual: Mapping[str, Any] | None = None,
) -> Candidates:
    """Completes each row, and judges it by its kernel's rules. One that names none means `target`'s plain kernel.

    `usual` holds the problem options of rows that do not give them, as `chip` does for the chip.
    """
    target = target and one_of("target", target, TARGETS)
    path = FRAME if isinstance(source, pd.DataFrame) else source
    usual = {"chip": chip, **(usual or {})}
    unsized = [name for name in "mkn" if name not in usual]
    frame, notes = read_problems(source, spellings=SPELLINGS, required=(*unsized, *required))
    sizes = _sizes(frame, path, {name: whole_number(name, usual[name]) for name in SIZES if name in usual})
    cells = {name: _codes(frame, name, field.encode, path) for name, field in FIELDS.items() if name in frame}
    if "step_k" in frame and "k_l1_a" not in frame and "base_k" in frame:  # the vendor's way to give the chunk
        steps, given = _codes(frame, "step_k", lambda cell: min(whole_number("stepK", cell), MAX_SIZE), path)
        cells["k_l1_a"] = steps * cells["base_k"][0].clip(0, 2**24), given
    clocks = numbers(frame, "clock_mhz", path).to_numpy()
    keys = [name for name in (*_OPTIONS, "kernel", "target", "clock_mhz") if name in frame]
    own_names = _in_own_names(frame, target, path)
    groups: list[Group] = []
    for option, size in (("group_rows", "m"), ("group_rows", "batch"), ("groups", "batch")):  # each limits the other
        keys += [size] * (size in frame and size not in keys and (option in frame or option in usual))
    for rows in frame.groupby(keys, sort=False).indices.values() if keys else [np.arange(len(frame))][: len(frame)]:
        first = {name: frame[name].iat[rows[0]] or None for name in keys}
        with _blaming(path, frame.index[rows[0]]):
            largest = {"m": int(sizes["m"][rows].max()), "batch": min(int(sizes["batch"][rows].max()), 2)}
            problem = _problem(first, largest, clocks[rows[0]], Path(path).parent, usual)
            problem = problem.with_sizes(**{name: column[rows] for name, column in sizes.items()})
            kernels, refusal = _kernels(problem, first.get("kernel"), target or first.get("target"))
        own_cells = {name: Cells(codes[rows], given[rows]) for name, (codes, given) in cells.items()}
        if own_names:
            groups += _judge_in_own_names(rows, problem, own_names, own_cells)
            continue
        judged = _judge(rows, problem, kernels, own_cells, refusal)
        groups += (replace(group, named_target=target or first.get("target")) for group in judged)
    return Candidates(frame, groups, notes)


def cells_of(frame: pd.DataFrame, name: str) -> pd.Series:
    """A column, or empty cells where the file lacks it."""
    return frame[name] if name in frame else pd.Series("", frame.index, dtype=object)


def kernel_times(frame: pd.DataFrame, path: Path | str) -> pd.Series:
    """The measured microseconds of each row, or NaN."""
    times = numbers(frame, "kernel_us", path)
    if len(wrong := times[(times < SHORTEST_US) | (times > _LONGEST_US)]):
        limits = f"between {SHORTEST_US:g} and {_LONGEST_US:g}"
        raise InputError(f"{where(path, wrong.index[0])}: kernel_us must be {limits}, not {wrong.iloc[0]:g}")
    return times.mask(is_predicted(frame))


def is_predicted(frame: pd.DataFrame) -> pd.Series:
    """`source` speaks of time_us, so a kernel_us that differs from it is a measurement added to a prediction."""
    predicted, measured = (pd.to_numeric(cells_of(frame, name), errors="coerce") for name in ("time_us", "kernel_us"))
    is_added = (predicted - measured).abs() > 0
    return (cells_of(frame, "source").str.lower() == "model") & ~is_added


@contextmanager
def _blaming(path: Path | str, line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where(path, line)}: {error}") from None


def _codes(
    frame: pd.DataFrame, name: str, encode: Callable[[str], int], path: Path | str
) -> tuple[np.ndarray, np.ndarray]:
    """A column's codes, and where it has any."""
    places, distinct = pd.factorize(frame[name].to_numpy())
    codes: list[int] = []
    try:
        for cell in distinct:
            codes.append(encode(cell) if cell else 0)
    except InputError:
        with _blaming(path, frame.index[np.argmax(places == len(codes))]):
            raise
    return np.array(codes, np.int64)[places], (distinct != "")[places]


def _sizes(frame: pd.DataFrame, path: Path | str, usual: dict[str, int]) -> dict[str, np.ndarray]:
    usual = {"batch": 1} | usual
    sizes = {name: np.full(len(frame), min(max(size, -1), MAX_SIZE + 1)) for name, size in usual.items()}
    for name in frame.columns.intersection(SIZES):
        codes, given = _codes(frame, name, lambda cell, name=name: whole_number(name, cell), path)  # type: ignore[misc]
        sizes[name] = np.where(given, codes, sizes.get(name, 0))
    m, k, n, batch = (sizes[name].astype(float) for name in SIZES)
    wrong = batch * np.maximum(m * np.maximum(k, n), k * n) > MAX_ELEMENTS
    for column in sizes.values():
        wrong |= (column < 1) | (column > MAX_SIZE)
    for row in np.flatnonzero(wrong):
        with _blaming(path, frame.index[row]):
            checked_sizes(usual | {name: cell for name in SIZES if (cell := frame.iloc[row].get(name))})
    return sizes


def _problem(
    cells: dict[str, Any], sizes: Mapping[str, int], clock_mhz: float, folder: Path, usual: Mapping[str, Any]
) -> Problem:
    """Checks the options of some rows. `sizes` are an m and a batch that stand for theirs, since groups limit both."""
    options = {name: cells.get(name) for name in _OPTIONS}
    if options["chip"] and options["chip"].lower().endswith(CHIP_FILES) and (folder / options["chip"]).is_file():
        options["chip"] = folder / options["chip"]
    problem = make_problem(**sizes, k=1, n=1, **{name: cell or usual.get(name) for name, cell in options.items()})
    if np.isnan(clock_mhz):
        return problem
    if not 100 <= clock_mhz <= 10_000:
        raise InputError(f"clock_mhz must be between 100 and 10000, not {clock_mhz:g}")
    return replace(problem, chip=problem.chip.with_constants({"clock_mhz": clock_mhz}))


def _kernels(problem: Problem, name: str | None, target: str | None) -> tuple[Sequence[Kernel], str]:
    """The kernels to try, and why the row cannot run at all, if that is so."""
    target = target and one_of("target", target, TARGETS)
    first = problem.with_sizes(**{size: int(getattr(problem, size).max()) for size in SIZES})
    try:
        return kernels_meant(first, name, target), ""
    except InputError as error:
        if name and all(squash(kernel.name) != squash(name) for each in TARGETS.values() for kernel in each.kernels):
            raise
        return [GENERIC], str(error)


def _judge(
    rows: np.ndarray, problem: Problem, kernels: Sequence[Kernel], cells: dict[str, Cells], refusal: str
) -> Iterator[Group]:
    """Completes some rows, and yields them by kernel."""
    untiled = {name: ~cells[name].given if name in cells else np.ones(len(rows), bool) for name in TILE}
    # A row without a tile gets no default one, for it would be timed as something that nobody ran.
    tile = {
        n: Cells(cells[n].codes if n in cells else np.zeros(len(rows), int), np.ones(len(rows), bool)) for n in TILE
    }
    filled = fill_in(problem, kernels, cells | tile, len(rows))
    reasons, filled_in = np.full(len(rows), refusal, object) if refusal else filled.batch.reasons(), filled.describe()
    for name, lacks_it in untiled.items():
        reasons[lacks_it & (not refusal)] = f"no tiling: the row has no {name}"
    for kernel, places, own in filled.batch.by_kernel():
        yield Group(rows[places], own.problem, kernel, own.configs, reasons[places], filled_in[places])


class _OwnNames(NamedTuple):
    """A file's tilings in one target's own field names."""

    target: Target
    rows: TilingRows
    columns: dict[str, np.ndarray]
    empty: np.ndarray  # of each row: the name of a field that it leaves empty, or ""


def _in_own_names(frame: pd.DataFrame, wanted: str | None, path: Path | str) -> _OwnNames | None:
    for target, rows in _WITH_OWN_ROWS:
        if rows.marker not in frame:
            continue
        if wanted not in (None, ANY.name, target.name):
            raise InputError(f"{path}: rows with {rows.marker} are tilings of target {target.name}, not {wanted}")
        headers = {name: SPELLINGS[squash(name)] for name in rows.fields}
        if missing := [name for name, header in headers.items() if header not in frame]:
            raise InputError(f"{path}: rows with {rows.marker} also need the columns {', '.join(missing)}")
        columns, empty = {}, np.full(len(frame), "", object)
        for name, header in headers.items():
            codes, given = _codes(frame, header, partial(whole_number, name), path)
            columns[name], empty[~given] = codes.clip(-1, _LARGEST_FIELD), name
        return _OwnNames(target, rows, columns, empty)
    return None


def _judge_in_own_names(rows: np.ndarray, problem: Problem, own: _OwnNames, cells: dict[str, Cells]) -> Iterator[Group]:
    for kernel, chosen, codes, reasons in own.rows.read(problem, {n: each[rows] for n, each in own.columns.items()}):
        _, refusal = _kernels(problem, kernel.name, own.target.name)
        given = {name: Cells(column, np.ones(len(rows), bool)) for name, column in codes.items()}
        (group,) = _judge(rows, problem, [kernel], cells | given, refusal)
        if not refusal:
            group.reasons[reasons != ""] = reasons[reasons != ""]
            empty = own.empty[rows]
            group.reasons[empty != ""] = "no tiling: the row has no " + empty[empty != ""]
        yield group.select(chosen)
