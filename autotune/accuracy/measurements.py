"""The rows of a measurement file that the model can be held against."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ascend_kernels.columns import Columns
from ascend_kernels.config import decode_column
from ascend_kernels.problem import PROBLEM_FIELDS, SIZES
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import roofline
from autotune.accuracy.uncertainty import traits
from autotune.files.configs_csv import SHORTEST_US, TILE, Group, cells_of, is_predicted, kernel_times, read_candidates
from autotune.files.csv import numbers
from hwmodel.chips.chip import Chip
from hwmodel.support.errors import InputError

DATA = Path(__file__).parent / "data"
SHIPPED = DATA / "measurements.csv"
PIPES = ("mac_us", "mte1_us", "mte2_us")
TIMES = np.dtype([(name, np.float64) for name in ("time_us", *PIPES)])


@dataclass(frozen=True)
class Measurements:
    """`rows` has id, line, family, timed, and numbers for shape and group. The groups' `rows` are positions in it."""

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

    def predicted(self, constants: Mapping[str, float] | None = None) -> np.ndarray:
        """The model's TIMES, with these timing constants in place of the chips' own."""
        times = np.empty(len(self), TIMES)
        for group in self.groups:
            problem = replace(group.problem, chip=group.problem.chip.with_constants(constants or {}))
            times[group.rows] = predict(problem, group.configs)[["time_us", *PIPES]]
        return times

    def roofline(self) -> np.ndarray:
        times = np.empty(len(self), TIMES)
        for group in self.groups:
            pipes = roofline(group.problem, Columns.of(group.problem, group.configs))
            for name, values in zip(("time_us", *PIPES), (pipes.time_us, *pipes), strict=False):
                times[name][group.rows] = values
        return times

    def traits(self) -> list[str]:
        """What these rows cover, in the words of `trust.traits`."""
        return sorted(
            {
                trait
                for group in self.groups
                for algorithm in np.unique(decode_column("algorithm", group.configs["algorithm"]))
                for trait in traits(group.problem, algorithm)
            }
        )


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
    if len(wrong := use[~use.isin(("", "time", "rank"))]):
        raise InputError(f"{path}, line {wrong.index[0]}: use must be time or rank, not {wrong.iloc[0][:40]!r}")
    columns = {name: np.empty(len(frame), object) for name in ("family", "soc", "options", *SIZES)}
    for group in groups:
        problem = group.problem
        options = [getattr(problem, name) for name in PROBLEM_FIELDS if name not in (*SIZES, "chip")]
        values = {"family": problem.chip.family, "soc": problem.chip.name, "options": str(options)}
        for name, column in columns.items():
            column[group.rows] = getattr(problem, name) if name in SIZES else values[name]
    rows = pd.DataFrame(columns).assign(line=frame.index, timed=use.to_numpy() != "rank")
    ids, named = cells_of(frame, "id").to_numpy(), cells_of(frame, "group").to_numpy()
    rows["id"] = np.where(ids != "", ids, "line " + rows["line"].astype(str))
    rows["shape"] = rows.groupby(["soc", *SIZES], sort=False).ngroup()
    # Where a file names groups, a row without one was measured on its own.
    rows["name"], rows["alone"] = named, np.where(named == "", rows["line"], 0)
    keys = ["family", "name", "alone"] if (named != "").any() else ["shape", "options"]
    rows["group"] = rows.groupby(keys, sort=False).ngroup()
    return rows[["id", "line", "family", "timed", "shape", "group"]]


def _on_chip(group: Group, chip: Chip, frame: pd.DataFrame) -> Group:
    """Other parts of the family keep their own cores, clock and memory."""
    own = group.problem.chip
    if own.name != chip.name:
        chip = replace(own, timing=chip.timing)
    elif cells_of(frame, "clock_mhz").iloc[group.rows[0]]:
        chip = replace(chip, clock_mhz=own.clock_mhz)
    return replace(group, problem=replace(group.problem, chip=replace(chip, cores=own.cores)))
