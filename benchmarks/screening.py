"""How far the screening's fastest config is behind the fastest of the whole space."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ascend_kernels.batch import Batch
from autotune.tuning.search import Search, split_options
from benchmarks.cases import best_known
from benchmarks.inputs import SEED
from benchmarks.timing import Row, seeded_shapes

_MOST_FOR_BRUTE_FORCE, _AT_ONCE = 500_000, 50_000  # configs
_KINDS: list[dict[str, Any]] = [{}, {"dtype": "bf16"}, {"dtype": "bf16", "chip": "910b3"}, {"target": "any"}]
_SHAPES = 12  # of each kind


def _times(batch: Batch) -> np.ndarray:
    return batch.timed(jobs=-1).time_us


def _least_us(search: Search) -> float:
    """Times every config of a small space, and makes a long search of a large one."""
    space = search.space
    if space.legal > _MOST_FOR_BRUTE_FORCE:
        return best_known(space, _times, search.screened.places["number"])
    blocks = np.array_split(np.arange(space.legal), space.legal // _AT_ONCE + 1)
    return min(float(_times(space.batch(numbers)).min()) for numbers in blocks)


def run() -> Iterator[Row]:
    for index, options in enumerate(_KINDS):
        losses, whole = [], 0
        for shape in seeded_shapes(SEED + index, _SHAPES, 4096, 16384):
            search = Search(*split_options(shape | options))
            losses.append(search.screened.batch.time_us.min() / _least_us(search) - 1)
            whole += search.space.legal <= _MOST_FOR_BRUTE_FORCE
        work = f"{' '.join(options.values()) or 'mxfp8'}: {_SHAPES} shapes, {whole} by brute force"
        yield work, f"{np.mean(losses):.2%} behind, worst {max(losses):.2%}", "1%"
