"""Fits timing constants to measurements: a robust loss on log ratios, within bounds, pulled towards a prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import yaml
from scipy.optimize import least_squares

from autotune.accuracy.measurements import DATA, PIPES, Measurements
from autotune.accuracy.validate import APART
from hwmodel.support.errors import InputError

_NOISE = 0.03  # larger errors count in proportion, not by their square
_PIPE_WEIGHT = 0.3
_SLICES_WEIGHT = 0.25  # MatMulV3's split-K kernels scatter four times as much, and must not bend the other constants
_ORDER_WEIGHT = 3.0  # a pair in the wrong order misleads a search, where an error that both share does not
_STEP = 0.03  # in spreads; large enough to look past the kinks where another pipe takes over
_DETERMINED = 0.7  # the most of a constant's spread that may be left after the fit


@dataclass(frozen=True)
class Prior:
    value: float
    spread: float
    bounds: tuple[float, float]
    basis: str


@dataclass(frozen=True)
class Fit:
    constants: dict[str, float]
    undetermined: list[str]
    covariance: np.ndarray  # of the constants' posterior, in their order


@cache
def documented_priors(family: str) -> dict[str, Prior]:
    families = yaml.safe_load((DATA / "priors.yaml").read_bytes())
    if family not in families:
        raise InputError(f"the {family} family has no priors in {DATA / 'priors.yaml'}")
    return {name: Prior(**entry) for name, entry in families[family].items()}


def priors_around(family: str, constants: Mapping[str, float]) -> dict[str, Prior]:
    """For a chip that was fitted before. Its values hold what earlier rows said, so they pull twice as hard."""
    return {
        name: replace(
            prior,
            value=constants[name],
            spread=prior.spread / 2,
            bounds=(min(prior.bounds[0], constants[name]), max(prior.bounds[1], constants[name])),
        )
        for name, prior in documented_priors(family).items()
    }


class _Errors:
    """Everything that a fit should bring to zero, in units of the noise."""

    def __init__(self, measurements: Measurements):
        self.measured, self.timed = measurements.measured, measurements.rows["timed"].to_numpy()
        self.bound = measurements.rows["bound"].to_numpy()
        self.group = pd.factorize(measurements.rows["group"])[0]
        self.size = np.bincount(self.group)[self.group]
        trust = np.where(measurements.rows["adds_slices"], _SLICES_WEIGHT, 1.0)
        self.weight = np.sqrt(trust * measurements.weights())  # residuals are squared
        real, (first, second) = self.measured["time_us"], measurements.pairs()
        self.faster, self.slower = np.where(real[first] < real[second], (first, second), (second, first))
        self.apart = real[self.slower] > APART * real[self.faster]
        self.pair_weight = np.sqrt(_ORDER_WEIGHT * trust[first] * trust[second] * measurements.pair_weights(first))

    def of_rows(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log ratios, and the same less their group's mean."""
        errors = np.log(predicted["time_us"] / self.measured["time_us"])
        return errors, errors - np.bincount(self.group, errors)[self.group] / self.size

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        errors, within_group = self.of_rows(predicted)
        lead = np.log(predicted["time_us"][self.slower] / predicted["time_us"][self.faster])
        parts = [
            (errors[self.timed], self.weight[self.timed]),
            (np.maximum(0.0, errors[self.bound]), self.weight[self.bound]),
            (within_group[self.size > 1], self.weight[self.size > 1]),
            (np.maximum(0.0, np.log(APART) - lead[self.apart]), self.pair_weight[self.apart]),
        ]
        for name in PIPES:
            known = self.timed & ~np.isnan(self.measured[name])
            ratios = predicted[name][known] / self.measured[name][known]
            parts.append((_PIPE_WEIGHT * np.log(ratios), self.weight[known]))
        scaled, weights = (np.concatenate(each) for each in zip(*parts, strict=True))
        scaled = scaled / _NOISE
        return weights * np.sign(scaled) * np.sqrt(2 * (np.hypot(1, scaled) - 1))


def row_errors(measurements: Measurements, predicted: np.ndarray) -> np.ndarray:
    """The size of each row's log error. That of a `rank` row is taken within its group."""
    errors = _Errors(measurements)
    return np.abs(np.where(errors.timed, *errors.of_rows(predicted)))


def fit(measurements: Measurements, priors: Mapping[str, Prior], start: Mapping[str, float] | None = None) -> Fit:
    """Finds the likeliest constants. A `start` near them only saves time."""
    centre, spread, low, high = np.array([(p.value, p.spread, *p.bounds) for p in priors.values()], float).T
    errors = _Errors(measurements)

    def residuals(moves: np.ndarray) -> np.ndarray:  # each constant's move from its prior, in spreads
        constants = dict(zip(priors, centre + spread * moves, strict=True))
        return np.concatenate([errors(measurements.predicted(constants)), moves])

    def slopes(moves: np.ndarray) -> np.ndarray:
        here = residuals(moves)
        return np.transpose([(residuals(moves + _STEP * unit) - here) / _STEP for unit in np.eye(len(moves))])

    bounds = (low - centre) / spread, (high - centre) / spread
    # dogbox leaves a constant that no row bears on exactly where it was.
    first = np.clip((np.array([start[name] for name in priors]) - centre) / spread, *bounds) if start else 0 * centre
    found = least_squares(residuals, first, slopes, bounds, "dogbox", ftol=1e-3, max_nfev=25)
    covariance = np.linalg.inv(found.jac.T @ found.jac)
    spread_left = np.sqrt(np.diag(covariance))
    values = np.clip([float(f"{value:.3g}") for value in centre + spread * found.x], low, high)
    values = np.where(np.abs(found.x) < 1e-6, centre, values)
    return Fit(
        constants=dict(zip(priors, values.tolist(), strict=True)),
        undetermined=[name for name, left in zip(priors, spread_left, strict=True) if left > _DETERMINED],
        covariance=covariance * np.outer(spread, spread),
    )
