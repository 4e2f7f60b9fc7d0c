"""Learns from failed trials which configs the user's program cannot run.

A program is taken to have a few simple *limits*, such as "base_n is a power of two" or "the tile is no larger than
this", and to fail wherever a config breaks one. A limit that a working trial breaks is ruled out. Sets of the others
that explain all failures are drawn by importance sampling, and a config's chance is the weight of those that it keeps.
"""

from collections.abc import Iterator

import numpy as np

from autotune.samplers.traits import SIDES, SIZE_FIELDS, Traits, alignment, is_power_of_two

# Chances before any trial. They are our judgement, and only their ratios matter much.
_ROUND_SIDES = 0.05  # that every side of the tile must be round in one way
_ONE_TRAIT = 0.02  # that one trait has a limit of one sort, shared among all the places where it could lie
_MISHAP = 0.01  # that a trial fails for no reason in its config
_MULTIPLES = (32, 64, 128)
_MOST_BOUNDS = 32  # tried for one trait, beside the values that were run
_DRAWS = 1024


def chance_to_work(traits: Traits, worked: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """Gives each candidate's chance, from the rows of the trials that worked and of those that failed."""
    suspects = [
        (breaks, prior)
        for breaks, prior in _limits(traits, np.concatenate([worked, failed]))
        if breaks[failed].any() and not breaks[worked].any() and not breaks.all()
    ]
    if not suspects:
        return np.ones(len(traits.kinds["kernel"]))
    breaks, priors = map(np.array, zip(*suspects, strict=True))
    holds, weights = _explanations(breaks[:, failed], priors)
    used = holds.any(axis=0)
    return weights @ (holds[:, used].astype(np.float32) @ breaks[used].astype(np.float32) == 0)


def _explanations(breaks: np.ndarray, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws sets of limits that explain the failures: a mask of the limits for each, and the chances of the sets.

    `breaks[limit, trial]` says that a failed trial breaks the limit. Each failure that a set leaves unexplained adds a
    limit to it or counts as a mishap, and makes the set less likely by the chance of any such cause.
    """
    random, holds, weights = np.random.default_rng(0), np.zeros((_DRAWS, len(priors) + 1), bool), np.ones(_DRAWS)
    favour = np.append(breaks.sum(axis=1), 1) ** 2  # limits that explain much are drawn more often, and weigh less
    for broken in breaks.T:
        unexplained = np.flatnonzero(~holds[:, :-1][:, broken].any(axis=1))
        chances = np.append(priors * broken, _MISHAP) * favour
        causes = random.choice(len(chances), len(unexplained), p=chances / chances.sum())
        holds[unexplained, causes] = True
        weights[unexplained] *= chances.sum() / favour[causes]
        weights /= weights.sum()
    distinct, places = np.unique(holds[:, :-1], axis=0, return_inverse=True)
    return distinct, np.bincount(places, weights)


def _limits(traits: Traits, tried: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Yields each possible limit as a mask of the candidates that break it, with its chance before any trial."""
    odd = {name: _oddities(traits.amounts[name]) for name in SIZE_FIELDS}
    for breaks in np.any([odd[name] for name in SIDES], axis=0):
        yield breaks, _ROUND_SIDES
    for breaks in (each for own in odd.values() for each in own):
        yield breaks, _ONE_TRAIT
    for column in traits.amounts.values():
        values = np.unique(column)
        bounds = np.union1d(values[:: 1 + len(values) // _MOST_BOUNDS], column[tried])
        for bound in bounds if len(values) > 1 else ():
            yield column >= bound, _ONE_TRAIT / len(bounds)
            yield column <= bound, _ONE_TRAIT / len(bounds)
            yield column == bound, _ONE_TRAIT / len(bounds)
    for column in traits.kinds.values():
        for value in np.unique(column[tried]):
            yield column == value, _ONE_TRAIT
            yield column != value, _ONE_TRAIT / 2


def _oddities(sizes: np.ndarray) -> np.ndarray:
    """Marks the sizes that are not round, with a row for each meaning of round."""
    return np.array([~is_power_of_two(sizes), *((sizes > 0) & (alignment(sizes) < each) for each in _MULTIPLES)])
