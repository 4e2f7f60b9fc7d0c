"""How well predicted times match measured ones. Errors are fractions of the measured time."""

from bisect import bisect_left, insort
from typing import Any

import numpy as np

from autotune.accuracy.measurements import PIPES, MeasurementFile, Measurements

APART = 1.03  # closer measurements do not say which config is faster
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


def validate(file: MeasurementFile) -> dict[str, Any]:
    """For each chip family, the model's figures beside the roofline's."""
    families = {
        family: {
            "rows": len(own),
            "timed_rows": int(own.rows["timed"].sum()),
            "model": accuracy(own, own.predicted()),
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
