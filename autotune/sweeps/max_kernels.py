"""max_kernels: chooses the few builds that serve a model best, and works out what that costs.

A *build* is what has to be compiled: a kernel with those of its fields that cannot change at run time.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from ascend_kernels.batch import Batch
from ascend_kernels.config import Config, encode
from ascend_kernels.kernel import LADDER, Kernel
from ascend_kernels.targets import TARGETS, find_kernel
from autotune.space.space import SCHEDULE_AXES
from autotune.sweeps.assignments import Assignment
from autotune.sweeps.ranges.fill import Done, Section, curve_of, figures_at
from autotune.sweeps.ranges.searches import cautious_us
from autotune.tuning.search import Search

_MOST_BUILDS = 256  # that are compared
_POINTS_PER_SECTION = 48
_MOST_COMBINATIONS = 5000
_UNCOVERED = 1000.0  # in place of the slowdown where a build cannot run


def _build(kernel: Kernel, config: Config) -> tuple[tuple[str, Any], ...]:
    tunes = {} if TARGETS[kernel.target].tiled_at_run_time else kernel.tunes
    fields = [name for name, values in tunes.items() if not (name in SCHEDULE_AXES and values is LADDER)]
    return ("kernel", kernel.name), *((name, config[name]) for name in fields)


def _builds(assignment: Assignment, rows: Sequence[dict[str, Any]]) -> Iterator[tuple[tuple[str, Any], ...]]:
    return (
        _build(find_kernel(assignment.problem, row["kernel"], assignment.options.target), row["config"]) for row in rows
    )


def _by_machine(done: Done) -> list[Done]:
    """Each dtype and chip needs builds of its own."""
    parts: dict[tuple[str, str], list[tuple[Assignment, Section]]] = {}
    for assignment, section in done:
        parts.setdefault((assignment.problem.dtype_label, assignment.problem.chip.spec), []).append(
            (assignment, section)
        )
    return list(parts.values())


def builds_used(done: Done) -> int:
    """By the dtype and chip that needs most."""
    parts = _by_machine(done)
    return max((len({b for t, p in part for b in _builds(t, p["entries"])}) for part in parts), default=0)


def limited_assignments(done: Done, limit: int) -> list[Assignment]:
    """The assignments to run again with fewer builds."""
    assignments = []
    for part in _by_machine(done):
        if builds_used(part) > limit:
            builds = _best_builds(part, limit)
            allowed = {tuple(build.items()) for build in builds}
            assignments += [
                replace(t, builds=builds) for t, p in part if not allowed.issuperset(_builds(t, p["entries"]))
            ]
    return assignments


def _best_builds(done: Done, limit: int) -> tuple[Config, ...]:
    votes: Counter[tuple[tuple[str, Any], ...]] = Counter()
    for assignment, section in done:
        votes.update(2 * list(_builds(assignment, section["entries"])))
        votes.update(
            set(_builds(assignment, [each for search in section["searches"] for each in search["candidates"]]))
        )
        search = Search(assignment.problem, assignment.options)
        votes.update(dict.fromkeys((_build(*each) for each in search.contenders()), len(section["entries"])))
    builds = [dict(build) for build, _ in votes.most_common(_MOST_BUILDS)]
    parts = [_slowdowns(assignment, section, builds) for assignment, section in done]
    slowdowns = np.concatenate(parts, axis=1)
    weights = np.concatenate(
        [np.full(len(own.T), w / len(own.T)) for own, w in zip(parts, _weights(done), strict=True)]
    )
    return tuple(builds[index] for index in sorted(_cheapest(slowdowns * weights, limit)))


def _weights(done: Done) -> list[float]:
    """A shape counts by its calls and its mean time, which its sections share equally."""
    sections: dict[Any, list[float]] = {}
    keys = [(assignment.group, assignment.low if assignment.low == assignment.high else 0) for assignment, _ in done]
    for key, (_, section) in zip(keys, done, strict=True):
        sections.setdefault(key, []).append(float(curve_of(section)[1].mean()))
    calls = [sum(shape.calls or 1 for shape in assignment.shapes) for assignment, _ in done]
    return [count * float(np.mean(sections[key])) / len(sections[key]) for key, count in zip(keys, calls, strict=True)]


def _slowdowns(assignment: Assignment, section: Section, builds: Sequence[Config]) -> np.ndarray:
    """Gives each build's time over the free table's, at some m of the section.

    Both count only the low end of their gain, so that an unsure config does not push out a default.
    """
    search, all_m = Search(assignment.problem, assignment.options), curve_of(section)[0]
    places = np.unique(np.linspace(0, len(all_m) - 1, _POINTS_PER_SECTION).astype(int))
    ms = all_m[places].astype(int)
    free = pd.DataFrame([figures_at(section, m) for m in ms])
    free_gains = 1 - free["time_us"] / free["default_us"]
    free_us = cautious_us(free["time_us"].to_numpy(), free_gains.to_numpy(), free["gain_low"].to_numpy())
    slowdowns = np.full((len(builds), len(ms)), _UNCOVERED)
    for own, build in zip(slowdowns, builds, strict=True):
        if not (kernel := next((each for each in search.settings.kernels if each.name == build["kernel"]), None)):
            continue
        if len(build) == 1:  # it is tiled anew for each m, as in the searches
            searches = section["searches"]
            ratios = [s["slowdowns"].get(build["kernel"], np.inf) for s in searches]
            own[:] = np.interp(ms, [s["m"] for s in searches], np.minimum(ratios, _UNCOVERED))
        else:
            problem = assignment.problem.with_sizes(m=ms)
            configs = kernel.records(problem, encode(build), len(ms))
            rows = Batch.of_kernel(problem, kernel, configs, search.settings.offered)
            runs = search.settings.usable(rows)
            runs[runs] = search.policy.admitted(rows[runs])
            gains = search.policy.gains(timed := rows[runs].timed())
            own[runs] = cautious_us(timed.time_us, gains.gain, gains.low) / free_us[runs]
    return np.maximum(slowdowns, 1)  # a gain too small to be recommended makes up for no loss


def _cheapest(costs: np.ndarray, count: int) -> Sequence[int]:
    """The rows whose column-wise minimum has the least sum: of all choices if they are few, else greedy with swaps."""

    def total(chosen: Sequence[int]) -> float:
        return costs[list(chosen)].min(axis=0).sum()

    def best_addition(chosen: list[int]) -> list[int]:
        return [*chosen, int(np.minimum(costs, costs[chosen].min(axis=0, initial=np.inf)).sum(axis=1).argmin())]

    count = min(count, len(costs))
    if comb(len(costs), count) <= _MOST_COMBINATIONS:
        return min(combinations(range(len(costs)), count), key=total)
    chosen: list[int] = []
    for turn in range(4 * count):  # once it is full, the oldest gives way to the best that can take its place
        chosen = best_addition(chosen if turn < count else chosen[1:])
    return list(set(chosen))


def cost_of_limit(free: Done, limited: Done, limit: int) -> dict[str, Any]:
    """Gives the predicted time that the limit adds, at the ends of the free table's cells. A gain counts as nothing.

    It also says where the limit leaves the table furthest behind the default.
    """
    before = {(assignment.group, assignment.low): curve_of(section)[:2] for assignment, section in free}
    costs, over_default = [], []
    for assignment, section in limited:
        (m, free_us), (own_m, own_us, default_us) = before[assignment.group, assignment.low], curve_of(section)
        costs.append((assignment, m, np.maximum(np.interp(m, own_m, own_us) / free_us - 1, 0)))
        over_default.append((assignment, own_m, np.nan_to_num(own_us / default_us - 1)))
    mean = float(np.average([own.mean() for *_, own in costs], weights=_weights(limited))) if limited else 0.0
    return {
        **{"limit": limit, "used": builds_used(limited), "mean_cost": round(mean, 5)},
        **dict(zip(("worst_cost", "worst_at"), _worst(costs), strict=True)),
        **dict(zip(("worst_over_default", "worst_over_default_at"), _worst(over_default), strict=True)),
    }


def _worst(shares: Sequence[tuple[Assignment, np.ndarray, np.ndarray]]) -> tuple[float, str]:
    """Finds the highest positive share among each assignment's m, and names its problem."""
    worst, where = 0.0, ""
    for assignment, ms, own in shares:
        if own.max() > worst:
            m = int(ms[own.argmax()])
            worst, where = (
                round(float(own.max()), 5),
                str(replace(assignment, problem=assignment.problem.with_sizes(m=m), low=m)),
            )
    return worst, where
