"""Who works on what under core_split_k and panel_split_k, and where their sums lie in the workspace.

Both cut K into *slices* of one L1 chunk, and a tile into *strips* that are one L1 tile of the held operand wide.
A task is one slice of one strip: the held operand stays in L1, the other streams past it, and each MMAD tile's sums
are added into the workspace.

    core_split_k    Tiles go to the cores in runs, M fastest. A core takes each strip through all the slices.
    panel_split_k   Slices go to the cores in runs. All cores work on the same tile, the *panel*, each on its own copy.
"""

import numpy as np

from ascend_kernels.config import CORE_SPLIT_K, HOLDS_A, PANEL_SPLIT_K, l1_m, l1_n, tile_m, tile_n
from ascend_kernels.emit.tile_grid import even_run
from hwmodel.instructions import STAGES
from hwmodel.support.compiled import Record, ceil_div, compiled, fields

SLICING = np.dtype(
    [
        *fields(np.int64, "tiles_m tiles_n tiles"),  # the last counts the whole batch
        ("strips", np.int64),  # of a whole tile
        ("slices", np.int64),  # of all K
        ("own_tiles", np.int64),  # the most that a core works on
        ("own_slices", np.int64),  # the most that a core takes of a strip
    ]
)


@compiled
def plan_slicing(shape: Record, c: Record, slicing: Record) -> None:
    slicing.tiles_m, slicing.tiles_n = ceil_div(shape.m, tile_m(c)), ceil_div(shape.n, tile_n(c))
    slicing.tiles = shape.batch * slicing.tiles_m * slicing.tiles_n
    if c.held == HOLDS_A:
        slicing.strips = ceil_div(min(tile_m(c), shape.m), l1_m(c))
    else:
        slicing.strips = ceil_div(min(tile_n(c), shape.n), l1_n(c))
    slicing.slices = ceil_div(shape.k, c.k_l1_a)
    slicing.own_tiles = ceil_div(slicing.tiles, c.cores) if c.algorithm == CORE_SPLIT_K else slicing.tiles
    slicing.own_slices = ceil_div(slicing.slices, sum_copies(c))


@compiled
def sum_copies(c: Record) -> int:
    """Counts the copies of a tile's sums in the workspace."""
    return c.cores if c.algorithm == PANEL_SPLIT_K else 1


@compiled
def find_slice(shape: Record, c: Record, slicing: Record, task: Record) -> bool:
    """Fills in the task of `task.core` at `task.step`. False if the core has nothing to do there."""
    turn, own_slice = divmod(task.step, slicing.own_slices)
    own_tile, strip = divmod(turn, slicing.strips)
    if c.algorithm == CORE_SPLIT_K:
        copy, tiles, slices = 0, even_run(slicing.tiles, c.cores, task.core), (0, slicing.slices)
    else:
        copy, tiles, slices = task.core, (0, slicing.tiles), even_run(slicing.slices, c.cores, task.core)
    if tiles[0] + own_tile >= tiles[1] or slices[0] + own_slice >= slices[1]:
        return False
    take_sliced_tile(shape, c, slicing, tiles[0] + own_tile, task)
    task.partial += copy
    task.k_start, task.accumulates = (slices[0] + own_slice) * c.k_l1_a, own_slice > 0
    task.k_end = min(task.k_start + c.k_l1_a, shape.k)
    if c.held == HOLDS_A:
        task.row, task.rows = task.row + strip * l1_m(c), min(l1_m(c), task.rows - strip * l1_m(c))
    else:
        task.col, task.cols = task.col + strip * l1_n(c), min(l1_n(c), task.cols - strip * l1_n(c))
    return task.rows > 0 and task.cols > 0


@compiled
def take_sliced_tile(shape: Record, c: Record, slicing: Record, tile: int, task: Record) -> None:
    """Moves `task` to a whole tile, and to the first place of its sums. Two panels take turns in the workspace."""
    task.batch, position = divmod(tile, slicing.tiles_m * slicing.tiles_n)
    task.row, task.col = position % slicing.tiles_m * tile_m(c), position // slicing.tiles_m * tile_n(c)
    task.rows, task.cols = min(tile_m(c), shape.m - task.row), min(tile_n(c), shape.n - task.col)
    task.partial = (tile % STAGES if c.algorithm == PANEL_SPLIT_K else tile) * _places_per_tile(shape, c)


@compiled
def sum_place(shape: Record, c: Record, task: Record, row: int, col: int) -> int:
    """Gives the place in the workspace of the MMAD tile at this row and column. Its copies lie side by side."""
    across = ceil_div(min(tile_n(c), shape.n), c.base_n)
    return task.partial + (row % tile_m(c) // c.base_m * across + col % tile_n(c) // c.base_n) * sum_copies(c)


@compiled
def sum_places(shape: Record, c: Record, slicing: Record) -> int:
    """Counts the places in the workspace, each of which holds one MMAD tile."""
    tiles = min(slicing.tiles, STAGES) if c.algorithm == PANEL_SPLIT_K else slicing.tiles
    return tiles * _places_per_tile(shape, c)


@compiled
def _places_per_tile(shape: Record, c: Record) -> int:
    return ceil_div(min(tile_m(c), shape.m), c.base_m) * ceil_div(min(tile_n(c), shape.n), c.base_n) * sum_copies(c)
