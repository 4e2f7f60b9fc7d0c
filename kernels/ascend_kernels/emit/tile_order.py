"""The orders in which the tiles of a grid are taken. Each is defined here alone; the timer learns it from the tasks.

Most orders walk *bands*. A band is a few tiles high on the *inner* axis, which moves fastest, and sweeps along the
other axis. The next band sweeps back. This is `swizzle_m:2` on 4 x 3 tiles:

     0  2  4
     1  3  5
    10  8  6
    11  9  7

`swat` has bands of 4 rows, and leftover rows join the last one. `row` and `column` are one band that spans a whole
axis. `diagonal` steps along both axes at once. Functions without branches take NumPy columns too.
"""

import numpy as np

from ascend_kernels.config import BLOCKS, COLUMN_RUNS, DIAGONAL, ROW, ROW_RUNS, SWAT, SWIZZLE_M, SWIZZLE_N
from ascend_kernels.field import order_kind, order_numbers
from hwmodel.support.compiled import Ints, ceil_div, compiled, inlined

SWAT_WINDOW = 4


@compiled
def deals_runs(order: Ints) -> Ints:
    """Tells whether each core takes one unbroken run of the order, and not every `cores`-th tile."""
    return (order_kind(order) == ROW_RUNS) | (order_kind(order) == COLUMN_RUNS)


@compiled
def deals_in_turn(order: Ints) -> Ints:
    """Tells whether tile t runs on core t mod cores, so that the last round is the order's last few tiles."""
    return (order_kind(order) != BLOCKS) & np.logical_not(deals_runs(order))


@compiled
def m_is_inner(order: Ints) -> Ints:
    kind = order_kind(order)
    return (kind != ROW) & (kind != ROW_RUNS) & (kind != SWIZZLE_N)


@compiled
def _band_height(order: Ints, inner: Ints) -> Ints:
    kind = order_kind(order)
    stated = (kind == SWAT) * SWAT_WINDOW + ((kind == SWIZZLE_M) | (kind == SWIZZLE_N)) * order_numbers(order)[0]
    return np.minimum(stated + (stated == 0) * inner, inner)


@compiled
def _band(order: Ints, inner: Ints, height: Ints, index: Ints) -> tuple[Ints, Ints]:
    """Gives the band that holds the `index`-th `height` tiles of the inner axis, and that band's own height."""
    takes_leftover = order_kind(order) == SWAT
    band = index - takes_leftover * (inner - index * height < height)
    left = inner - band * height
    return band, height + (left < (1 + takes_leftover) * height) * (left - height)


@inlined
def tile_at(order: int, rows: int, cols: int, number: int) -> tuple[int, int]:
    """Gives the row and column of the tile with this number, in a grid of `rows` x `cols` tiles."""
    if order_kind(order) == DIAGONAL:  # after a whole cycle of both axes, the diagonal moves over by one
        return number % rows, (number + number * np.gcd(rows, cols) // (rows * cols)) % cols
    inner, sweep = (rows, cols) if m_is_inner(order) else (cols, rows)
    usual_height = _band_height(order, inner)
    band, height = _band(order, inner, usual_height, number // (usual_height * sweep))
    along, across = divmod(number - band * usual_height * sweep, height)
    across += band * usual_height
    if band % 2:
        along = sweep - 1 - along
    return (across, along) if m_is_inner(order) else (along, across)


def tile_number(order: Ints, rows: Ints, cols: Ints, row: Ints, col: Ints) -> Ints:
    """The inverse of `tile_at` for the orders that walk bands."""
    inner, across = (np.where(m_is_inner(order), *pair) for pair in ((rows, cols), (row, col)))
    sweep, along = rows + cols - inner, row + col - across
    usual_height = _band_height(order, inner)
    band, height = _band(order, inner, usual_height, across // usual_height)
    along = np.where(band % 2, sweep - 1 - along, along)
    return band * usual_height * (sweep - 1) + along * height + across


@compiled
def l2_block_of(rows: int, cols: int, block_rows: int, block_cols: int, number: int) -> tuple[int, int, int, int, int]:
    """Finds the L2 block of a tile. Blocks go row by row, odd rows backwards, and the order starts anew in each.

    Gives the block's top row, left column, height and width, and the number of its first tile.
    """
    block_row, position = divmod(number, block_rows * cols)
    top = block_row * block_rows
    height = min(block_rows, rows - top)
    swept = position // height  # the columns that earlier tiles of this row of blocks would fill
    left = (cols - 1 - swept if block_row % 2 else swept) // block_cols * block_cols
    width = min(block_cols, cols - left)
    return top, left, height, width, top * cols + height * (cols - left - width if block_row % 2 else left)


@compiled
def place_in_runs(first: int, count: int, cores: int, number: int) -> int:
    """Gives the place in the order that a core takes in place of tile `number`, if cores take runs.

    Each core keeps as many of the `count` tiles from `first` on as it would get in turn. Runs follow core numbers.
    """
    length, longer = divmod(count, cores)
    core, first_core = number % cores, first % cores
    longer_before = min(max(core - first_core, 0), longer) + min(core, max(first_core + longer - cores, 0))
    return core * length + longer_before + (number - first) // cores


@compiled
def core_block(order: int, rows: int, cols: int, core: int) -> tuple[int, int, int, int]:
    """Gives a core's own block under `blocks:PxQ`: its top row, left column, height and width. It may be empty."""
    cores_down, cores_across = order_numbers(order)
    height, width = ceil_div(rows, cores_down), ceil_div(cols, cores_across)
    top, left = core % cores_down * height, core // cores_down * width
    return top, left, max(min(height, rows - top), 0), max(min(width, cols - left), 0)
