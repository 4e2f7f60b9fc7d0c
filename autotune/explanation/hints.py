"""Hints: the changes to a problem that surely pay, for the kernel that would run it before and after."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import NZ
from ascend_kernels.labels import first_of_each
from ascend_kernels.problem import Problem
from autotune.accuracy.uncertainty import MIN_GAIN
from autotune.explanation.changes import changes_to
from autotune.explanation.savings import Saving, fastest_seen_us, saving_over_model, saving_over_profile
from autotune.tuning.search import Search
from hwmodel.support.errors import InputError

# Gives the timed config that would run a problem, with its weight as NZ or not; or None if there is no such config.
Tiler = Callable[[Problem, bool], Batch | None]

_LEADERS = 16  # tiles that are tried on each changed problem, in place of a search of its own


@dataclass(frozen=True)
class Hint:
    """Hints are alternatives: their savings do not add up."""

    kind: str
    saves_us: float
    saves_low_us: float  # the low end of its range
    text: str


def find_hints(before: Batch, tiler: Tiler, profiled_us: float | None = None, *, stands_in: bool = False) -> list[Hint]:
    """Gives the best change of each kind that pays, the least work first. Savings are those of one call.

    `before` is the one timed config that runs now. If it only `stands_in` for the kernel that was profiled, a change
    must also beat the profiled time by more than the whole error of a prediction.
    """
    best: dict[str, Hint] = {}
    now_us = min(before.time_us[0], profiled_us or np.inf)
    for change in changes_to(before.problem_of(0), nz=bool(before.configs["layout"][0] == NZ)):
        if fastest_seen_us(change.problem) * change.runs > (1 - MIN_GAIN) * now_us:
            continue
        after = tiler(change.problem, change.nz)
        if after is None or not (saving := saving_over_model(after, before, profiled_us, change.runs)):
            continue
        if stands_in and profiled_us:
            if not (room := saving_over_profile(after, profiled_us / change.runs)):
                continue
            saving = Saving(saving.likely_us, min(saving.low_us, room.low_us * change.runs))
        # The smaller change of a kind comes first, and a larger one has to be clearly better.
        if change.kind not in best or saving.likely_us - best[change.kind].saves_us > MIN_GAIN * now_us:
            best[change.kind] = Hint(change.kind, *saving, change.advice)
    return list(best.values())


def tuned_hints(search: Search, profiled_us: float | None = None, *, stands_in: bool = False) -> list[Hint]:
    """Gives the hints for a user who tunes with this search, both now and after the change.

    The fastest config counts as running now, recommended or not, so that no hint takes the credit for tuning.
    """
    screened = search.screened[np.flatnonzero(search.policy.admitted(search.screened.batch))]
    leaders = screened.batch[np.sort(first_of_each(screened.tile_labels))[:_LEADERS]]
    if not len(candidates := _with_defaults(search, leaders, np.inf)):
        return []
    before = candidates[candidates.fastest_first()[:1]]
    worth_us = (1 - MIN_GAIN) * min(before.time_us[0], profiled_us or np.inf)

    def tiler(problem: Problem, nz: bool) -> Batch | None:
        changed = _search_for(search, problem, nz)
        if changed is None or not len(batch := _with_defaults(changed, _moved(leaders, changed), worth_us)):
            return None
        return batch[changed.policy.ranking(batch)[:1]]

    return find_hints(before, tiler, profiled_us, stands_in=stands_in)


def fixed_hints(search: Search, config: Batch) -> list[Hint]:
    """Gives the hints for a user who keeps one config, as long as it stays legal."""

    def tiler(problem: Problem, nz: bool) -> Batch | None:
        changed = _search_for(search, problem, nz)
        return batch.timed() if changed and len(batch := _moved(config, changed)) else None

    return find_hints(config.timed(), tiler)


def _search_for(search: Search, problem: Problem, nz: bool) -> Search | None:
    space = {**(search.options.space or {}), "layout": "nz" if nz else "nd"}
    try:
        return Search(problem, replace(search.options, target=search.target, space=space))
    except InputError:  # the target has no kernel for the changed problem
        return None


def _moved(rows: Batch, search: Search) -> Batch:
    """Gives those of another problem's configs that this search could use, in its layout."""
    problem, settings = search.problem, search.settings
    batch = Batch.of(problem, [], settings.offered)
    for kernel, _, own in rows.by_kernel():
        if kernel in settings.kernels:
            codes = {name: own.configs[name] for name in kernel.tunes}
            if "layout" in codes:
                codes["layout"] = np.full(len(own), settings.codes["layout"][0])
            moved = Batch.of_kernel(problem, kernel, kernel.records(problem, codes, len(own)), settings.offered)
            batch = batch.join(moved[settings.usable(moved)])
    return batch


def _with_defaults(search: Search, rows: Batch, worth_us: float) -> Batch:
    """Adds the vendor's tilings, and gives all that could be recommended, timed; or none, if none beats `worth_us`."""
    batch = rows.join(search.defaults.contenders(np.array([search.problem.m]))).timed()
    return batch[search.policy.admitted(batch)] if np.any(batch.time_us < worth_us) else batch[:0]
