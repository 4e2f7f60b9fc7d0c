"""For each layer: where in m it gains, its times against m, and its place on the roofline."""

import math
from collections.abc import Iterable, Sequence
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
    """The table's figures at an m where they are not interpolated: an end of an entry, or an m that was searched."""

    m: int
    source: str
    time_us: float
    default_us: float | None
    low_us: float | None  # the range of time_us
    high_us: float | None
    gain_low: float | None  # the range of the gain
    gain_high: float | None

    @property
    def gain(self) -> float | None:
        return 1 - self.time_us / self.default_us if self.default_us else None


FIGURES = Point._fields[2:]


@dataclass(frozen=True)
class Range:
    """Neighbouring intervals of the table with one verdict."""

    m_min: int
    m_max: int
    verdict: str
    points: list[Point]

    @property
    def span(self) -> str:
        return f"{self.m_min}" if self.m_min == self.m_max else f"{self.m_min}\N{EN DASH}{self.m_max}"

    @property
    def size(self) -> int:
        return self.m_max - self.m_min + 1

    @property
    def gains(self) -> list[float]:
        return [point.gain for point in self.points if point.gain is not None]

    @property
    def likely_gains(self) -> list[float]:
        """Both ends of the range of each of its gains."""
        return [end for point in self.points for end in (point.gain_low, point.gain_high) if end is not None]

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
        self.best = max(
            (each for each in self.points if each.default_us), key=lambda each: each.gain or 0, default=None
        )
        self.sources = sorted({source_label(point.source) for point in self.points})
        self.gain_over = self._distinct([each.get("gain_over")] for each in layer.group.entries)
        self.uncalibrated = self._distinct(each.get("uncalibrated", ()) for each in layer.group.entries)
        self.size = sum(each.size for each in self.ranges)

    @staticmethod
    def _distinct(lists: Iterable[Iterable[str | None]]) -> list[str]:
        return sorted({item for items in lists for item in items if item})

    @property
    def best_gain(self) -> float:
        return (self.best.gain or 0) if self.best else 0

    @property
    def likely(self) -> list[float]:
        """The widest shares by which its times may be off, down and up, if they have ranges."""
        shares = [end / each.time_us - 1 for each in self.points for end in (each.low_us, each.high_us) if end]
        return [min(shares), max(shares)] if shares else []

    def count(self, verdict: str) -> int:
        """Counts the values of m with this verdict."""
        return sum(each.size for each in self.ranges if each.verdict == verdict)

    def ranked(self, verdict: str) -> list[Range]:
        """The ranges with this verdict, those that matter most first."""
        ranges = (each for each in self.ranges if each.verdict == verdict)
        return sorted(ranges, key=lambda each: -each.octaves * (abs(each.mean) if verdict in (GAINS, LOSES) else 1))

    def plotted(self, most: int) -> dict[str, Any]:
        points, entries = thinned(self.points, most), self.layer.group.entries
        widest = sorted(self.ranges, key=lambda each: -each.octaves)[:most]
        return {
            "m": [point.m for point in points],
            **{name: [rounded(getattr(point, name)) for point in points] for name in FIGURES},
            "measured": [int(source_label(point.source) == "measured") for point in points],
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


def rounded(figure: float | None) -> float | None:
    return figure and round(figure, 4)


def ends_of(entry: Row, figure: str) -> list[float | None]:
    """Gives one of an entry's figures at its lowest and its highest m."""
    return entry[figure] if isinstance(entry.get(figure), list) else [entry.get(figure)] * 2


def _points(entry: Row, searched: Sequence[Row]) -> list[Point]:
    ends = zip((entry["m_min"], entry["m_max"]), *(ends_of(entry, name) for name in FIGURES), strict=True)
    points = {row["m"]: Point(row["m"], entry["source"], *(row[name] for name in FIGURES)) for row in searched}
    points |= {m: Point(m, entry["source"], *figures) for m, *figures in ends}
    return [points[m] for m in sorted(points)]


def _judged(entry: Row, points: list[Point]) -> Range:
    judged = Range(entry["m_min"], entry["m_max"], NO_DEFAULT, points)
    verdict = GAINS if judged.mean >= NOTICEABLE else LOSES if judged.mean <= -NOTICEABLE else STAYS
    return replace(judged, verdict=verdict) if judged.gains else judged


def _merged(ranges: Sequence[Range]) -> list[Range]:
    """A gap in m ends a range too, so each is keyed by the values of m that are missing below it."""
    missing = np.cumsum([0, *(b.m_min - a.m_max - 1 for a, b in pairwise(ranges))])
    runs = groupby(zip(missing.tolist(), ranges, strict=True), lambda pair: (pair[0], pair[1].verdict))
    merged = []
    for (_, verdict), pairs in runs:
        run = [each for _, each in pairs]
        merged.append(Range(run[0].m_min, run[-1].m_max, verdict, [point for each in run for point in each.points]))
    return merged
