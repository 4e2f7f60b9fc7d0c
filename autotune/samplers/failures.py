"""Learns from failed trials which configs the user's program cannot run.

A program is taken to have a few simple *limits*, such as "base_n is a power of two" or "the tile is no larger than
this", and to fail wherever a config breaks one. A limit that a working trial breaks is ruled out. The others share the
blame for the failures by belief propagation, as in group testing.
"""

from collections.abc import Iterator

import numpy as np

from autotune.samplers.traits import SIDES, SIZE_FIELDS, Traits, alignment, is_power_of_two

# Chances before any trial. They are our judgement, and only their ratios matter much.
_ROUND_SIDES = 0.05  # that every side of the tile must be round in one way
_ONE_TRAIT = 0.02  # that one trait has a limit of one sort, shared among all the places where it could lie
_MISHAP = 0.02  # that a trial fails for no reason in its config
_MULTIPLES = (32, 64, 128)
_MOST_BOUNDS = 32  # tried for one trait, beside the values that were run
_PASSES = 30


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
    return np.exp(np.log1p(-_beliefs(breaks[:, failed], priors)) @ breaks)


def _beliefs(breaks: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Gives the chance that each limit is real. `breaks[limit, trial]` says that a failed trial breaks the limit."""
    prior_odds = np.log(priors / (1 - priors))[:, None]
    evidence = np.zeros(breaks.shape)  # from each trial for each limit, in log odds
    for _ in range(_PASSES):
        odds_without = prior_odds + evidence.sum(axis=1, keepdims=True) - evidence
        unreal = -np.logaddexp(0, odds_without) * breaks  # in logarithms
        otherwise_fails = 1 - (1 - _MISHAP) * np.exp(unreal.sum(axis=0) - unreal)
        evidence = (evidence - np.log(otherwise_fails) * breaks) / 2  # half steps, or the blame swings to and fro
    return np.minimum(1 / (1 + np.exp(-prior_odds[:, 0] - evidence.sum(axis=1))), 1 - 1e-9)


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
