"""Works out the hazards of a table's entries from their kernels, so that a table that stores none has them too."""

from collections.abc import Sequence

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import Config, to_records
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import Problem

# A hazard depends on m through the size of the last tile, which repeats, so a longer interval shows nothing new.
_MOST_SIZES = 4096


def hazards_between(
    problem: Problem, kernel: Kernel, configs: Sequence[Config], ends: Sequence[tuple[int, int]]
) -> list[list[str]]:
    """For each config, describes every hazard that it meets between its two ends, at the first m that does."""
    found: list[list[str]] = [[] for _ in configs]
    if not kernel.hazards:
        return found
    sizes = [np.arange(low, min(high + 1, low + _MOST_SIZES)) for low, high in ends]
    owners = np.repeat(np.arange(len(configs)), [len(each) for each in sizes])
    problem = problem.with_sizes(m=np.concatenate(sizes))
    columns = Columns.of(problem, to_records(*configs)[owners])
    for hazard in kernel.hazards:
        rows = np.flatnonzero(np.broadcast_to(~hazard.passes(problem, columns), owners.shape))
        affected, firsts = np.unique(owners[rows], return_index=True)
        chosen = np.isin(np.arange(len(owners)), rows[firsts])
        for owner, message in zip(affected, hazard.describe(problem, columns, chosen), strict=True):
            found[owner].append(message)
    return found
