"""Chooses the shapes that the page shows in detail, and those that it lists."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

from autotune.report.folder import Row
from autotune.report.layers import GAINS, NOTICEABLE, Outcome, Point
from autotune.table.sources import MEASURED

T = TypeVar("T")
_SEARCHED_WEIGHT = 2  # an m that was searched has a leaderboard to show, so it is preferred unless it gains far less


def detailed_points(outcomes: Sequence[Outcome], most: int) -> list[tuple[int, Point]]:
    """Gives places of layers with a point each: one for every layer, then those that gain, then other listed m."""
    ranked = sorted(enumerate(outcomes), key=lambda each: -each[1].best_gain)[:most]
    gaining = [[(place, point) for point in _gaining(outcome)] for place, outcome in ranked]
    others = [[(place, point) for point in _listed(outcome)] for place, outcome in ranked]
    firsts = ((own or spare)[0] for own, spare in zip(gaining, others, strict=True))
    return list(dict.fromkeys([*firsts, *_in_turns(gaining), *_in_turns(others)]))[:most]


def _gaining(outcome: Outcome) -> list[Point]:
    """Gives the best point in each doubling of m of each range that gains, the best first."""
    searched = _searched(outcome)
    points = [(each.m_min, point) for each in outcome.ranked(GAINS) for point in each.points]
    points.sort(key=lambda each: -(each[1].gain or 0) * (_SEARCHED_WEIGHT if each[1].m in searched else 1))
    best: dict[tuple[int, int], Point] = {}
    for start, point in points:
        if (point.gain or 0) >= NOTICEABLE:
            best.setdefault((start, (point.m - 1).bit_length()), point)
    return list(best.values())


def _listed(outcome: Outcome) -> list[Point]:
    """Gives the points that were measured or asked for by name, or else the highest that was searched."""
    asked, searched = outcome.layer.remarks, _searched(outcome)
    listed = [each for each in outcome.points if each.source == MEASURED or each.m in asked]
    return listed or [max(outcome.points, key=lambda each: (each.m in searched, each.m))]


def _searched(outcome: Outcome) -> set[int]:
    return {row["m"] for row in outcome.layer.searched if row.get("leaderboard")}


def listed_rows(outcomes: Sequence[Outcome], most: int) -> list[tuple[int, Row]]:
    """Gives places of layers with a row of summary.csv each. The layers take turns, with their largest gains first."""
    return _in_turns(
        [(place, row) for row in sorted(outcome.layer.searched, key=lambda row: -(row["gain"] or 0))]
        for place, outcome in enumerate(outcomes)
    )[:most]


def _in_turns(lists: Iterable[Sequence[T]]) -> list[T]:
    return [item for item in chain(*zip_longest(*lists)) if item is not None]
