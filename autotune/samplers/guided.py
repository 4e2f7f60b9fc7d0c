"""The default sampler under the model: proposes the leaders of the screening."""

import numpy as np

from ascend_kernels.labels import labels_of, rank_within
from autotune.samplers.base import ListSampler, Sampler
from autotune.samplers.screening import Screened

_PER_TILE = 3  # so that a leaderboard shows more than one tile's variants


def guided_sampler(screened: Screened, favourite: int) -> Sampler:
    """Proposes the fastest config and the row `favourite`, then each kernel's fastest, then a varied list by time."""
    batch, rows = screened.batch, np.arange(len(screened))
    must_come = (rows == 0) | (rows == favourite)
    leads_its_kernel = rank_within(batch.kernel_index) == 0
    repeats_a_time = rank_within(labels_of(batch.kernel_index, batch.time_us.astype(np.float32).view(np.int32))) > 0
    crowds_its_tile = rank_within(screened.tile_labels) >= _PER_TILE
    later = ~must_come & ~leads_its_kernel
    order = np.lexsort((crowds_its_tile & later, repeats_a_time & later, later, ~must_come))
    return ListSampler(screened.places["number"][order].tolist())
