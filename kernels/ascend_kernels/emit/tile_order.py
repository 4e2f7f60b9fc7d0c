"""Which core works on which tile, piece or K slice, and when.

Every order walks *bands*: `band` tiles of the inner axis move fastest, while the band sweeps along the other axis.
`row` and `column` are one band that spans a whole axis.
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
    ROW_RUNS,
    RUNS,
    SPLIT_K,
    STREAM_K,
    SWAT,
    SWIZZLE_M,
    adds_slices,
    tile_m,
    tile_n,
)
from ascend_kernels.emit.slice_order import SLICING, find_slice, plan_slicing
from ascend_kernels.emit.tile_grid import even_run, last_tile_size, merged_tiles, piece_granule, slice_length
from ascend_kernels.field import order_kind, order_numbers
from hwmodel.support.compiled import Record, ceil_div, compiled, fields, round_up

SWAT_WINDOW = 4
WHOLE = -1  # `partial` of a task that covers all of K

AXIS = np.dtype(fields(np.int64, "tiles size regular merged_size last_size pieces granule"))
SCHEDULE = np.dtype(
    [
        ("m", AXIS),
        ("n", AXIS),
        *fields(np.int64, "order m_is_inner inner sweep band bands"),
        *fields(np.int64, "tiles cores"),  # tiles of the whole batch
        *fields(np.int64, "rounds last_tiles"),  # a split-K slice counts as a tile here
        ("steps", np.int64),  # the most tasks on a core
        *fields(np.int64, "slices slice_length chunk chunks"),
        ("slicing", SLICING),
        ("repeats", np.int64),  # steps in a row that differ only in their K
    ]
)
TASK = np.dtype(
    [
        *fields(np.int64, "core step round batch row col rows cols k_start k_end partial"),
        *fields(np.int64, "resident loads_resident"),  # which strip of the full-load operand it needs
        ("accumulates", np.int64),  # whether its sums are added to an earlier task's
    ]
)


@compiled
def plan_schedule(shape: Record, c: Record, schedule: Record) -> None:
    m, n = schedule.m, schedule.n
    _cut_axis(m, shape.m, tile_m(c), merged_tiles(c, c.merge_m, shape.a_k_major), c.merge_m_size)
    _cut_axis(n, shape.n, tile_n(c), merged_tiles(c, c.merge_n, shape.b_k_major), c.merge_n_size)
    m.granule = piece_granule(shape, shape.a_k_major, 0)
    n.granule = piece_granule(shape, shape.b_k_major, c.layout == NZ)
    _form_bands(c, schedule)
    schedule.cores = c.cores
    schedule.tiles = shape.batch * m.tiles * n.tiles
    schedule.chunk = max(c.k_l1_a, c.k_l1_b)
    schedule.chunks = ceil_div(shape.k, schedule.chunk)
    schedule.slice_length = slice_length(shape, c)
    schedule.slices = ceil_div(shape.k, schedule.slice_length) if c.k_cut == EVEN else c.k_splits

    dealt = schedule.tiles * (schedule.slices if c.algorithm == SPLIT_K else 1)
    schedule.rounds = ceil_div(dealt, c.cores)
    schedule.last_tiles = dealt - (schedule.rounds - 1) * c.cores
    if schedule.order == BLOCKS:
        rows, cols = order_numbers(c.order)
        schedule.rounds = shape.batch * ceil_div(m.tiles, rows) * ceil_div(n.tiles, cols)
    schedule.steps = schedule.rounds + (c.k_cut == RUNS)  # a run may span two tiles

    m.pieces, n.pieces = c.tail_m, c.tail_n
    if c.tail_fit:
        m.pieces = ceil_div(m.last_size, ceil_div(m.last_size, m.pieces))
        n.pieces = ceil_div(n.last_size, ceil_div(n.last_size, n.pieces))
    if m.pieces * n.pieces > c.cores // schedule.last_tiles:
        m.pieces = n.pieces = 1
    schedule.repeats = 1
    if adds_slices(c):
        plan_slicing(shape, c, schedule.slicing)
        schedule.repeats = schedule.slicing.own_slices
        schedule.steps = schedule.rounds = schedule.slicing.own_tiles * schedule.slicing.strips * schedule.repeats


@compiled
def _cut_axis(axis: Record, size: int, base: int, merged: int, merged_size: int) -> None:
    axis.tiles = ceil_div(size, base)
    axis.size, axis.merged_size = base, merged_size
    axis.regular = axis.tiles - merged
    axis.last_size = last_tile_size(size, base, merged, merged_size)


@compiled
def _form_bands(c: Record, schedule: Record) -> None:
    order = schedule.order = order_kind(c.order)
    schedule.m_is_inner = order in (SWAT, COLUMN, SWIZZLE_M, BLOCKS)
    schedule.inner = schedule.m.tiles if schedule.m_is_inner else schedule.n.tiles
    schedule.sweep = schedule.n.tiles if schedule.m_is_inner else schedule.m.tiles
    if order == SWAT:
        schedule.band = min(SWAT_WINDOW, schedule.inner)
        schedule.bands = schedule.inner // schedule.band  # leftover rows join the last band
    else:
        whole_axis = order in (ROW, COLUMN, ROW_RUNS, BLOCKS)
        schedule.band = schedule.inner if whole_axis else min(order_numbers(c.order)[0], schedule.inner)
        schedule.bands = ceil_div(schedule.inner, schedule.band)


@compiled
def locate(schedule: Record, tile: int) -> tuple[int, int, int, int]:
    """A tile's matrix of the batch, its band, that band's height, and its position in the band."""
    per_matrix = schedule.inner * schedule.sweep
    matrix = tile // per_matrix if tile >= per_matrix else 0
    tile -= matrix * per_matrix
    band = min(tile // (schedule.band * schedule.sweep), schedule.bands - 1)
    height = schedule.band if band < schedule.bands - 1 else schedule.inner - band * schedule.band
    return matrix, band, height, tile - band * schedule.band * schedule.sweep


@compiled
def start_core(task: Record, core: int) -> None:
    task.core = core
    task.resident = -1


@compiled
def find_task(shape: Record, c: Record, schedule: Record, step: int, task: Record) -> bool:
    """Moves `task` on to its core's given step. False if the core has nothing to do there."""
    task.step = task.round = step
    task.k_start, task.k_end, task.partial, task.accumulates = 0, shape.k, WHOLE, False
    if adds_slices(c):
        return find_slice(shape, c, schedule.slicing, task)
    if c.algorithm == STREAM_K:
        found = _stream_k_task(shape, c, schedule, task)
    elif c.algorithm == SPLIT_K:
        found = _split_k_task(shape, c, schedule, task)
    elif schedule.order == BLOCKS:
        found = _block_task(shape, c, schedule, task)
    elif schedule.order == ROW_RUNS:
        first, end = even_run(schedule.tiles, schedule.cores, task.core)
        found = first + step < end and _take_tile(schedule, first + step, task)
    elif step < schedule.rounds - 1:
        found = _take_tile(schedule, step * schedule.cores + task.core, task)
    else:
        found = _last_round_task(c, schedule, task)
    if found and c.full_load:
        if c.full_load == FULL_A:
            strip = task.batch % shape.a_batches * shape.m + task.row
        else:
            strip = task.batch % shape.b_batches * shape.n + task.col
        strip = strip * (max(tile_m(c), tile_n(c)) + 1) + (task.rows if c.full_load == FULL_A else task.cols)
        task.loads_resident, task.resident = strip != task.resident, strip
    return found


@compiled
def _take_tile(schedule: Record, tile: int, task: Record) -> bool:
    task.batch, band, height, position = locate(schedule, tile)
    along = position // height
    inner = band * schedule.band + position - along * height
    if band % 2:
        along = schedule.sweep - 1 - along
    task.row, task.rows = extent(schedule.m, inner if schedule.m_is_inner else along)
    task.col, task.cols = extent(schedule.n, along if schedule.m_is_inner else inner)
    return True


@compiled
def extent(axis: Record, index: int) -> tuple[int, int]:
    if index < axis.regular:
        return index * axis.size, axis.size
    start = axis.regular * axis.size + (index - axis.regular) * axis.merged_size
    return start, axis.last_size if index == axis.tiles - 1 else axis.merged_size


@compiled
def _run_holding(count: int, parts: int, item: int) -> int:
    length, longer = count // parts, count % parts
    return item // (length + 1) if item < longer * (length + 1) else (item - longer) // length


@compiled
def _last_round_task(c: Record, schedule: Record, task: Record) -> bool:
    m, n = schedule.m, schedule.n
    pieces = m.pieces * n.pieces
    if task.core >= schedule.last_tiles * pieces:
        return False
    keeps_strip = (c.full_load == FULL_A and schedule.order == COLUMN) or (
        c.full_load == FULL_B and schedule.order == ROW
    )
    if keeps_strip and schedule.cores % schedule.inner == 0:  # each core stays with the strip that it holds
        turn = task.core // schedule.inner
        tile, piece = task.core % schedule.inner + turn // pieces * schedule.inner, turn % pieces
    else:
        tile, piece = task.core // pieces, task.core % pieces
    _take_tile(schedule, task.step * schedule.cores + tile, task)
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
def _block_task(shape: Record, c: Record, schedule: Record, task: Record) -> bool:
    grid_rows, grid_cols = order_numbers(c.order)
    height, width = ceil_div(schedule.m.tiles, grid_rows), ceil_div(schedule.n.tiles, grid_cols)
    top, left = task.core % grid_rows * height, task.core // grid_rows * width
    height, width = min(height, schedule.m.tiles - top), min(width, schedule.n.tiles - left)
    if height <= 0 or width <= 0 or task.step >= shape.batch * height * width:
        return False
    task.batch, position = task.step // (height * width), task.step % (height * width)
    task.row, task.rows = extent(schedule.m, top + position % height)
    task.col, task.cols = extent(schedule.n, left + position // height)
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
def _split_k_task(shape: Record, c: Record, schedule: Record, task: Record) -> bool:
    dealt = task.step * schedule.cores + task.core
    index, tile = dealt // schedule.tiles, dealt % schedule.tiles
    if index >= schedule.slices:
        return False
    _take_slice(shape, c, schedule, index, task)
    task.partial = tile * schedule.slices + index
    return _take_tile(schedule, tile, task)


@compiled
def _stream_k_task(shape: Record, c: Record, schedule: Record, task: Record) -> bool:
    """A core runs its slices before its last whole tile, so that the reduction overlaps that tile."""
    whole_rounds = schedule.rounds - 1
    turn = task.step - max(whole_rounds - 1, 0)
    if turn < 0 or (whole_rounds > 0 and task.step == schedule.steps - 1):
        task.round = min(task.step, whole_rounds - 1)
        return _take_tile(schedule, task.round * schedule.cores + task.core, task)
    task.round = whole_rounds
    if c.k_cut == RUNS:
        first, end = even_run(schedule.last_tiles * schedule.chunks, schedule.cores, task.core)
        tile = first // schedule.chunks + turn
        task.k_start = max(first - tile * schedule.chunks, 0) * schedule.chunk
        task.k_end = min((end - tile * schedule.chunks) * schedule.chunk, shape.k)
        task.partial = task.core + tile
    else:
        tile = task.core // schedule.slices
        _take_slice(shape, c, schedule, task.core % schedule.slices, task)
        task.partial = task.core
    if tile >= schedule.last_tiles or task.k_end <= task.k_start:
        return False
    return _take_tile(schedule, whole_rounds * schedule.cores + tile, task)


@compiled
def sliced_tiles(c: Record, schedule: Record) -> int:
    if c.algorithm == SPLIT_K:
        return schedule.tiles
    return schedule.last_tiles if c.algorithm == STREAM_K else 0


@compiled
def find_reduction(c: Record, schedule: Record, index: int, task: Record) -> int:
    """Moves `task` to one of the sliced tiles and its first partial sum. Gives the number of its partial sums."""
    _take_tile(schedule, schedule.tiles - sliced_tiles(c, schedule) + index, task)
    if c.k_cut != RUNS:
        task.partial = index * schedule.slices
        return schedule.slices
    chunks = schedule.last_tiles * schedule.chunks
    first_core = _run_holding(chunks, schedule.cores, index * schedule.chunks)
    task.partial = first_core + index
    return _run_holding(chunks, schedule.cores, (index + 1) * schedule.chunks - 1) - first_core + 1


@compiled
def partial_tiles(c: Record, schedule: Record) -> int:
    """The most partial sums that the workspace holds."""
    if c.k_cut == RUNS:
        return schedule.cores + schedule.last_tiles - 1
    return sliced_tiles(c, schedule) * schedule.slices
