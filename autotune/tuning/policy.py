"""Which configs may be recommended, and the gain over the default that each must show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import NZ, to_records
from ascend_kernels.kernel import Kernel, Proposal
from ascend_kernels.problem import Problem
from autotune.accuracy import uncertainty


@dataclass(frozen=True)
class Policy:
    problem: Problem
    reference: Proposal | None  # the default or, if the settings allow none, the vendor's tiling all the same
    min_gain: float
    allow_nz: bool
    measured: bool = False

    @cached_property
    def _tolerated(self) -> set[str]:
        if self.reference is None:
            return set()
        columns = Columns.of(self.problem, to_records(self.reference.config))
        return {each.name for each in self.reference.kernel.hazards if not each.passes(self.problem, columns).all()}

    def admits(self, kernel: Kernel, configs: np.ndarray) -> np.ndarray:
        """For each CONFIG record: its layout is allowed, and it has no hazard that the default lacks."""
        columns = Columns.of(self.problem, configs)
        admitted = self.allow_nz | (columns.layout != NZ)
        for hazard in kernel.hazards:
            if hazard.name not in self._tolerated:
                admitted &= hazard.passes(self.problem, columns)
            elif self.reference and hazard.severity:
                own = hazard.severity(Columns.of(self.problem, to_records(self.reference.config)))
                admitted &= hazard.passes(self.problem, columns) | (hazard.severity(columns) <= own)
        return admitted

    def handicapped(self, kernel: Kernel, configs: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The default's time at which each config would just clear its margin; infinite if it is not admitted."""
        with np.errstate(divide="ignore"):
            return np.where(self.admits(kernel, configs), times / (1 - self.margins(configs)).clip(0), np.inf)

    def margins(self, configs: np.ndarray) -> np.ndarray:
        """`min_gain`, or more where the model is in doubt. A `min_gain` below the usual shrinks the wider ones too."""
        if self.measured or self.reference is None:
            return np.full(len(configs), self.min_gain)
        believed = uncertainty.margins(self.problem, self.reference.config, configs)
        return np.maximum(self.min_gain, believed * min(1.0, self.min_gain / uncertainty.MIN_GAIN))
