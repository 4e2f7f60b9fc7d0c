"""The rows of a measurement file that the model can be held against."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ascend_kernels.batch import Batch
from ascend_kernels.columns import Columns
from ascend_kernels.config import adds_slices
from ascend_kernels.problem import PROBLEM_FIELDS, SIZES
from ascend_kernels.timing.roofline import roofline
from autotune.accuracy.error_model import ErrorModel
from autotune.accuracy.exposure import Exposure, exposure_of
from autotune.accuracy.marks import marks_of
from autotune.files.configs_csv import SHORTEST_US, TILE, Group, cells_of, is_predicted, kernel_times, read_candidates
from autotune.files.csv import numbers
from hwmodel.chips.chip import Chip
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import flag

DATA = Path(__file__).parent / "data"
SHIPPED = DATA / "measurements.csv"
PIPES = ("mac_us", "mte1_us", "mte2_us")
TIMES = np.dtype([(name, np.float64) for name in ("time_us", *PIPES)])
# Rows of one shape share most of their error, and shapes of one source some of it. So n of them count as n**power.
_SHAPE_POWER, _SOURCE_POWER = 0.25, 0.7
_MOST_PARTNERS = 50  # in a larger group, each row is paired with a sample of the others


@dataclass(frozen=True)
class Measurements:
    """`rows` has id, line, family, source, timed, bound, default, adds_slices, and numbers for shape and group.

    The `rows` of `groups` are positions in it.
    """

    rows: pd.DataFrame
    measured: np.ndarray  # TIMES, with NaN where a pipe was not measured
    groups: list[Group]

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: np.ndarray) -> "Measurements":
        """The rows of a mask."""
        places = np.cumsum(chosen) - 1
        groups = [group.select(chosen[group.rows]) for group in self.groups if chosen[group.rows].any()]
        groups = [replace(group, rows=places[group.rows]) for group in groups]
        return Measurements(self.rows[chosen].reset_index(drop=True), self.measured[chosen], groups)

    def by_family(self) -> dict[str, "Measurements"]:
        families = self.rows["family"].to_numpy()
        return {family: self.take(families == family) for family in pd.unique(families)}

    def batches(self, constants: Mapping[str, float] | None = None) -> Iterator[tuple[np.ndarray, Batch]]:
        """Yields the rows in batches, with their places. `constants` replace the chips' own."""
        for group in self.groups:
            problem = replace(group.problem, chip=group.problem.chip.with_constants(constants or {}))
            yield group.rows, Batch.of_kernel(problem, group.kernel, group.configs)

    def predicted(self, constants: Mapping[str, float] | None = None) -> np.ndarray:
        """Gives the model's TIMES."""
        times = np.empty(len(self), TIMES)
        for places, batch in self.batches(constants):
            times[places] = batch.predictions()[["time_us", *PIPES]]
        return times

    def exposure(self, errors: ErrorModel, constants: Mapping[str, float] | None = None) -> Exposure:
        """Gives how far each row's prediction is exposed to each cause of error."""
        # Marks are of the chips as the file names them, whatever constants are being tried.
        parts = [
            exposure_of(own, errors, tried.predictions())
            for (_, own), (_, tried) in zip(self.batches(), self.batches(constants), strict=True)
        ]
        return Exposure.joined(parts)[np.argsort(np.concatenate([group.rows for group in self.groups]))]

    def roofline(self) -> np.ndarray:
        times = np.empty(len(self), TIMES)
        for group in self.groups:
            pipes = roofline(group.problem, Columns.of(group.problem, group.configs))
            for name, values in zip(("time_us", *PIPES), (pipes.time_us, *pipes), strict=False):
                times[name][group.rows] = values
        return times

    def marks(self) -> list[list[str]]:
        """Lists each row's marks."""
        marks = {row: own for places, batch in self.batches() for row, own in zip(places, marks_of(batch), strict=True)}
        return [marks[row] for row in range(len(self))]

    def weights(self) -> np.ndarray:
        """Gives each row's say in a fit. A row that is alone in its shape has about 1."""
        in_shape = self.rows.groupby(["source", "shape", "adds_slices"])["line"].transform("size").to_numpy()
        shapes = self.rows.groupby("source")["shape"]
        in_source = shapes.transform("nunique").to_numpy()
        by_source = (
            in_source ** (_SOURCE_POWER - 1) * shapes.nunique().sum() / (shapes.nunique() ** _SOURCE_POWER).sum()
        )
        return in_shape ** (_SHAPE_POWER - 1) * by_source

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Gives the places of rows that were measured side by side, each pair once."""
        group = self.rows["group"].to_numpy()
        order = np.lexsort((np.random.default_rng(0).permutation(len(self)), group))
        first = np.concatenate([order[:-gap] for gap in range(1, _MOST_PARTNERS)])
        second = np.concatenate([order[gap:] for gap in range(1, _MOST_PARTNERS)])
        together = group[first] == group[second]
        return first[together], second[together]

    def pair_weights(self, first: np.ndarray) -> np.ndarray:
        """Gives the say of the pairs with these first rows. A group's pairs together have as much as its rows."""
        group = pd.factorize(self.rows["group"])[0]
        return np.bincount(group, self.weights())[group[first]] / np.bincount(group[first])[group[first]]


@dataclass(frozen=True)
class MeasurementFile:
    usable: Measurements
    skipped: dict[str, int]  # rows, by reason
    illegal: list[dict[str, str | int]]  # id, line and reason


def read_measurements(path: Path | str, chip: Chip | None = None) -> MeasurementFile:
    """With `chip`, only the rows of its family, under its timing constants. Rows that name no chip ran on it."""
    candidates = read_candidates(path, required=("kernel_us",), chip=chip)
    frame = candidates.frame
    measured = _measured_times(frame, path)
    rows = _describe_rows(frame, candidates.groups, path)
    reasons = np.full(len(frame), "", object)
    for group in candidates.groups:
        reasons[group.rows] = group.reasons

    usable, skipped = np.ones(len(frame), bool), {}
    for reason, rejected in {
        "predicted, not measured": is_predicted(frame),
        "no kernel_us": np.isnan(measured["time_us"]),
        "no tiling": np.any([cells_of(frame, name) == "" for name in TILE], axis=0),
        "another chip family": rows["family"] != chip.family if chip else False,
    }.items():
        if count := int((usable & np.asarray(rejected)).sum()):
            skipped[reason] = count
            usable &= ~np.asarray(rejected)
    illegal = rows.assign(reason=reasons)[usable & (reasons != "")][["id", "line", "reason"]].to_dict("records")
    usable &= reasons == ""
    if not usable.any():
        causes = [f"{count} skipped: {reason}" for reason, count in skipped.items()]
        causes += [f"{len(illegal)} illegal, such as line {row['line']}: {row['reason']}" for row in illegal[:1]]
        raise InputError(f"{path}: no row can be used ({'; '.join(causes) or 'it has none'})")
    groups = [_on_chip(group, chip, frame) for group in candidates.groups] if chip else candidates.groups
    return MeasurementFile(Measurements(rows, measured, groups).take(usable), skipped, illegal)


def _measured_times(frame: pd.DataFrame, path: Path | str) -> np.ndarray:
    times = np.empty(len(frame), TIMES)
    times["time_us"] = kernel_times(frame, path)
    for name in PIPES:  # profilers write 0 for a counter that was not collected
        times[name] = numbers(frame, name, path).where(lambda us: us >= SHORTEST_US)
    return times


def _describe_rows(frame: pd.DataFrame, groups: list[Group], path: Path | str) -> pd.DataFrame:
    use = cells_of(frame, "use").str.lower()
    if len(wrong := use[~use.isin(("", "time", "rank", "bound"))]):
        raise InputError(
            f"{path}, line {wrong.index[0]}: use must be time or rank or bound, not {wrong.iloc[0][:40]!r}"
        )
    columns = {name: np.empty(len(frame), object) for name in ("family", "soc", "options", *SIZES)}
    slices = np.zeros(len(frame), bool)
    for group in groups:
        problem = group.problem
        slices[group.rows] = adds_slices(Columns.of(problem, group.configs))
        options = [getattr(problem, name) for name in PROBLEM_FIELDS if name not in (*SIZES, "chip")]
        values = {"family": problem.chip.family, "soc": problem.chip.name, "options": str(options)}
        for name, column in columns.items():
            column[group.rows] = getattr(problem, name) if name in SIZES else values[name]
    rows = pd.DataFrame(columns).assign(adds_slices=slices, line=frame.index, timed=use.isin(("", "time")).to_numpy())
    rows["bound"] = (use == "bound").to_numpy()
    ids, named = cells_of(frame, "id").to_numpy(), cells_of(frame, "group").to_numpy()
    rows["id"] = np.where(ids != "", ids, "line " + rows["line"].astype(str))
    rows["source"] = cells_of(frame, "source").str.split("[@:]", regex=True).str[0].to_numpy()
    rows["default"] = [_is_default(cell, path, line) for line, cell in cells_of(frame, "is_default").items()]
    rows["shape"] = rows.groupby(["soc", *SIZES], sort=False).ngroup()
    # Where a file names groups, a row without one was measured on its own.
    has_names = (named != "").any()
    rows["name"], rows["alone"] = named, np.where((has_names & (named == "")) | rows["bound"], rows["line"], 0)
    keys = ["family", "name", "alone"] if has_names else ["shape", "options", "alone"]
    rows["group"] = rows.groupby(keys, sort=False).ngroup()
    return rows[["id", "line", "family", "source", "timed", "bound", "default", "adds_slices", "shape", "group"]]


def _is_default(cell: str, path: Path | str, line: object) -> bool:
    return flag(f"{path}, line {line}: is_default", cell) if cell else False


def _on_chip(group: Group, chip: Chip, frame: pd.DataFrame) -> Group:
    """Other parts of the family keep their own cores, clock and memory."""
    own = group.problem.chip
    if own.name != chip.name:
        chip = replace(own, timing=chip.timing, measured=chip.measured, errors=chip.errors)
    elif cells_of(frame, "clock_mhz").iloc[group.rows[0]]:
        chip = replace(chip, clock_mhz=own.clock_mhz)
    return replace(group, problem=replace(group.problem, chip=replace(chip, cores=own.cores)))
