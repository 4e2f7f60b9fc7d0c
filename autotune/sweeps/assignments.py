"""Cuts a job into assignments: one m or one stretch of a range, each worked out and saved on its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import log2
from pathlib import Path
from typing import Any

from ascend_kernels.config import FIELDS, Config
from ascend_kernels.problem import Problem
from autotune.files.fingerprint import digest
from autotune.options import SearchOptions
from autotune.sweeps.fingerprints import described
from autotune.sweeps.job import Job, Shape
from autotune.sweeps.m_ranges import MRange, describe, holds, joined
from autotune.table.sources import MODEL
from autotune.tuning.measurements import Measured
from autotune.tuning.search import Search
from hwmodel.support.errors import InputError

_FIRST_ENDS = (128, 512, 2048)  # of the stretches of a range, which then end at each multiple of _STRETCH
_STRETCH = 8192
_SHORTEST = 64


@dataclass(frozen=True)
class Assignment:
    shapes: tuple[Shape, ...]  # that need it
    problem: Problem  # at its highest m
    options: SearchOptions
    low: int
    listed: tuple[int, ...]  # the m that a shape names, which get a search and an entry of their own
    measures: bool
    folder: Path
    measured: tuple[Measured, ...] = ()
    builds: tuple[Config, ...] = ()  # under max_kernels, all that it may use
    layout: str | None = None  # where it is one of two tries for its weight

    @property
    def high(self) -> int:
        return self.problem.m

    @property
    def name(self) -> str:
        return self.shapes[0].name

    @property
    def group(self) -> tuple[Any, ...]:
        return group_of(self.problem, self.options)

    @property
    def cost(self) -> float:
        """About its seconds on one core."""
        per_search = 0.15 + self.problem.batch * self.high * self.problem.n / 2e9
        return per_search * (len(self.listed) + log2(self.high - self.low + 1))

    def description(self) -> list[Any]:
        """What it is asked to do."""
        asked = [self.name, self.problem.to_dict(), described(self.options), self.low, self.listed]
        return [*asked, self.measured, self.builds]

    def __str__(self) -> str:
        p, layout = self.problem, f" as {self.layout}" if self.layout else ""
        return (
            f"{self.name} m={describe(self.low, p.m)} k={p.k} n={p.n} {p.dtype_label} on {p.chip.name}{layout}".strip()
        )


def group_of(problem: Problem, options: SearchOptions) -> tuple[Any, ...]:
    """The same for all that belongs to one group of the table."""
    return (options.target, *problem.with_sizes(m=0).to_dict().values())


def weight_of(problem: Problem) -> tuple[Any, ...]:
    """Names a stored weight. One that is widened as it is loaded has NZ blocks of its own, and so counts as another."""
    p = problem
    return p.k, p.n, p.groups, p.dtype_b, p.widens_b, p.trans_b, p.chip.spec


def make_assignments(job: Job) -> list[Assignment]:
    alike: dict[tuple[Any, ...], dict[str, list[Shape]]] = {}
    for shape in job.shapes:
        by_options = alike.setdefault(group_of(shape.problem, shape.options), {})
        by_options.setdefault(digest(described(shape.options)), []).append(shape)
    by_weight: dict[tuple[Any, ...], list[Assignment]] = {}
    for by_options in alike.values():
        assignments = [assignment for shapes in by_options.values() for assignment in _assignments(shapes, job)]
        assignments.sort(key=lambda assignment: assignment.low)
        for first, second in pairwise(assignments):
            if second.low <= first.high:
                raise InputError(f"{first} and {second} overlap, but their search settings differ")
        by_weight.setdefault(weight_of(assignments[0].problem), []).extend(assignments)
    return [assignment for assignments in by_weight.values() for assignment in _in_one_layout(assignments)]


def _assignments(shapes: Sequence[Shape], job: Job) -> Iterator[Assignment]:
    problem, options = shapes[0].problem, replace(shapes[0].options, jobs=1)
    search = Search(problem, options)
    measures = search.evaluator.source != MODEL
    ranges = joined(m_range for shape in shapes for m_range in shape.m_ranges if m_range[0] < m_range[1])
    users: dict[int, list[Shape]] = {}
    for shape in shapes:
        for m in (low for low, high in shape.m_ranges if low == high):
            users.setdefault(m, []).append(shape)
    if ranges and search.settings.extras[0]:
        raise InputError(f"{problem}: the model fills a range of m, and it knows no {min(search.settings.extras[0])}")
    if measures and job.max_kernels:
        raise InputError("max_kernels compares configs under the model; give it what was measured as measurements")
    for low, high in (stretch for m_range in ranges for stretch in _stretches(*m_range)):
        own = tuple(each for each in shapes if any(a <= high and low <= b for a, b in each.m_ranges))
        listed = tuple(sorted(m for m in users if low <= m <= high))
        yield Assignment(
            own, problem.with_sizes(m=high), options, low, (low,) if low == high else listed, measures, job.folder
        )
    for m, own_shapes in users.items():
        if not holds(ranges, m):
            yield Assignment(tuple(own_shapes), problem.with_sizes(m=m), options, m, (m,), measures, job.folder)


def _stretches(low: int, high: int) -> list[MRange]:
    ends = {*_FIRST_ENDS, *range(low + -low % _STRETCH, high, _STRETCH)}
    edges = [low - 1, *sorted(end for end in ends if low + _SHORTEST < end < high - _SHORTEST), high]
    return [(before + 1, end) for before, end in pairwise(edges)]


def _in_one_layout(assignments: list[Assignment]) -> list[Assignment]:
    """A weight is stored once. Where there is a choice, both layouts are tuned and the table takes one."""
    if len(assignments) == 1 and assignments[0].low == assignments[0].high:
        return assignments
    possible = [_layouts(assignment) for assignment in assignments]
    shared = [layout for layout in ("nd", "nz") if all(layout in own for own in possible)]
    if not shared:
        p = assignments[0].problem
        raise InputError(f"the weight k={p.k} n={p.n} is stored once, but its shapes ask for both layouts")

    def pinned(assignment: Assignment, layout: str) -> Assignment:
        options = replace(assignment.options, space={**(assignment.options.space or {}), "layout": [layout]})
        return replace(assignment, options=options, layout=layout if len(shared) > 1 else None)

    return [
        pinned(assignment, layout) if len(own) > 1 else assignment
        for layout in shared
        for assignment, own in zip(assignments, possible, strict=True)
    ]


def _layouts(assignment: Assignment) -> set[str]:
    search = Search(assignment.problem, assignment.options)
    if not search.settings.allow_nz:
        return {"nd"}
    kernels = search.settings.kernels
    tuned = {str(layout) for kernel in kernels for layout in kernel.tunes.get("layout") or ()}
    offered = tuned | {str(each.fixed.get("layout", "nd")) for each in kernels if not each.tunes.get("layout")}
    asked = {str(FIELDS["layout"].decode(code)) for code in search.settings.codes.get("layout", ())}
    if not asked:
        return offered
    return asked & offered or asked  # with nothing in common, the search says what is wrong
