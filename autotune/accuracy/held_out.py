"""Cross-validation: each row predicted, and its range worked out, by a calibration that has not seen it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from autotune.accuracy.error_model import ErrorModel, Table, joined
from autotune.accuracy.exposure import Exposure
from autotune.accuracy.fit import Prior, fit, row_errors
from autotune.accuracy.likeness import landmarks_among
from autotune.accuracy.marks import with_twins
from autotune.accuracy.measurements import TIMES, Measurements

FOLDS = 5
# Measurements clear a mark if they have it on this many shapes, and the model is this close on most of those.
_CLEARING_SHAPES, CLEARING_ERROR, _CLEARING_SHARE = 3, 0.15, 2 / 3


@dataclass(frozen=True)
class HeldOut:
    times: np.ndarray  # TIMES
    exposure: Exposure
    constants: list[dict[str, float]]  # of each fold


def folds_of(units: np.ndarray, seed: int = 0) -> np.ndarray:
    """Deals units, such as shapes, to the folds at random. Gives each row's fold."""
    codes, distinct = pd.factorize(units)
    return (np.random.default_rng(seed).permutation(len(distinct)) % FOLDS)[codes]


def hold_out(
    measurements: Measurements,
    priors: Mapping[str, Prior],
    folds: np.ndarray,
    known: ErrorModel,
    start: Mapping[str, float] | None = None,
) -> HeldOut:
    """Fits the constants in `priors`, if any, without each fold in turn. `known` is what earlier rows had shown."""
    times, places, exposures, fits = np.empty(len(measurements), TIMES), [], [], []
    for fold in pd.unique(folds):
        seen, unseen = measurements.take(folds != fold), measurements.take(folds == fold)
        constants = fit(seen, priors, start).constants if priors else {}
        landmarks, cleared = covered_by(seen, seen.predicted(constants), seen.exposure(known, constants))
        times[folds == fold] = unseen.predicted(constants)
        exposures.append(unseen.exposure(extended(known, landmarks, cleared), constants))
        places.append(np.flatnonzero(folds == fold))
        fits.append(constants)
    return HeldOut(times, Exposure.joined(exposures)[np.argsort(np.concatenate(places))], fits)


def covered_by(measurements: Measurements, predicted: np.ndarray, exposure: Exposure) -> tuple[Table, set[str]]:
    """Gives the landmarks that these rows set, and the marks that they clear. A missed row backs nothing."""
    rows = measurements.rows
    tells = (rows["timed"] | rows["group"].duplicated(keep=False)).to_numpy()
    close = row_errors(measurements, predicted) <= CLEARING_ERROR
    by_mark = pd.DataFrame({"shape": rows["shape"], "close": close, "mark": measurements.marks()})[tells].explode(
        "mark"
    )
    shapes = by_mark.groupby(["mark", "shape"])["close"].mean().groupby("mark").agg(["size", "mean"])
    cleared = shapes.index[(shapes["size"] >= _CLEARING_SHAPES) & (shapes["mean"] >= _CLEARING_SHARE)]
    return landmarks_among(exposure.coordinates[tells & close]), with_twins(set(cleared))


def extended(errors: ErrorModel, landmarks: Table, cleared: set[str]) -> ErrorModel:
    return replace(errors, landmarks=joined(errors.landmarks, landmarks), measured=errors.measured | cleared)
