"""The configs that are worth device time: those that would lead if the model were wrong in some likely way."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from ascend_kernels.problem import Problem
from ascend_kernels.timing.predict import predict
from autotune.samplers.screening import rank_within, screen
from autotune.space.settings import EXTRA
from autotune.space.space import Space
from autotune.tuning.policy import Policy

CONSTANT_ERROR = 0.2  # a standard deviation, in natural logarithms
_DOUBT = 0.1
_SCREENINGS = 6  # with other constants
_LEADERS = (200, 30)  # from the screening with our constants, and from each of the others
_PER_TILE = 8  # configs of one tile that go ahead of other tiles' slower ones
_VARIED_TILES = 24
_VARIANTS = 200
_MOST = 4096  # with the extra parameters crossed


def with_other_constants(problem: Problem, count: int) -> list[Problem]:
    """The problem on chips as ours might really be, in opposite pairs."""
    timing = problem.chip.timing
    errors = np.random.default_rng(0).normal(0, CONSTANT_ERROR, (count // 2, len(timing)))
    values = np.exp(np.concatenate([errors, -errors])) * list(timing.values())
    return [replace(problem, chip=problem.chip.with_constants(dict(zip(timing, row, strict=True)))) for row in values]


def admitted(space: Space, policy: Policy, candidates: np.ndarray) -> np.ndarray:
    """A mask of the CANDIDATE records that may be recommended."""
    mask = np.zeros(len(candidates), bool)
    for index, kernel in enumerate(space.settings.kernels):
        if (own := candidates["kernel"] == index).any():
            mask[own] = policy.admits(kernel, candidates["config"][own])
    return mask


def make_pool(space: Space, policy: Policy, seeds: np.ndarray) -> np.ndarray:
    """CANDIDATE records, each with every value of the extra parameters. `seeds` are the defaults' CONFIG records."""
    own, *others = (
        _screened(space, problem, policy, seeds)
        for problem in (space.problem, *with_other_constants(space.problem, _SCREENINGS))
    )
    leaders = [_leaders(own, _LEADERS[0]), *(_leaders(each, _LEADERS[1]) for each in others)]
    variants = np.concatenate(_variants(space, own[rank_within(_tiles(own)) == 0][:_VARIED_TILES]))
    variants = variants[admitted(space, policy, variants)]
    fastest = np.argsort(predict(space.problem, variants["config"])["time_us"], kind="stable")
    pool = np.concatenate([*leaders, variants[fastest[:_VARIANTS]]])
    extras = len(space.settings.extras)
    pool = pool[_first_of_each(pool)][: _MOST // extras]
    crossed = np.repeat(pool, extras)
    crossed[EXTRA] = np.tile(np.arange(extras), len(pool))
    return crossed


def _screened(space: Space, problem: Problem, policy: Policy, seeds: np.ndarray) -> np.ndarray:
    """SCREENED records that may be recommended or, if there are none, all."""
    elsewhere = copy(space)
    elsewhere.problem = problem
    screened = screen(elsewhere, policy.handicapped, seeds, doubt=_DOUBT)
    screened = screened[_first_of_each(screened["candidate"])]
    is_admitted = np.isfinite(screened["handicapped_us"])
    return screened[is_admitted] if is_admitted.any() else screened


def _first_of_each(candidates: np.ndarray) -> np.ndarray:
    """The rows that differ from all earlier ones in more than their extra parameters."""
    plain = candidates.copy()
    plain[EXTRA] = 0
    return np.sort(np.unique(plain.view(f"V{plain.itemsize}"), return_index=True)[1])


def _tiles(screened: np.ndarray) -> np.ndarray:
    return screened["niche"] << 32 | screened["group"]


def _leaders(screened: np.ndarray, count: int) -> np.ndarray:
    crowded = rank_within(_tiles(screened)) >= _PER_TILE
    leads_its_niche = rank_within(screened["niche"]) == 0
    return screened["candidate"][np.argsort(1 + crowded - leads_its_niche, kind="stable")[:count]]


def _variants(space: Space, leaders: np.ndarray) -> Sequence[np.ndarray]:
    """Each leader's fastest schedule for every core count, with and without a tail split and an edge merge."""
    found = []
    for leader in leaders:
        index = leader["candidate"]["kernel"]
        part = space.parts[index]
        schedules, _ = part.schedules.of_groups(leader["group"][None])
        candidates = part.candidates(index, np.full(len(schedules), leader["body"]), schedules)
        candidates = candidates[candidates[EXTRA] == leader["candidate"][EXTRA]]
        candidates = candidates[np.argsort(predict(space.problem, candidates["config"])["time_us"], kind="stable")]
        c = candidates["config"]
        kinds = 4 * c["cores"] + 2 * (c["tail_m"] * c["tail_n"] > 1) + (c["merge_m"] * c["merge_n"] > 1)
        found.append(candidates[rank_within(kinds) == 0])
    return found
