"""The default's config at each m of a range, which the table keeps so that a report can compare the two anywhere."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ascend_kernels.batch import NO_KERNEL
from ascend_kernels.kernel import Proposal
from autotune.sweeps.entries import Pin
from autotune.table.sources import MEASURED
from autotune.tuning.defaults import Defaults

DefaultData = dict[str, Any]


def default_intervals(defaults: Defaults, ends: np.ndarray, pins: Mapping[int, Pin]) -> list[DefaultData]:
    """Gives the intervals of m that have one default. `ends` are the ends of all cells, rising, and the pinned m.

    The tilers are slow, so they run inside a cell only if its two ends have different defaults.
    """
    labels = _labels(defaults, ends)
    uneven = np.flatnonzero(labels[1:] != labels[:-1])
    ms = np.unique(np.concatenate([ends, *(np.arange(ends[place], ends[place + 1]) for place in uneven)]))
    rows, labels = defaults.at(ms), _labels(defaults, ms)
    measured = {m: pin for m, pin in pins.items() if pin.source == MEASURED and pin.default_us}
    alone = np.isin(ms, list(measured))
    firsts = np.flatnonzero(np.append(True, (labels[1:] != labels[:-1]) | alone[1:] | alone[:-1]))

    def intervals() -> Iterator[DefaultData]:
        for row, low, high in zip(firsts.tolist(), ms[firsts].tolist(), [*(ms[firsts[1:]] - 1), ms[-1]], strict=True):
            default: Proposal | None = None
            if low in measured:  # on the device, another of the vendor's tilings may have been the fastest
                default, high = measured[low].default, low
            elif labels[row] != NO_KERNEL:
                default = rows.proposal(row)
            if default:
                config = default.config | defaults.extras
                yield {"m_min": low, "m_max": int(high), "kernel": default.kernel.name, "config": config}

    return joined_defaults(intervals())


def _labels(defaults: Defaults, ms: np.ndarray) -> np.ndarray:
    rows = defaults.at(ms)
    return np.where(np.isfinite(rows.time_us), rows.config_labels, NO_KERNEL)


def joined_defaults(intervals: Iterable[DefaultData]) -> list[DefaultData]:
    """Puts the intervals in order of m, and makes one of neighbours that have the same config."""
    joined: list[DefaultData] = []
    for each in sorted(intervals, key=lambda each: each["m_min"]):
        if joined and each == joined[-1] | {"m_min": joined[-1]["m_max"] + 1, "m_max": each["m_max"]}:
            joined[-1] = joined[-1] | {"m_max": each["m_max"]}
        else:
            joined.append(each)
    return joined
