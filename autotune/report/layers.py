"""For each layer: where in m it gains, its times against m, and its place on the roofline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ascend_kernels.timing.roofline import physical_limits
from autotune.report.folder import Layer, Row
from autotune.tuning.text import source_label

GAINS, STAYS, LOSES, NO_DEFAULT = "gains", "stays", "loses", "no-default"
NOTICEABLE = 0.005  # a smaller change of time counts as none

T = TypeVar("T")


class Point(NamedTuple):
    m: int
    time_us: float
    default_us: float | None
    source: str


@dataclass(frozen=True)
class Range:
    """Neighbouring intervals of the table with one verdict."""

    m_min: int
    m_max: int
    verdict: str
    gains: list[float]  # at the ends of its intervals, and at each m searched

    @property
    def span(self) -> str:
        return f"{self.m_min}" if self.m_min == self.m_max else f"{self.m_min}\N{EN DASH}{self.m_max}"

    @property
    def gain(self) -> str:
        low, high = (f"{round(100 * pick(self.gains), 1) + 0:.1f}" for pick in (min, max))
        return f"{high}%" if low == high else f"{low} to {high}%"

    @property
    def octaves(self) -> float:
        return math.log2((self.m_max + 1) / self.m_min)

    @property
    def mean(self) -> float:
        return sum(self.gains) / max(len(self.gains), 1)


def thinned(items: Sequence[T], most: int) -> list[T]:
    """Evenly spread, with both ends."""
    return [items[place] for place in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


class Outcome:
    """What tuning did for one layer."""

    def __init__(self, layer: Layer):
        self.layer = layer
        searched, ms = layer.searched, np.array([row["m"] for row in layer.searched])
        by_entry = [
            _points(entry, searched[ms.searchsorted(entry["m_min"]) : ms.searchsorted(entry["m_max"], "right")])
            for entry in layer.group.entries
        ]
        self.points = [point for points in by_entry for point in points]
        self.ranges = _merged(list(map(_judged, layer.group.entries, by_entry)))
        self.best_gain = max((gain for each in self.ranges for gain in each.gains), default=None)
        self.sources = sorted({source_label(point.source) for point in self.points})
        self.likely, self.uncalibrated = self._trust()

    def _trust(self) -> tuple[list[float] | None, list[str]]:
        """The widest factors between its entries' times and their ranges, and what no measurement backs."""
        entries = [each for each in self.layer.group.entries if (each.get("low_us") or [None])[0]]
        factors = [each[end][0] / each["time_us"][0] for each in entries for end in ("low_us", "high_us")]
        marks = {mark for each in entries for mark in each.get("uncalibrated", ())}
        return [min(factors), max(factors)] if factors else None, sorted(marks)

    def share(self, verdict: str) -> float:
        """Of the values of m that the table covers."""
        sizes = [(each.m_max - each.m_min + 1, each.verdict == verdict) for each in self.ranges]
        return sum(size for size, counts in sizes if counts) / sum(size for size, _ in sizes)

    def ranked(self, verdict: str) -> list[Range]:
        """The ranges with this verdict, those that matter most first."""
        ranges = (each for each in self.ranges if each.verdict == verdict)
        return sorted(ranges, key=lambda each: -each.octaves * (abs(each.mean) if verdict in (GAINS, LOSES) else 1))

    def plotted(self, most: int) -> dict[str, Any]:
        points, entries = thinned(self.points, most), self.layer.group.entries
        widest = sorted(self.ranges, key=lambda each: -each.octaves)[:most]
        return {
            "m": [point.m for point in points],
            "time": [round(point.time_us, 3) for point in points],
            "default": [point.default_us and round(point.default_us, 3) for point in points],
            "measured": [int(source_label(point.source) == "measured") for point in points],
            "likely": self.likely,
            "breaks": [entry["m_min"] for entry in thinned(entries[1:], most)],
            "ranges": [[each.m_min, each.m_max, each.verdict, round(each.mean, 4)] for each in widest],
            "roofline": self._roofline(np.array([point.m for point in points])),
        }

    def _roofline(self, ms: np.ndarray) -> dict[str, Any] | None:
        """Operations for each byte of input at each m, and the two roofs in TOP/s and TB/s."""
        if (problem := self.layer.problem) is None:
            return None
        limits = physical_limits(replace(problem, m=ms, l2="cold"))  # type: ignore[arg-type]
        operations_per_m, bandwidth = 2.0 * problem.batch * problem.k * problem.n, problem.chip.hbm_tb_s
        return {
            "intensity": (operations_per_m * ms / (limits["hbm"] * bandwidth * 1e6)).round(2).tolist(),
            "operations_per_m": operations_per_m,
            "peak": round(float(operations_per_m * ms[0] / limits["cube"][0] / 1e6), 1),
            "bandwidth": bandwidth,
        }


def _points(entry: Row, searched: Sequence[Row]) -> list[Point]:
    ends = zip((entry["m_min"], entry["m_max"]), entry["time_us"], entry["default_us"], strict=False)
    points = {m: Point(m, time_us, default_us, entry["source"]) for m, time_us, default_us in ends}
    points |= {row["m"]: Point(row["m"], row["time_us"], row["default_us"], row["source"]) for row in searched}
    return sorted(points.values())


def _judged(entry: Row, points: Sequence[Point]) -> Range:
    gains = [1 - point.time_us / point.default_us for point in points if point.default_us]
    judged = Range(entry["m_min"], entry["m_max"], NO_DEFAULT, gains)
    verdict = GAINS if judged.mean >= NOTICEABLE else LOSES if judged.mean <= -NOTICEABLE else STAYS
    return replace(judged, verdict=verdict) if gains else judged


def _merged(ranges: Sequence[Range]) -> list[Range]:
    """A gap in m ends a range too, so each is keyed by the values of m that are missing below it."""
    missing = np.cumsum([0, *(b.m_min - a.m_max - 1 for a, b in pairwise(ranges))])
    runs = groupby(zip(missing.tolist(), ranges, strict=True), lambda pair: (pair[0], pair[1].verdict))
    merged = []
    for (_, verdict), pairs in runs:
        run = [each for _, each in pairs]
        merged.append(Range(run[0].m_min, run[-1].m_max, verdict, [gain for each in run for gain in each.gains]))
    return merged
