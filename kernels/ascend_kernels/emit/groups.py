"""How the rows of a grouped matmul are cut into tiles. No tile spans two groups, and an empty group has none.

With groups of 300, 0 and 40 rows, `base_m` 256 and `heights` even_16, the tile rows are 160, 140 and 40 high:

    first_row       0  300  300  340
    first_tile_row  0    2    2    3
    height        160    0   48
"""

import numpy as np

from ascend_kernels.config import BASE_HEIGHTS, EVEN_HEIGHTS, tile_m
from ascend_kernels.problem_groups import MAX_GROUPS
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Record, ceil_div, compiled, inlined, round_up

GROUPS = np.dtype(
    [
        ("count", np.int64),
        # For each group, and for one more behind the last:
        ("first_row", np.int64, MAX_GROUPS + 1),
        ("first_tile_row", np.int64, MAX_GROUPS + 1),
        ("height", np.int64, MAX_GROUPS),  # rows of each of the group's tiles but the last
    ]
)


@compiled
def plan_groups(c: Record, group_rows: np.ndarray, groups: Record) -> None:
    groups.count = len(group_rows)
    groups.first_row[0] = groups.first_tile_row[0] = 0
    for group in range(groups.count):
        rows = group_rows[group]
        tile_rows = ceil_div(rows, tile_m(c))
        groups.first_row[group + 1] = groups.first_row[group] + rows
        groups.first_tile_row[group + 1] = groups.first_tile_row[group] + tile_rows
        if c.heights == BASE_HEIGHTS:
            groups.height[group] = tile_m(c)
        else:
            even = ceil_div(rows, max(tile_rows, 1))
            groups.height[group] = even if c.heights == EVEN_HEIGHTS else min(round_up(even, FRACTAL), tile_m(c))


@compiled
def tile_rows_of(groups: Record, group: int) -> int:
    return groups.first_tile_row[group + 1] - groups.first_tile_row[group]


@inlined
def group_holding(groups: Record, tile_row: int) -> int:
    """Finds, by bisection, the group that has this one of all the groups' tile rows."""
    low, high = 0, groups.count - 1
    while low < high:
        middle = (low + high) >> 1
        if groups.first_tile_row[middle + 1] > tile_row:
            high = middle
        else:
            low = middle + 1
    return low


@inlined
def group_extent(groups: Record, group: int, index: int) -> tuple[int, int]:
    """Gives the first row in A, and the height, of a group's `index`-th tile row."""
    start = groups.first_row[group] + index * groups.height[group]
    return start, min(groups.height[group], groups.first_row[group + 1] - start)
