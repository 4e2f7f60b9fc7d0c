"""Which core works on which tile, piece or K slice, and when.

The tiles are numbered through the whole launch: matrix by matrix of a batch, or group by group, and within each by
the config's order. A *round* gives each core one of them. A *task* is what a core does at one *step*: a tile, a
*piece* of a tile of the last round, or a *slice* of a tile's K.
"""

import numpy as np

from ascend_kernels.config import (
    BLOCKS,
    CHUNKS,
    COLUMN,
    EVEN,
    FULL_A,
    FULL_B,
    NZ,
    ROW,
    RUNS,
    SPLIT_K,
    STREAM_K,
    adds_slices,
    tile_m,
    tile_n,
)
from ascend_kernels.emit.groups import GROUPS, group_extent, group_holding, plan_groups, tile_rows_of
from ascend_kernels.emit.slice_order import SLICING, find_slice, plan_slicing
from ascend_kernels.emit.tile_grid import (
    EVEN_COLUMN_UNIT,
    even_run,
    kept_operand,
    last_tile_size,
    merged_tiles,
    piece_granule,
    run_holding,
    slice_length,
)
from ascend_kernels.emit.tile_order import core_block, deals_runs, l2_block_of, place_in_runs, tile_at
from ascend_kernels.field import order_kind
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Record, ceil_div, compiled, fields, inlined, round_up

WHOLE = -1  # `partial` of a task that covers all of K
_MX_PIECE_COLUMNS = 128  # cann-samples cuts an MX B that is stored [k,n] only at multiples of this

# An axis is cut into three runs of tiles: regular ones, merged ones, and the last ones. Sizes are in elements.
AXIS = np.dtype(
    [
        *fields(np.int64, "tiles regular merged"),  # counts
        *fields(np.int64, "size merged_size last_size"),
        ("block", np.int64),  # tiles in an L2 block
        ("pieces", np.int64),  # into which a cut tile falls along this axis
        ("granule", np.int64),  # the multiple of elements at which a piece starts
    ]
)
SCHEDULE = np.dtype(
    [
        ("m", AXIS),  # with groups, it counts the tile rows of them all, and `groups` has their sizes
        ("n", AXIS),
        ("tiles", np.int64),  # of the whole launch
        *fields(np.int64, "rounds last_tiles"),  # a split-K slice counts as a tile here
        ("uncut_tiles", np.int64),  # the first ones of the last round, which stay whole
        ("splits_last_group", np.int64),  # whether the last round is thin enough for `split_last_group`
        ("steps", np.int64),  # the most tasks on a core
        *fields(np.int64, "slices slice_length"),  # of a tile's K: their number, and the elements in each
        *fields(np.int64, "chunks chunk"),  # likewise, the longer L1 chunks of all K
        ("kept", np.int64),  # see `kept_operand`
        ("slicing", SLICING),
        ("repeats", np.int64),  # steps in a row that differ only in their K
        ("groups", GROUPS),
    ]
)
TASK = np.dtype(
    [
        *fields(np.int64, "core step round"),
        ("batch", np.int64),  # its matrix of the batch, or its group
        *fields(np.int64, "row col rows cols k_start k_end"),  # in elements; rows run on from group to group
        ("partial", np.int64),  # the place of its partial sums in the workspace, or WHOLE
        ("accumulates", np.int64),  # whether its sums are added to an earlier task's
        *fields(np.int64, "tile_row tile_col slice"),  # indices; only split-K counts its slices here
        *fields(np.int64, "whole_rows whole_cols"),  # of the tile, of which the task may be a piece
        # The strip of the full-load operand that it needs: its first row among all matrices, and its rows.
        *fields(np.int64, "kept resident_start resident_rows loads_resident"),
    ]
)


@compiled
def plan_schedule(shape: Record, c: Record, group_rows: np.ndarray, schedule: Record) -> None:
    """Fills in `schedule`. `group_rows` has each group's rows, and is not read where there is one group."""
    m, n = schedule.m, schedule.n
    _cut_axis(m, shape.m, tile_m(c), merged_tiles(c, c.merge_m, shape.a_k_major), c.merge_m_size)
    _cut_axis(n, shape.n, tile_n(c), merged_tiles(c, c.merge_n, shape.b_k_major), c.merge_n_size)
    if c.even_cols:
        _even_out_columns(shape, c, n)
    if shape.groups > 1:
        plan_groups(c, group_rows, schedule.groups)
        m.tiles = schedule.groups.first_tile_row[shape.groups]
    m.block, n.block = min(c.block_m or m.tiles, m.tiles), min(c.block_n or n.tiles, n.tiles)
    schedule.tiles = shape.batch * m.tiles * n.tiles
    schedule.chunk = max(c.k_l1_a, c.k_l1_b)
    schedule.chunks = ceil_div(shape.k, schedule.chunk)
    schedule.slice_length = slice_length(shape, c)
    schedule.slices = ceil_div(shape.k, schedule.slice_length) if c.k_cut == EVEN else c.k_splits

    dealt = schedule.tiles * (schedule.slices if c.algorithm == SPLIT_K else 1)
    schedule.rounds = ceil_div(dealt, c.cores)
    schedule.last_tiles = dealt - (schedule.rounds - 1) * c.cores
    if order_kind(c.order) == BLOCKS:
        _, _, height, width = core_block(c.order, m.tiles, n.tiles, 0)
        schedule.rounds = shape.batch * height * width
    schedule.steps = schedule.rounds + (c.k_cut == RUNS)  # a run may span two tiles
    _plan_pieces(shape, c, schedule)
    schedule.repeats = 1
    schedule.kept = 0 if adds_slices(c) else kept_operand(shape, c, c.k_l1_a >= shape.k, c.k_l1_b >= shape.k)
    if adds_slices(c):
        plan_slicing(shape, c, schedule.slicing)
        schedule.repeats = schedule.slicing.own_slices
        schedule.steps = schedule.rounds = schedule.slicing.own_tiles * schedule.slicing.strips * schedule.repeats


@compiled
def _cut_axis(axis: Record, size: int, base: int, merged: int, merged_size: int) -> None:
    axis.tiles = ceil_div(size, base)
    axis.regular, axis.merged = axis.tiles - merged, merged - 1
    axis.size, axis.merged_size, axis.last_size = base, merged_size, last_tile_size(size, base, merged, merged_size)


@compiled
def _even_out_columns(shape: Record, c: Record, n: Record) -> None:
    """Deals the columns behind the `main_cols` whole tiles to `even_cols` tiles, the narrower ones first."""
    units, wider = divmod((shape.n - c.main_cols * n.size) // EVEN_COLUMN_UNIT, c.even_cols)
    n.tiles, n.regular, n.merged = c.main_cols + c.even_cols, c.main_cols, c.even_cols - wider
    n.merged_size, n.last_size = units * EVEN_COLUMN_UNIT, (units + (wider > 0)) * EVEN_COLUMN_UNIT


@compiled
def _plan_pieces(shape: Record, c: Record, schedule: Record) -> None:
    m, n = schedule.m, schedule.n
    m.granule = piece_granule(shape, shape.a_k_major, 0)
    n.granule = piece_granule(shape, shape.b_k_major, c.layout == NZ)
    m.pieces, n.pieces, schedule.uncut_tiles = c.tail_m, c.tail_n, 0
    if c.tail_fit:
        m.pieces = ceil_div(m.last_size, ceil_div(m.last_size, m.pieces))
        n.pieces = ceil_div(n.last_size, ceil_div(n.last_size, n.pieces))
    if m.pieces * n.pieces > c.cores // schedule.last_tiles:
        m.pieces = n.pieces = 1
    schedule.splits_last_group = c.split_last_group and 2 * schedule.last_tiles <= c.cores
    if schedule.splits_last_group and tile_rows_of(schedule.groups, shape.groups - 1):
        _split_last_group(shape, c, schedule)


@compiled
def _split_last_group(shape: Record, c: Record, schedule: Record) -> None:
    """Cuts the last group's tiles of the last round into as many pieces as there are idle cores for."""
    m, n, last = schedule.m, schedule.n, shape.groups - 1
    tile_rows = tile_rows_of(schedule.groups, last)
    cut_tiles = min(schedule.last_tiles, tile_rows * n.tiles)
    schedule.uncut_tiles = schedule.last_tiles - cut_tiles
    most = (c.cores - schedule.uncut_tiles) // cut_tiles
    m.pieces = min(most, ceil_div(group_extent(schedule.groups, last, tile_rows - 1)[1], FRACTAL))
    n.pieces = min(most, ceil_div(n.last_size, FRACTAL))
    while m.pieces * n.pieces > most:
        if m.pieces >= n.pieces:
            m.pieces -= 1
        else:
            n.pieces -= 1
    m.granule = FRACTAL
    n.granule = _MX_PIECE_COLUMNS if shape.mx and not shape.b_k_major else max(n.granule, FRACTAL)


@compiled
def start_core(task: Record, core: int) -> None:
    task.core = core
    task.resident_start = -1


@inlined
def find_task(shape: Record, c: Record, schedule: Record, step: int, task: Record) -> bool:
    """Moves `task` on to its core's given step. False if the core has nothing to do there."""
    task.step = task.round = step
    task.k_start, task.k_end, task.partial, task.slice, task.accumulates = 0, shape.k, WHOLE, 0, False
    task.kept = schedule.kept
    if adds_slices(c):
        return find_slice(shape, c, schedule.slicing, task)
    if c.algorithm == STREAM_K:
        tile = _stream_k_tile(shape, c, schedule, task)
    elif c.algorithm == SPLIT_K:
        tile = _split_k_tile(shape, c, schedule, task)
    else:
        tile = step * c.cores + task.core
    if order_kind(c.order) == BLOCKS:
        found = _take_from_core_block(shape, c, schedule, task)
    elif step == schedule.rounds - 1 and schedule.m.pieces * schedule.n.pieces > 1:
        found = _take_piece(shape, c, schedule, task)
    else:
        found = tile < schedule.tiles
        if found:
            take_tile(shape, c, schedule, tile, task)
    if found and task.kept:
        if task.kept == FULL_A:
            start, rows = task.batch % shape.a_batches * shape.m + task.row, task.rows
        else:
            start, rows = task.batch % shape.b_batches * shape.n + task.col, task.cols
        task.loads_resident = start != task.resident_start or rows != task.resident_rows
        task.resident_start, task.resident_rows = start, rows
    return found


@inlined
def take_tile(shape: Record, c: Record, schedule: Record, tile: int, task: Record) -> None:
    """Moves `task` to the whole tile with this number."""
    m, n, groups = schedule.m, schedule.n, schedule.groups
    has_blocks, in_runs = c.block_m > 0 or c.block_n > 0, deals_runs(c.order)
    if in_runs and not has_blocks:  # a run then goes on from one matrix into the next
        tile = place_in_runs(0, schedule.tiles, c.cores, tile)
    if shape.groups > 1:
        task.batch = group_holding(groups, tile // n.tiles)
        rows, first = tile_rows_of(groups, task.batch), groups.first_tile_row[task.batch] * n.tiles
    else:
        task.batch = tile // (m.tiles * n.tiles) if shape.batch > 1 else 0
        rows, first = m.tiles, task.batch * m.tiles * n.tiles
    top, left, cols, position = 0, 0, n.tiles, tile - first
    if has_blocks:
        top, left, rows, cols, before = l2_block_of(rows, cols, m.block, n.block, position)
        position = place_in_runs(first + before, rows * cols, c.cores, tile) if in_runs else position - before
    row, col = tile_at(c.order, rows, cols, position)
    _move_to(shape, schedule, top + row, left + col, task)


@inlined
def _move_to(shape: Record, schedule: Record, row: int, col: int, task: Record) -> None:
    """Moves `task` to a tile of its matrix or group."""
    task.tile_row, task.tile_col = row, col
    if shape.groups > 1:
        task.tile_row += schedule.groups.first_tile_row[task.batch]
        task.row, task.rows = group_extent(schedule.groups, task.batch, row)
    else:
        task.row, task.rows = extent(schedule.m, row)
    task.col, task.cols = extent(schedule.n, col)
    task.whole_rows, task.whole_cols = task.rows, task.cols


@compiled
def extent(axis: Record, index: int) -> tuple[int, int]:
    """Gives the first element and the size of an axis's `index`-th tile."""
    if index < axis.regular:
        return index * axis.size, axis.size
    start, index = axis.regular * axis.size, index - axis.regular
    if index < axis.merged:
        return start + index * axis.merged_size, axis.merged_size
    return start + axis.merged * axis.merged_size + (index - axis.merged) * axis.last_size, axis.last_size


@compiled
def _take_piece(shape: Record, c: Record, schedule: Record, task: Record) -> bool:
    """Moves `task` to its core's share of a last round whose tiles are cut."""
    m, n, uncut = schedule.m, schedule.n, schedule.uncut_tiles
    pieces = m.pieces * n.pieces
    if task.core >= uncut + (schedule.last_tiles - uncut) * pieces:
        return False
    strips = m.tiles if c.full_load == FULL_A else n.tiles
    keeps_strip = (c.full_load == FULL_A and c.order == COLUMN) or (c.full_load == FULL_B and c.order == ROW)
    if task.core < uncut:
        tile, piece = task.core, -1
    elif keeps_strip and c.cores % strips == 0:  # each core stays with the strip that it holds
        turn = task.core // strips
        tile, piece = task.core % strips + turn // pieces * strips, turn % pieces
    else:
        tile, piece = uncut + (task.core - uncut) // pieces, task.core % pieces
    take_tile(shape, c, schedule, task.step * c.cores + tile, task)
    if piece >= 0:
        task.row, task.rows = _piece(m, task.row, task.rows, piece % m.pieces)
        task.col, task.cols = _piece(n, task.col, task.cols, piece // m.pieces)
    return task.rows > 0 and task.cols > 0


@compiled
def _piece(axis: Record, start: int, size: int, index: int) -> tuple[int, int]:
    if axis.pieces == 1:
        return start, size
    pitch = round_up(ceil_div(size, axis.pieces), axis.granule)
    return start + index * pitch, min(pitch, size - index * pitch)


@compiled
def _take_from_core_block(shape: Record, c: Record, schedule: Record, task: Record) -> bool:
    top, left, height, width = core_block(c.order, schedule.m.tiles, schedule.n.tiles, task.core)
    if task.step >= shape.batch * height * width:
        return False
    task.batch, position = divmod(task.step, height * width)
    _move_to(shape, schedule, top + position % height, left + position // height, task)
    return True


@compiled
def _take_slice(shape: Record, c: Record, schedule: Record, index: int, task: Record) -> None:
    if c.k_cut == CHUNKS:
        first, end = even_run(schedule.chunks, schedule.slices, index)
        task.k_start, task.k_end = first * schedule.chunk, min(end * schedule.chunk, shape.k)
    else:
        task.k_start = index * schedule.slice_length
        task.k_end = min(task.k_start + schedule.slice_length, shape.k)


@compiled
def _split_k_tile(shape: Record, c: Record, schedule: Record, task: Record) -> int:
    """Sets the task's slice, and gives the number of its tile: `schedule.tiles` if it has none."""
    task.slice, tile = divmod(task.step * c.cores + task.core, schedule.tiles)
    _take_slice(shape, c, schedule, task.slice, task)
    task.partial = tile * schedule.slices + task.slice
    return tile if task.slice < schedule.slices else schedule.tiles


@compiled
def _stream_k_tile(shape: Record, c: Record, schedule: Record, task: Record) -> int:
    """As `_split_k_tile`. A core runs its slices before its last whole tile, so that the reduction overlaps that."""
    whole_rounds = schedule.rounds - 1
    turn = task.step - max(whole_rounds - 1, 0)
    if turn < 0 or (whole_rounds > 0 and task.step == schedule.steps - 1):
        task.round = min(task.step, whole_rounds - 1)
        return task.round * c.cores + task.core
    task.round = whole_rounds
    if c.k_cut == RUNS:
        first, end = even_run(schedule.last_tiles * schedule.chunks, c.cores, task.core)
        tile = first // schedule.chunks + turn
        task.k_start = max(first - tile * schedule.chunks, 0) * schedule.chunk
        task.k_end = min((end - tile * schedule.chunks) * schedule.chunk, shape.k)
        task.partial = task.core + tile
    else:
        tile = task.core // schedule.slices
        _take_slice(shape, c, schedule, task.core % schedule.slices, task)
        task.partial = task.core
    return whole_rounds * c.cores + tile if task.k_start < task.k_end else schedule.tiles


@compiled
def step_by_round(c: Record, schedule: Record, index: int) -> int:
    """Gives the `index`-th step if steps are sorted by their rounds. Only stream-K takes them in another order."""
    last_whole_round = schedule.rounds - 2
    if c.algorithm != STREAM_K or not 0 <= last_whole_round <= index:
        return index
    return schedule.steps - 1 if index == last_whole_round else index - 1


@compiled
def sliced_tiles(c: Record, schedule: Record) -> int:
    if c.algorithm == SPLIT_K:
        return schedule.tiles
    return schedule.last_tiles if c.algorithm == STREAM_K else 0


@compiled
def find_reduction(shape: Record, c: Record, schedule: Record, index: int, task: Record) -> int:
    """Moves `task` to one of the sliced tiles and its first partial sum. Gives the number of its partial sums."""
    take_tile(shape, c, schedule, schedule.tiles - sliced_tiles(c, schedule) + index, task)
    if c.k_cut != RUNS:
        task.partial = index * schedule.slices
        return schedule.slices
    chunks = schedule.last_tiles * schedule.chunks
    first_core = run_holding(chunks, c.cores, index * schedule.chunks)
    task.partial = first_core + index
    return run_holding(chunks, c.cores, (index + 1) * schedule.chunks - 1) - first_core + 1


@compiled
def partial_tiles(c: Record, schedule: Record) -> int:
    """The most partial sums that the workspace holds."""
    if c.k_cut == RUNS:
        return c.cores + schedule.last_tiles - 1
    return sliced_tiles(c, schedule) * schedule.slices
