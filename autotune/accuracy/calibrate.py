"""Calibration: fit a chip's constants, and keep the fit only if it predicts unseen rows better."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from autotune.accuracy.fit import cross_validated, documented_priors, fit, priors_around, row_errors
from autotune.accuracy.measurements import Measurements
from autotune.accuracy.validate import accuracy
from hwmodel.chips.chip import Chip
from hwmodel.support.errors import InputError

MIN_ROWS, MAX_ROWS = 3, 1000
_MIN_SHAPES = 3
_CONFIDENCE = 0.975  # that the fit is a gain, by a one-sided t-test


@dataclass(frozen=True)
class Calibration:
    chip: Chip
    rows: int
    held_out: str  # "shape", or "row" where there are too few shapes
    before: dict[str, Any]  # accuracy with the starting constants
    after: dict[str, Any]  # accuracy of the fit, cross-validated
    fitted: bool  # if not, the fit was no clear gain and `chip` has the starting constants
    start: dict[str, float]  # of the constants that are fitted
    undetermined: list[str]


def calibrate(measurements: Measurements, chip: Chip, *, from_priors: bool = False) -> Calibration:
    """Starts from the chip's own constants, or from their documented values. Uses a sample of a very long file."""
    if len(measurements) < MIN_ROWS:
        raise InputError(f"calibration needs at least {MIN_ROWS} usable rows, not {len(measurements)}")
    measurements = measurements.take(np.random.default_rng(0).permutation(len(measurements)) < MAX_ROWS)
    priors = documented_priors(chip.family) if from_priors else priors_around(chip.family, chip.timing)
    start = {name: prior.value for name, prior in priors.items()}
    by_shape = measurements.rows["shape"].nunique() >= _MIN_SHAPES
    units = measurements.rows["shape" if by_shape else "line"].to_numpy()

    before, after = measurements.predicted(start), cross_validated(measurements, priors, units)
    gains = pd.Series(row_errors(measurements, before) - row_errors(measurements, after)).groupby(units).mean()
    fitted = from_priors or bool(gains.mean() > stdtrit(len(gains) - 1, _CONFIDENCE) * gains.sem())
    found = fit(measurements, priors)
    chip = chip.with_constants(found.constants if fitted else start)
    return Calibration(
        chip=replace(chip, measured=tuple(sorted({*chip.measured, *measurements.traits()}))),
        rows=len(measurements),
        held_out="shape" if by_shape else "row",
        before=accuracy(measurements, before),
        after=accuracy(measurements, after),
        fitted=fitted,
        start=start,
        undetermined=found.undetermined,
    )
