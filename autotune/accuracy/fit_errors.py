"""Fits the sizes of the causes of error to held-out predictions, and draws constants from their posterior."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from autotune.accuracy.error_model import ErrorModel, Table
from autotune.accuracy.exposure import CAUSES, LEANING, Exposure
from autotune.accuracy.fit import Fit
from autotune.accuracy.measurements import Measurements
from autotune.accuracy.uncertainty import DEGREES_OF_FREEDOM, sizes_of, time_ranges_of

JUDGED = ErrorModel({name: cause.prior for name, cause in CAUSES.items()}, 0.5, 0.0, {}, {}, frozenset())
_SIZE_SPREAD = 0.4  # how far a size may be expected to move from where it starts, in natural logarithms
_LEAST_VARIANCE = 1e-5  # even one config, timed twice, differs from itself
_LEAST_COVERAGE, _WIDENING = 0.85, 1.1
_BIAS_DOUBT = 2  # a bias is believed by half where this many shapes show it
_DRAWS = 12


class Misses(NamedTuple):
    """Errors of times and of ratios between them, each with what it should be on the scale of."""

    errors: np.ndarray
    variances: np.ndarray  # for each cause, if its size were 1
    leanings: np.ndarray
    weights: np.ndarray


def misses_of(measurements: Measurements, exposure: Exposure, bias: float = 0.0) -> Misses:
    errors = np.log(measurements.measured["time_us"] / exposure.time_us) - bias
    timed, (first, second) = measurements.rows["timed"].to_numpy(), measurements.pairs()
    weights = measurements.pair_weights(first)
    # As in a search, the row that is predicted to be faster stands against the other.
    first, second = np.where(exposure.time_us[first] < exposure.time_us[second], (first, second), (second, first))
    return Misses(
        np.concatenate([errors[timed], errors[first] - errors[second]]),
        np.concatenate([exposure.variances()[timed], exposure[first].variances_against(exposure[second])]),
        np.concatenate([exposure.leanings()[timed], exposure[first].leanings_against(exposure[second])]),
        np.concatenate([measurements.weights()[timed], weights]),
    )


def fit_sizes(parts: Sequence[Misses], start: ErrorModel) -> ErrorModel:
    """Finds the likeliest sizes near those of `start`.

    Causes that lean stand for what was not measured. Rows that were can show them to be larger, but never smaller.
    """
    misses, usual = Misses(*map(np.concatenate, zip(*parts, strict=True))), sizes_of(start)

    def cost(moves: np.ndarray) -> float:  # minus the log of the posterior
        sizes = usual * np.exp(moves)
        variances = misses.variances @ sizes**2 + _LEAST_VARIANCE
        squares = (misses.errors - start.lean * misses.leanings @ sizes) ** 2 / variances
        each = np.log(variances) + (DEGREES_OF_FREEDOM + 1) * np.log1p(squares / DEGREES_OF_FREEDOM)
        return float(misses.weights @ each + moves @ moves / _SIZE_SPREAD**2) / 2

    bounds = [(0.0 if leans else -3.0, 3.0) for leans in LEANING]
    sizes = usual * np.exp(minimize(cost, np.zeros(len(usual)), method="L-BFGS-B", bounds=bounds).x)
    return replace(start, sizes={name: float(f"{size:.3g}") for name, size in zip(CAUSES, sizes, strict=True)})


def fit_own_errors(measurements: Measurements, exposure: Exposure, start: ErrorModel) -> ErrorModel:
    """Fits a user's rows: the bias that they share, then the sizes, widened until the ranges hold most of them."""
    timed, real = measurements.rows["timed"].to_numpy(), measurements.measured["time_us"]
    shapes = measurements.rows["shape"][timed].nunique()
    bias = np.median(np.log(real / exposure.time_us)[timed]) * shapes / (shapes + _BIAS_DOUBT) if shapes else start.bias
    errors = fit_sizes([misses_of(measurements, exposure, bias)], replace(start, bias=round(float(bias), 3)))
    while timed.any():
        _, low_us, high_us = time_ranges_of(exposure, errors)
        if ((low_us <= real) & (real <= high_us))[timed].mean() >= _LEAST_COVERAGE:
            break
        wider = max(errors.sizes["harness"], JUDGED.sizes["harness"]) * _WIDENING
        errors = replace(errors, sizes={**errors.sizes, "harness": float(f"{wider:.3g}")})
    return errors


def posterior_draws(found: Fit, refits: Sequence[dict[str, float]]) -> Table:
    """Draws moves of the constants. The fit takes its rows to be independent, so how far `refits` disagree is added."""
    moves = np.array([[each[name] - value for name, value in found.constants.items()] for each in refits])
    covariance = found.covariance + moves.T @ moves * (len(refits) - 1) / len(refits)
    draws = np.linalg.cholesky(covariance) @ np.random.default_rng(0).normal(size=(len(covariance), _DRAWS))
    return {name: [float(f"{move:.2g}") for move in row] for name, row in zip(found.constants, draws, strict=True)}
