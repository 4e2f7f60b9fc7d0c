"""What the trials so far say about every candidate's time: a Gaussian process on log(measured / predicted).

Its covariance has parts: the model's known errors, a slope, the `effects`, and the device's noise and drift. How large
they are depends on how like our kernel the user's program is, so the process is fitted under each of a few *outlooks*,
and these are averaged by how well they explain the trials.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from autotune.samplers import gp
from autotune.samplers.effects import Effect

# Standard deviations of log times, set on simulated devices.
_OFFSET = 1.0  # common to all configs: an evaluator may time more than the kernel
_SLOPE = 0.04  # the share by which the device may flatten or steepen all predicted differences
_NOISE = 0.015
_DRIFT = 0.005
_DRIFT_TRIALS = 10  # over which the device's speed drifts
# Within an outlook, one part may be so many times its size, if that lowers the surprise by more than it costs.
_LEVELS = np.array([1, 0.25, 2.5, 7, 25])
_COSTS, _NOISE_COSTS = np.array([0, 4, 3, 5, 8]), np.array([0, 1, 1, 8, 16])
# A device that flatly contradicts the model must depend on the tile in some other way, so only an outlook may say so.
_SLOPE_COSTS = np.array([0, 4, 3, 40, 80])
_LEAST_WEIGHT = 1e-4
_LEAST_GAIN = 0.005  # a smaller one is not worth a trial


class _Outlook(NamedTuple):
    known: float  # the factor on the model's known errors
    tile: float  # on the slope and on the effects of the tile
    others: float  # on the effects of the other traits
    cost: float  # -2 log of its chance before any trial


_OUTLOOKS = (_Outlook(1, 1, 1, 0), _Outlook(1, 5, 2, 5), _Outlook(0.25, 25, 1, 8))


class Prior(NamedTuple):
    """What the model expects of each candidate."""

    log_us: np.ndarray
    variances: np.ndarray  # of its error
    with_trials: np.ndarray  # the covariance of its error with that of each trial


class Belief(NamedTuple):
    log_us: np.ndarray  # the expected time of each candidate
    gain: np.ndarray  # what a trial of it is expected to gain on the best so far


def believe(prior: Prior, effects: Sequence[Effect], rows: np.ndarray, times_us: Sequence[float]) -> Belief:
    """`rows` are the trials, in order. The last may have no time yet: they are running, and will lessen the doubt."""
    seen, everyone = slice(len(times_us)), np.arange(len(prior.log_us))
    expected = prior.log_us + np.median(np.log(times_us) - prior.log_us[rows[seen]])
    observed = np.log(times_us) - expected[rows[seen]]
    slope = _SLOPE * (prior.log_us - np.median(prior.log_us[rows[seen]]))
    trials_apart = abs(np.subtract.outer(np.arange(len(rows)), np.arange(len(rows))))

    # For each part, its covariance between the candidates and the trials, and each candidate's variance.
    betweens = [prior.with_trials, np.outer(slope, slope[rows])]
    betweens += [each.size**2 * each.correlations(everyone, rows) for each in effects]
    variances = [prior.variances, slope**2, *(each.size**2 for each in effects)]
    of_the_device = [_NOISE**2 * (trials_apart == 0), _DRIFT**2 * np.exp(-trials_apart / _DRIFT_TRIALS)]
    grams = np.array([*(each[rows] for each in betweens), *of_the_device])
    costs = np.array([_COSTS, _SLOPE_COSTS, *[_COSTS] * len(effects), _NOISE_COSTS, _COSTS])

    fits = []
    for outlook in _OUTLOOKS:
        own = (outlook.tile if each.is_of_tile else outlook.others for each in effects)
        usual = np.array([outlook.known, outlook.tile, *own, 1, 1])
        parts = usual[:, None, None] ** 2 * grams[:, seen, seen]
        scales, surprise = gp.choose_scales(parts, _OFFSET**2, observed, _LEVELS, costs)
        fits.append(((usual * scales) ** 2, surprise + outlook.cost))
    surprises = np.array([surprise for _, surprise in fits])
    weights = np.exp((surprises.min() - surprises) / 2)
    weights = np.where(weights < _LEAST_WEIGHT, 0, weights)

    log_us, gain = np.zeros((2, len(everyone)))
    for (factors, _), weight in zip(fits, weights / weights.sum(), strict=True):
        if weight:
            gram = _OFFSET**2 + np.tensordot(factors, grams, 1)
            between, variance = (_OFFSET**2 + _weighted(factors, each) for each in (betweens, variances))
            mean = expected + gp.posterior_mean(between[:, seen], gram[seen, seen], observed)
            leader = int(mean[rows[seen]].argmin())
            deviation = gp.deviation_from(rows[leader], between[:, leader], variance, between, gram)
            log_us += weight * mean
            gain += weight * gp.expected_gain(mean[rows[leader]] - mean - _LEAST_GAIN, deviation)
    return Belief(log_us, gain)


def _weighted(factors: np.ndarray, parts: Sequence[np.ndarray | float]) -> np.ndarray:
    """Sums the parts, each times its factor. The factors of the device's own parts come last, and are left over."""
    return np.asarray(sum(factor * part for factor, part in zip(factors, parts, strict=False)))
