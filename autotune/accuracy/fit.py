"""Fits timing constants to measurements: a robust loss on log ratios, within bounds, pulled towards a prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import yaml
from scipy.optimize import least_squares

from autotune.accuracy.measurements import DATA, PIPES, TIMES, Measurements
from autotune.accuracy.validate import APART
from hwmodel.support.errors import InputError

FOLDS = 5
_NOISE = 0.03  # larger errors count in proportion, not by their square
_PIPE_WEIGHT = 0.3
_PARTNERS = 12  # the slower rows of its group with which a row's order is compared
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
        self.group = pd.factorize(measurements.rows["group"])[0]
        self.size = np.bincount(self.group)[self.group]
        shape = measurements.rows["shape"].to_numpy()
        self.weight = np.bincount(shape)[shape] ** -0.25  # rows of one shape share much of their error
        real = self.measured["time_us"]
        order = np.lexsort((real, self.group))
        first = np.concatenate([order[:-gap] for gap in range(1, _PARTNERS)])
        second = np.concatenate([order[gap:] for gap in range(1, _PARTNERS)])
        apart = (self.group[first] == self.group[second]) & (real[second] > APART * real[first])
        self.faster, self.slower = first[apart], second[apart]

    def of_rows(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log ratios, and the same less their group's mean."""
        errors = np.log(predicted["time_us"] / self.measured["time_us"])
        return errors, errors - np.bincount(self.group, errors)[self.group] / self.size

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        errors, within_group = self.of_rows(predicted)
        lead = np.log(predicted["time_us"][self.slower] / predicted["time_us"][self.faster])
        parts = [
            (errors[self.timed], self.weight[self.timed]),
            (within_group[self.size > 1], self.weight[self.size > 1]),
            (np.maximum(0.0, np.log(APART) - lead), self.weight[self.faster]),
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


def fit(measurements: Measurements, priors: Mapping[str, Prior]) -> Fit:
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
    found = least_squares(residuals, np.zeros(len(priors)), slopes, bounds, "dogbox", ftol=1e-3, max_nfev=25)
    spread_left = np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac)))
    values = np.clip([float(f"{value:.3g}") for value in centre + spread * found.x], low, high)
    values = np.where(np.abs(found.x) < 1e-6, centre, values)
    return Fit(
        constants=dict(zip(priors, values.tolist(), strict=True)),
        undetermined=[name for name, left in zip(priors, spread_left, strict=True) if left > _DETERMINED],
    )


def cross_validated(
    measurements: Measurements, priors: Mapping[str, Prior], units: np.ndarray, seed: int = 0
) -> np.ndarray:
    """Each row's TIMES under constants fitted without any row of its unit. There must be two units or more."""
    codes, distinct = pd.factorize(units)
    folds = (np.random.default_rng(seed).permutation(len(distinct)) % FOLDS)[codes]
    times = np.empty(len(measurements), TIMES)
    for fold in np.unique(folds):
        constants = fit(measurements.take(folds != fold), priors).constants
        times[folds == fold] = measurements.take(folds == fold).predicted(constants)
    return times
