"""Calibration: fits a chip's constants, keeps the fit only if it predicts unseen rows better, and finds its errors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from autotune.accuracy.error_model import errors_of, joined
from autotune.accuracy.fit import documented_priors, fit, priors_around, row_errors
from autotune.accuracy.fit_errors import fit_own_errors, posterior_draws
from autotune.accuracy.held_out import CLEARING_ERROR, covered_by, folds_of, hold_out
from autotune.accuracy.likeness import landmark_array, landmarks_among
from autotune.accuracy.measurements import Measurements
from autotune.accuracy.validate import accuracy, range_figures
from hwmodel.chips.chip import Chip
from hwmodel.support.errors import InputError

MIN_ROWS, MAX_ROWS = 3, 1000
_MIN_SHAPES = 3
_CONFIDENCE = 0.975  # that the fit is a gain, by a one-sided t-test
_RANKING_NOISE = 0.005  # in the share of pairs in order, and in the mean selection

# Why a fit is not taken.
FAILED = f"even with it, the model misses most held-out rows by over {CLEARING_ERROR:.0%}"
RANKS_WORSE = "it ranks the configs of held-out rows worse"
NO_CLEAR_GAIN = "it does not predict held-out rows clearly better"


@dataclass(frozen=True)
class Calibration:
    chip: Chip
    rows: int
    held_out: str  # "shape", or "row" where there are too few shapes
    before: dict[str, Any]  # accuracy with the starting constants and ranges
    after: dict[str, Any]  # accuracy of the fit, cross-validated
    ranges: dict[str, Any]  # how the ranges that `chip` now has hold the rows
    fitted: bool  # if not, `chip` keeps its constants
    refusal: str  # why not, or ""
    start: dict[str, float]  # of the constants that are fitted
    undetermined: list[str]
    still_uncalibrated: list[str]  # marks that the rows have, but are too few or too far off to clear


def calibrate(measurements: Measurements, chip: Chip, *, from_priors: bool = False) -> Calibration:
    """Starts from the chip's own constants, or from their documented values. Uses a sample of a very long file."""
    if len(measurements) < MIN_ROWS:
        raise InputError(f"calibration needs at least {MIN_ROWS} usable rows, not {len(measurements)}")
    measurements = measurements.take(np.random.default_rng(0).permutation(len(measurements)) < MAX_ROWS)
    priors = documented_priors(chip.family) if from_priors else priors_around(chip.family, chip.timing)
    start = {name: prior.value for name, prior in priors.items()}
    by_shape = measurements.rows["shape"].nunique() >= _MIN_SHAPES
    units = measurements.rows["shape" if by_shape else "line"].to_numpy()

    known, found = errors_of(chip), fit(measurements, priors)
    before = measurements.predicted(start)
    held = hold_out(measurements, priors, folds_of(units), known, found.constants)
    figures = [accuracy(measurements, times) for times in (before, held.times)]
    refusal = _refusal(measurements, before, held.times, None if from_priors else units)
    if refusal:
        held, draws = hold_out(measurements, {}, folds_of(units), known), (chip.errors or {}).get("draws", {})
    else:
        chip, draws = chip.with_constants(found.constants), posterior_draws(found, held.constants)

    errors = fit_own_errors(measurements, held.exposure, known)
    landmarks, cleared = covered_by(measurements, held.times, held.exposure)
    earlier = (chip.errors or {}).get("landmarks", {})
    own = replace(errors, landmarks=landmarks_among(landmark_array(joined(landmarks, earlier))), draws=draws)
    marks = {mark for row in measurements.marks() for mark in row}
    ranges = range_figures(measurements, held.exposure, errors)
    return Calibration(
        chip=replace(chip, measured=tuple(sorted({*chip.measured, *cleared})), errors=own.to_data()),
        rows=len(measurements),
        held_out="shape" if by_shape else "row",
        before=figures[0] | range_figures(measurements, measurements.exposure(known, start), known),
        after=figures[1] | ({} if refusal else ranges),
        ranges=ranges,
        fitted=not refusal,
        refusal=refusal,
        start=start,
        undetermined=found.undetermined,
        still_uncalibrated=sorted(marks - cleared - known.measured),
    )


def _refusal(measurements: Measurements, before: np.ndarray, after: np.ndarray, units: np.ndarray | None) -> str:
    """Says why the fit's held-out TIMES are not good enough. With `units`, it must be clearly better across them."""
    errors = row_errors(measurements, after)
    if np.median(errors) > CLEARING_ERROR:
        return FAILED
    old, new = accuracy(measurements, before), accuracy(measurements, after)
    if any(old[name] and new[name] < old[name] - _RANKING_NOISE for name in ("share_in_order", "selection_mean")):
        return RANKS_WORSE
    if units is None:
        return ""
    gains = pd.Series(row_errors(measurements, before) - errors).groupby(units).mean()
    return "" if gains.mean() > stdtrit(len(gains) - 1, _CONFIDENCE) * gains.sem() else NO_CLEAR_GAIN
