"""The reduction: once the cores that share some tiles have passed a barrier, vector cores add up their partial sums.

split_k and stream_k have one barrier, and panel_split_k has one for each panel. The work behind a barrier goes to the
cores in turn, in *pieces*: whole tiles of the workspace or, if the kernel shares tiles among cores, some rows of one.
"""

from ascend_kernels.config import PANEL_SPLIT_K
from ascend_kernels.emit.memory_map import SUM_BYTES, workspace_tile_bytes
from ascend_kernels.emit.schedule import find_reduction, sliced_tiles
from ascend_kernels.emit.slice_order import sum_place, take_sliced_tile
from hwmodel.instructions import ALL_PARTS, NO_SLOT, REDUCE, C
from hwmodel.support.compiled import Record, ceil_div, compiled


@compiled
def barrier_count(c: Record, schedule: Record) -> int:
    return schedule.slicing.tiles if c.algorithm == PANEL_SPLIT_K else min(1, sliced_tiles(c, schedule))


@compiled
def reduction_pieces(shape: Record, c: Record, schedule: Record, barrier: int, task: Record) -> int:
    """Counts the pieces behind a barrier. Uses `task` as scratch."""
    tiles = _summed_tiles(shape, c, schedule, barrier, task)
    return tiles * _cuts(c, tiles)


@compiled
def emit_reduction(
    shape: Record, c: Record, schedule: Record, barrier: int, piece: int, task: Record, reduce: Record
) -> bool:
    """Fills in the instruction for one piece. False if the piece is empty. Uses `task` as scratch."""
    cuts = _cuts(c, _summed_tiles(shape, c, schedule, barrier, task))
    tile, cut = divmod(piece, cuts)
    if c.algorithm == PANEL_SPLIT_K:
        down, across = divmod(tile, ceil_div(task.cols, c.base_n))
        task.row, task.rows = task.row + down * c.base_m, min(c.base_m, task.rows - down * c.base_m)
        task.col, task.cols = task.col + across * c.base_n, min(c.base_n, task.cols - across * c.base_n)
        place, reduce.length = sum_place(shape, c, task, task.row, task.col), c.cores
    else:
        reduce.length = find_reduction(shape, c, schedule, tile, task)
        place = task.partial
    height = ceil_div(task.rows, cuts)
    reduce.op, reduce.operand, reduce.flags = REDUCE, C, c.light_reduction * ALL_PARTS
    reduce.reads = reduce.reads_scales = reduce.writes = NO_SLOT
    reduce.batch, reduce.row, reduce.col = task.batch, task.row + cut * height, task.col
    reduce.rows, reduce.cols = min(height, task.rows - cut * height), task.cols
    reduce.pitch = workspace_tile_bytes(c)
    reduce.address = place * workspace_tile_bytes(c) + SUM_BYTES * cut * height * task.cols
    return task.rows > cut * height


@compiled
def _cuts(c: Record, tiles: int) -> int:
    """Counts the pieces of one tile."""
    return max(1, c.cores // tiles) if c.light_reduction else 1


@compiled
def _summed_tiles(shape: Record, c: Record, schedule: Record, barrier: int, task: Record) -> int:
    """Counts the workspace tiles behind a barrier. Moves `task` to the panel, if there is one."""
    if c.algorithm != PANEL_SPLIT_K:
        return sliced_tiles(c, schedule)
    take_sliced_tile(shape, c, schedule.slicing, barrier, task)
    return ceil_div(task.rows, c.base_m) * ceil_div(task.cols, c.base_n)
