"""Works out the hazards of a table's entries from their kernels, so that a table that stores none has them too."""

from collections.abc import Sequence

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import Config, to_records
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import Problem
from ascend_kernels.rule import failing

# A hazard depends on m through the size of the last tile, which repeats, so a longer interval shows nothing new.
_MOST_SIZES = 4096


def hazards_between(
    problem: Problem, kernel: Kernel, configs: Sequence[Config], ends: Sequence[tuple[int, int]]
) -> list[dict[str, str]]:
    """For each config, describes by name each hazard that it meets between its ends, at the first m that does."""
    found: list[dict[str, str]] = [{} for _ in configs]
    if not kernel.hazards:
        return found
    sizes = [np.arange(low, min(high + 1, low + _MOST_SIZES)) for low, high in ends]
    owners = np.repeat(np.arange(len(configs)), [len(each) for each in sizes])
    problem = problem.with_sizes(m=(ms := np.concatenate(sizes)))
    records = to_records(*configs).take(owners)
    for index, passes in failing(kernel.hazards, problem, records):
        hazard, rows = kernel.hazards[index], np.flatnonzero(~np.broadcast_to(passes, owners.shape))
        affected, firsts = np.unique(owners[rows], return_index=True)
        first = problem.with_sizes(m=ms[rows[firsts]])
        messages = hazard.describe(first, Columns.of(first, records[rows[firsts]]), np.ones(len(firsts), bool))
        for owner, message in zip(affected, messages, strict=True):
            found[owner][hazard.name] = message
    return found
