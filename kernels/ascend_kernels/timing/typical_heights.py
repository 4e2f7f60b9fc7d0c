"""A shortcut for groups, whose tiles have many heights: tiles of as many fractals are all played at their mean height.

They give the cube the same work, and their loads and stores grow in proportion to the rows, so the sum stays right.
"""

import numpy as np

from ascend_kernels.config import FIELDS, tile_m
from ascend_kernels.emit.groups import group_extent, tile_rows_of
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Record, ceil_div, compiled

_MOST_FRACTALS = ceil_div(FIELDS["base_m"].high, FRACTAL)  # type: ignore[attr-defined]
# Over all tile rows that are so many fractals high: their number, and the sum of their heights.
HEIGHTS = np.dtype([("count", np.int64, _MOST_FRACTALS + 1), ("total", np.int64, _MOST_FRACTALS + 1)])


@compiled
def count_heights(c: Record, groups: Record, heights: Record) -> None:
    for fractals in range(ceil_div(tile_m(c), FRACTAL) + 1):
        heights.count[fractals] = heights.total[fractals] = 0
    for group in range(groups.count):
        last = tile_rows_of(groups, group) - 1
        if last >= 0:
            for height, count in ((groups.height[group], last), (group_extent(groups, group, last)[1], 1)):
                heights.count[ceil_div(height, FRACTAL)] += count
                heights.total[ceil_div(height, FRACTAL)] += count * height


@compiled
def typical_height(heights: Record, height: int) -> int:
    """Gives the mean height, to the nearest row, of the tiles that are as many fractals high as this one."""
    count = heights.count[ceil_div(height, FRACTAL)]
    return (heights.total[ceil_div(height, FRACTAL)] + count // 2) // count
