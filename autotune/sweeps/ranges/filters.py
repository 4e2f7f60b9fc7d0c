"""Filters that keep out of a range the builds that max_kernels dropped, and what failed on a device."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import Config, encode


def is_built(builds: Sequence[Config], batch: Batch) -> np.ndarray:
    """Marks the rows that agree with one of the builds."""
    found = np.zeros(len(batch), bool)
    for build in builds:
        agrees = np.array([kernel.name == build["kernel"] for kernel in batch.kernels])[batch.kernel_index]
        for name, code in encode(build).items():
            agrees &= batch.configs[name] == code
        found |= agrees
    return found


@dataclass
class DeviceRecord:
    """How configs fared on a device, at the few m that were measured."""

    _failed: set[int] = field(default_factory=set)  # config labels
    _worked: dict[int, dict[int, bool]] = field(default_factory=dict)  # for each kernel and m: whether any config ran

    def add(self, trials: Batch) -> None:
        """Takes note of trials. One that failed has no time."""
        failed = np.isnan(trials.time_us)
        self._failed |= set(trials.config_labels[failed].tolist())
        for kernel, m, has_failed in zip(trials.kernel_index.tolist(), trials.m.tolist(), failed, strict=True):
            at_m = self._worked.setdefault(kernel, {})
            at_m[m] = at_m.get(m, False) or not has_failed

    def allows(self, batch: Batch) -> np.ndarray:
        """Bars each config that failed at any m, and each kernel that never ran at the nearest measured m on a side."""
        allowed = ~np.isin(batch.config_labels, list(self._failed))
        for kernel, at_m in self._worked.items():
            ms, rows = np.array(sorted(at_m)), np.flatnonzero(batch.kernel_index == kernel)
            worked = np.array([at_m[m] for m in ms])
            below, above = np.searchsorted(ms, batch.m[rows], "right") - 1, np.searchsorted(ms, batch.m[rows])
            allowed[rows] &= worked[below.clip(0)] & worked[above.clip(max=len(ms) - 1)]
        return allowed
