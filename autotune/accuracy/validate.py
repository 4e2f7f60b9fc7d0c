"""How well predicted times match measured ones. Errors are fractions of the measured time."""

from bisect import bisect_left, insort
from typing import Any

import numpy as np
import pandas as pd

from autotune.accuracy.error_model import ErrorModel, errors_of
from autotune.accuracy.exposure import Exposure
from autotune.accuracy.measurements import PIPES, MeasurementFile, Measurements
from autotune.accuracy.uncertainty import gain_ranges_of, time_ranges_of

APART = 1.03  # closer measurements do not say which config is faster
FAR_APART = 1.10  # the order of such a pair should be beyond doubt
LOSS = 1.02  # a config that takes this much longer than its baseline has lost
_TIE = 1e-9
_WORST_ROWS = 5


def accuracy(measurements: Measurements, predicted: np.ndarray) -> dict[str, Any]:
    """The figures of one set of predicted TIMES. A figure is None where no row bears on it."""
    rows, measured = measurements.rows, measurements.measured
    real, ours = measured["time_us"], predicted["time_us"]
    timed = np.flatnonzero(rows["timed"])
    errors = ours / real - 1
    sizes = np.abs(errors[timed])
    groups = [each for each in rows.groupby("group").indices.values() if len(each) > 1]
    counts = [_pairs_in_order(real[each], ours[each]) for each in groups]
    in_order, pairs = sum(count[0] for count in counts), sum(count[1] for count in counts)
    efficiencies = np.array([_selection_efficiency(real[each], ours[each]) for each in groups])
    pipe_errors = {name: np.abs(predicted[name] / measured[name] - 1)[timed] for name in PIPES}
    return {
        "mean_error": _figure(np.mean, sizes),
        "mean_error_by_shape": _figure(np.mean, pd.Series(sizes).groupby(rows["shape"].to_numpy()[timed]).mean()),
        "median_error": _figure(np.median, sizes),
        "worst_error": _figure(np.max, sizes),
        "pairs": pairs,
        "pairs_in_order": in_order,
        "share_in_order": in_order / pairs if pairs else None,
        "groups": len(groups),
        "selection_mean": _figure(np.mean, efficiencies),
        "selection_worst": _figure(np.min, efficiencies),
        "pipe_error": {
            name.removesuffix("_us"): _figure(np.mean, each[~np.isnan(each)]) for name, each in pipe_errors.items()
        },
        "worst_rows": [
            {"id": rows["id"].iat[row], "kernel_us": real[row], "time_us": ours[row], "error": errors[row]}
            for row in timed[np.argsort(-sizes, kind="stable")[:_WORST_ROWS]]
        ],
    }


def range_figures(measurements: Measurements, exposure: Exposure, errors: ErrorModel) -> dict[str, Any]:
    """Says how well the ranges hold the rows, and how often a gain that we would call sure is none.

    Gains are over the row of a group that is marked as its default. In a group with none, they are over each other row.
    """
    rows, real = measurements.rows, measurements.measured["time_us"]
    _, low_us, high_us = time_ranges_of(exposure, errors)
    timed, (one, other) = rows["timed"].to_numpy(), measurements.pairs()
    row, baseline = np.concatenate([one, other]), np.concatenate([other, one])
    gains, ratio = gain_ranges_of(exposure[row], exposure[baseline], errors), real[row] / real[baseline]
    counts = (rows["default"] | ~rows.groupby("group")["default"].transform("any")).to_numpy()[baseline]
    sure, slower, far_ahead = counts & gains.sure(), counts & (ratio > 1), ratio * FAR_APART < 1
    return {
        "coverage": _figure(np.mean, ((low_us <= real) & (real <= high_us))[timed]),
        "median_width": _figure(np.median, (high_us / low_us)[timed]),  # high over low
        "gain_coverage": _figure(np.mean, ((gains.low <= 1 - ratio) & (1 - ratio <= gains.high))[gains.gain > 0]),
        "sure_gains": int(sure.sum()),
        "false_gains": int((sure & (ratio > LOSS)).sum()),
        "far_pairs": int(far_ahead.sum()),
        "far_pairs_sure": int((far_ahead & (gains.low > 0)).sum()),
        "slower_configs": int(slower.sum()),
        "slower_worth_measuring": int((slower & gains.worth_measuring()).sum()),
    }


def _own_range_figures(measurements: Measurements) -> dict[str, Any]:
    errors = errors_of(measurements.groups[0].problem.chip)
    return range_figures(measurements, measurements.exposure(errors), errors)


def validate(file: MeasurementFile) -> dict[str, Any]:
    """For each chip family, the model's figures beside the roofline's."""
    families = {
        family: {
            "rows": len(own),
            "timed_rows": int(own.rows["timed"].sum()),
            "model": accuracy(own, own.predicted()) | _own_range_figures(own),
            "roofline": accuracy(own, own.roofline()),
        }
        for family, own in file.usable.by_family().items()
    }
    return {"families": families, "skipped": file.skipped, "illegal": file.illegal}


def _figure(statistic: Any, values: np.ndarray) -> float | None:
    return float(statistic(values)) if len(values) else None


def _pairs_in_order(real: np.ndarray, ours: np.ndarray) -> tuple[int, int]:
    """Of the pairs measured apart: those predicted in the same order and not tied, and all."""
    order = np.argsort(real)
    real, ours = real[order], ours[order]
    faster: list[float] = []  # predictions of the rows that were measured clearly faster than the present one
    in_order = pairs = 0
    for time, count in zip(ours, np.searchsorted(real * APART, real), strict=True):
        while len(faster) < count:
            insort(faster, ours[len(faster)])
        in_order += bisect_left(faster, time * (1 - _TIE))
        pairs += len(faster)
    return in_order, pairs


def _selection_efficiency(real: np.ndarray, ours: np.ndarray) -> float:
    """Of tied picks, the worst counts."""
    return real.min() / real[ours <= ours.min() * (1 + _TIE)].max()
