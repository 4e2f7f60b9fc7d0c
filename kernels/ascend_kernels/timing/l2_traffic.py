"""The timer's first pass: what loads cost in each phase of a run, from the tile order's reuse of L2.

A *panel* is the strip of A or B that a tile reads. Cores drift apart, so rounds are priced together in four phases:
the first round, the rest of the first pass over cold data, the steady state, and the last round.
"""

import numpy as np

from ascend_kernels.config import BLOCKS, NZ, ROW_RUNS, SPLIT_K, tile_m, tile_n
from ascend_kernels.emit.memory_map import SUM_BYTES, scale_bytes
from ascend_kernels.emit.repack import is_blocked, is_repacked, repacked_bytes
from ascend_kernels.emit.tile_order import locate, partial_tiles
from ascend_kernels.field import order_numbers
from hwmodel.formats import BLOCK_BYTES
from hwmodel.instructions import BIAS, CHANNEL_SCALE, SCALE_A, VECTOR_CORES, A, B, C
from hwmodel.support.compiled import Record, ceil_div, compiled, fields, round_up
from hwmodel.timing.transfers import (
    contended,
    count_requests,
    describe_region,
    hbm_load,
    l2_load,
    miss_rate,
    price_reads,
    same_address_cycles_per_byte,
    shared_cycles,
    store_cycles_per_byte,
    waited_share,
)

OPENING, COLD, STEADY, LAST, PHASES = range(5)
_HINTED_ALIGNMENT = 256
_SWEEP_POINTS = 4

# One operand's panels, and their reads in the phase being priced, summed over its rounds.
SIDE = np.dtype(
    [
        *fields(np.float64, "panel_bytes panels shared_by_batch bypasses_l2 reads distinct fresh missed"),
        ("alone", np.float64),  # cycles a byte for one core alone
        ("row_bytes", np.int64),  # of its usual load
    ]
)
TRAFFIC = np.dtype(
    [
        ("a", SIDE),
        ("b", SIDE),
        *fields(np.float64, "tile_bytes footprint"),  # of C, and of the whole problem
        *fields(np.float64, "hbm_bytes l2_bytes"),  # of the whole run
        ("cold_rounds", np.int64),
        ("missed_sums", np.float64),  # the share of partial sums that leave L2 before they are added up
        ("widens", np.int64),  # whether the vector cores read B
        # Bytes that pass through the workspace between them and the cube: written once and read once, in L2.
        *fields(np.float64, "relayed_per_b_byte relayed_per_c_byte"),
    ]
)


@compiled
def phase_of(schedule: Record, traffic: Record, round_: int) -> int:
    if round_ == schedule.rounds - 1:
        return LAST
    if round_ == 0:
        return OPENING
    return COLD if round_ < traffic.cold_rounds else STEADY


@compiled
def price_phases(
    chip: Record,
    shape: Record,
    c: Record,
    schedule: Record,
    workloads: np.ndarray,
    traffic: Record,
    regions: np.ndarray,
) -> None:
    """Fills in `regions[phase, operand]`."""
    for phase in range(PHASES):
        describe_regions(shape, c, regions[phase])
    _describe_panels(shape, c, schedule, regions[LAST], traffic)
    loads = most_loads = last_loads = most_last_loads = 0.0
    for core in range(c.cores):
        work = workloads[core]
        loads, most_loads = loads + work.loads, max(most_loads, work.loads)
        last_loads, most_last_loads = last_loads + work.last_loads, max(most_last_loads, work.last_loads)

    last = schedule.rounds - 1
    cold = traffic.cold_rounds = max(1, min(_cold_rounds(c, schedule), last))
    bounds = (0, min(1, last), min(cold, last), last, last + 1)
    for phase in range(PHASES):
        if bounds[phase] < bounds[phase + 1]:
            # Cores with less to load finish early, and leave the bandwidth to the busiest.
            readers = last_loads / most_last_loads if phase == LAST else loads / most_loads
            stored = _count_reads(chip, shape, c, schedule, traffic, bounds[phase], bounds[phase + 1])
            if phase == LAST:
                _cut_into_pieces(schedule, traffic, regions[phase])
            count_requests(chip, regions[phase, A], traffic.a.row_bytes, schedule.rounds)
            count_requests(chip, regions[phase, B], traffic.b.row_bytes, schedule.rounds)
            _price(chip, c, traffic, stored, readers, regions[phase], bounds[phase], bounds[phase + 1])


@compiled
def describe_regions(shape: Record, c: Record, regions: np.ndarray) -> None:
    for operand, size, k_major in ((A, shape.m, shape.a_k_major), (B, shape.n, shape.b_k_major)):
        bits = shape.b_bits if operand == B else shape.bits
        pitch = (shape.k if k_major else size) * bits // 8
        describe_region(regions[operand], bits, k_major, is_blocked(c, operand), pitch)
        describe_region(regions[SCALE_A + operand], 8, k_major, False, scale_bytes(shape.k) if k_major else 2 * size)
    describe_region(regions[BIAS], 8 * shape.bias_bytes, 0, True, 0)
    describe_region(regions[CHANNEL_SCALE], 8 * shape.channel_scale_bytes, 0, True, 0)
    describe_region(regions[C], shape.out_bits, 0, False, shape.n * shape.out_bits // 8)


@compiled
def _describe_panels(shape: Record, c: Record, schedule: Record, regions: np.ndarray, traffic: Record) -> None:
    slices = schedule.slices if c.algorithm == SPLIT_K else 1
    scales = shape.mx * scale_bytes(shape.k)
    for side, operand, size, axis, chunk, batches in (
        (traffic.a, A, shape.m, schedule.m, c.k_l1_a, shape.a_batches),
        (traffic.b, B, shape.n, schedule.n, c.k_l1_b, shape.b_batches),
    ):
        rows, region = min(axis.size, size), regions[operand]
        side.row_bytes = ceil_div((min(chunk, shape.k) if region.k_major else rows) * region.bits, 8)
        side.panel_bytes = size / axis.tiles * (shape.k * region.bits / 8 + scales) / slices
        side.panels = axis.tiles * batches * slices
        side.shared_by_batch = batches < shape.batch
        side.bypasses_l2 = operand == B and _hint_applies(shape, c)
    output_bytes = shape.batch * shape.m * shape.n * shape.out_bits / 8
    output_bytes += partial_tiles(c, schedule) * min(tile_m(c), shape.m) * min(tile_n(c), shape.n) * SUM_BYTES
    traffic.tile_bytes = output_bytes / (schedule.tiles * slices)
    traffic.footprint = (
        output_bytes + _cached_bytes(traffic.a, traffic.a.panels) + _cached_bytes(traffic.b, traffic.b.panels)
    )
    traffic.footprint += repacked_bytes(shape, c, A) + repacked_bytes(shape, c, B)
    traffic.hbm_bytes = traffic.l2_bytes = traffic.missed_sums = 0.0
    traffic.widens = shape.widens
    traffic.relayed_per_b_byte = shape.widens * (1 - shape.ub_linked) * shape.bits / shape.b_bits
    traffic.relayed_per_c_byte = shape.finishes * (1 - shape.sums_to_ub) * 8 * SUM_BYTES / shape.out_bits


@compiled
def _hint_applies(shape: Record, c: Record) -> bool:
    sizes = shape.k if shape.b_k_major else shape.n | tile_n(c)
    return c.l2_hint == 1 and tile_m(c) >= shape.m and (c.layout == NZ or sizes % _HINTED_ALIGNMENT == 0)


@compiled
def _cached_bytes(side: Record, panels: float) -> float:
    return (1.0 - side.bypasses_l2) * min(panels, side.panels) * side.panel_bytes


@compiled
def _core_grid(c: Record, schedule: Record) -> tuple[int, int]:
    """For orders in which each core owns a block: the cores along the inner axis, and along the sweep."""
    if schedule.order == BLOCKS:
        inner, sweep = order_numbers(c.order)
    else:
        sweep = min(c.cores, schedule.tiles // schedule.inner)
        inner = ceil_div(c.cores, sweep)
    return ceil_div(schedule.inner, ceil_div(schedule.inner, inner)), ceil_div(
        schedule.sweep, ceil_div(schedule.sweep, sweep)
    )


@compiled
def _cold_rounds(c: Record, schedule: Record) -> int:
    if schedule.order == BLOCKS or schedule.order == ROW_RUNS:
        return ceil_div(schedule.inner, _core_grid(c, schedule)[0])
    return ceil_div(schedule.band * (schedule.sweep if schedule.bands > 1 else 1), c.cores)


@compiled
def _first_uses(schedule: Record, tiles: int) -> tuple[int, int, int]:
    """Among the first tiles: the inner panels, the outer panels, and the visits of a band to an outer panel."""
    matrix, band, height, position = locate(schedule, tiles)
    visits = ceil_div(position, height)
    return (
        matrix * schedule.inner + band * schedule.band + min(position, height),
        matrix * schedule.sweep + (schedule.sweep if band else visits),
        (matrix * schedule.bands + band) * schedule.sweep + visits,
    )


@compiled
def _count_band_reads(
    chip: Record, schedule: Record, traffic: Record, first: int, end: int, inner: Record, outer: Record
) -> None:
    """Sets reads, distinct and fresh panels, and the misses of panels that were read before."""
    rounds = end - first
    start = first * schedule.cores
    tiles = schedule.last_tiles if end == schedule.rounds else rounds * schedule.cores
    before, after = _first_uses(schedule, start), _first_uses(schedule, start + tiles)
    inner.reads = outer.reads = tiles
    inner.fresh, outer.fresh, visits = after[0] - before[0], after[1] - before[1], after[2] - before[2]
    height, at_once = schedule.inner / schedule.bands, tiles / rounds
    if rounds == 1:
        _, _, whole_height, position = locate(schedule, start)
        height, carried = float(whole_height), 1.0 * (position % whole_height > 0)
    else:
        carried = rounds * (1.0 - np.gcd(schedule.cores, schedule.band) / schedule.band)
    inner.distinct = max(inner.fresh, rounds * min(height, at_once))
    outer.distinct = max(outer.fresh, min(visits + carried, rounds * float(schedule.sweep)))

    round_bytes = _cached_bytes(inner, inner.distinct / rounds) + _cached_bytes(outer, outer.distinct / rounds)
    round_bytes += at_once * traffic.tile_bytes
    column_bytes = _cached_bytes(inner, height) + _cached_bytes(outer, 1.0) + height * traffic.tile_bytes
    inner.missed = (inner.distinct - inner.fresh) * miss_rate(chip, max(round_bytes, column_bytes))
    revisits = min(visits, outer.distinct) - outer.fresh
    outer.missed = (outer.distinct - outer.fresh - revisits) * miss_rate(chip, round_bytes)
    for point in range(_SWEEP_POINTS):  # a band turns back, so it meets first what the one before it read last
        along = schedule.sweep * (point + 0.5) / _SWEEP_POINTS
        distance = (
            _cached_bytes(inner, 2 * height) + _cached_bytes(outer, along) + 2 * along * height * traffic.tile_bytes
        )
        outer.missed += revisits / _SWEEP_POINTS * miss_rate(chip, max(round_bytes, distance))


@compiled
def _count_block_reads(
    chip: Record, c: Record, schedule: Record, traffic: Record, first: int, end: int, inner: Record, outer: Record
) -> None:
    """As `_count_band_reads`. All cores walk their blocks in step, which is one band of thicker panels."""
    inner_cores, sweep_cores = _core_grid(c, schedule)
    height = ceil_div(schedule.inner, inner_cores)
    per_matrix = height * ceil_div(schedule.sweep, sweep_cores)
    rounds, at_once = end - first, schedule.tiles / schedule.rounds
    matrices = schedule.tiles / (schedule.inner * schedule.sweep)
    side_by_side = max(1.0, matrices * per_matrix / schedule.rounds)  # runs can lie in different matrices
    inner_panels = side_by_side * schedule.inner / height
    outer_panels = side_by_side * schedule.sweep * height / per_matrix
    fresh_rounds = (end // per_matrix - first // per_matrix) * height
    fresh_rounds += min(end % per_matrix, height) - min(first % per_matrix, height)
    inner.reads = outer.reads = rounds * at_once
    inner.distinct, outer.distinct = rounds * min(inner_panels, at_once), rounds * min(outer_panels, at_once)
    inner.fresh = inner.distinct * fresh_rounds / rounds
    outer.fresh = outer.distinct * (ceil_div(end, height) - ceil_div(first, height)) / rounds
    round_bytes = _cached_bytes(inner, inner_panels) + _cached_bytes(outer, outer_panels) + at_once * traffic.tile_bytes
    column_bytes = round_bytes + (height - 1) * (_cached_bytes(inner, inner_panels) + at_once * traffic.tile_bytes)
    inner.missed = (inner.distinct - inner.fresh) * miss_rate(chip, column_bytes)
    outer.missed = (outer.distinct - outer.fresh) * miss_rate(chip, round_bytes)


@compiled
def _count_reads(
    chip: Record, shape: Record, c: Record, schedule: Record, traffic: Record, first: int, end: int
) -> float:
    """Counts both sides' reads and misses in the rounds from `first` up to `end`. Gives the bytes stored in them."""
    a, b = traffic.a, traffic.b
    inner, outer = (a, b) if schedule.m_is_inner else (b, a)
    if schedule.order == BLOCKS or schedule.order == ROW_RUNS:
        _count_block_reads(chip, c, schedule, traffic, first, end, inner, outer)
    else:
        _count_band_reads(chip, schedule, traffic, first, end, inner, outer)
    stored, evicted = a.reads * traffic.tile_bytes, miss_rate(chip, traffic.footprint)
    for side, operand in ((a, A), (b, B)):
        compulsory = side.fresh
        if side.shared_by_batch:  # only the first matrix meets it cold
            compulsory = max(0.0, min(side.fresh, side.panels * (1.0 - first * c.cores * shape.batch / schedule.tiles)))
            side.distinct = min(side.distinct, side.panels * (end - first))
            side.missed += (side.fresh - compulsory) * miss_rate(chip, traffic.footprint / shape.batch)
        if c.full_load == operand + 1 and first > 0:
            side.reads = side.distinct = max(side.fresh, 1e-9)
            side.missed = 0.0
        side.missed = min(
            side.missed + compulsory * (evicted if shape.warm or is_repacked(c, operand) else 1.0), side.distinct
        )
    return stored


@compiled
def _cut_into_pieces(schedule: Record, traffic: Record, regions: np.ndarray) -> None:
    """In a split last round each panel is read more often, and rows that run across K are shorter."""
    for side, operand, own, other in ((traffic.a, A, schedule.m, schedule.n), (traffic.b, B, schedule.n, schedule.m)):
        side.reads *= other.pieces
        if own.pieces > 1 and not regions[operand].k_major:
            side.row_bytes = round_up(ceil_div(side.row_bytes, own.pieces), BLOCK_BYTES)


@compiled
def _price(
    chip: Record, c: Record, traffic: Record, stored: float, readers: float, regions: np.ndarray, first: int, end: int
) -> None:
    """Prices the rounds from `first` up to `end`: each core's loads alone, then stretched to fit shared limits."""
    written_back = stored * max(0.0, 1.0 - chip.l2_share * chip.l2_bytes / traffic.footprint)
    traffic.hbm_bytes += written_back
    traffic.l2_bytes += stored
    hbm_bytes, l2_bytes = written_back, stored * chip.l2_write_cost
    alone = same_address = 0.0
    for side, operand in ((traffic.a, A), (traffic.b, B)):
        if side.bypasses_l2:
            side.missed = side.distinct = side.reads
        region, scales, size = regions[operand], regions[SCALE_A + operand], side.reads * side.panel_bytes
        missed, sharers = side.missed / side.distinct, max(1.0, side.reads / side.distinct)
        if c.algorithm == SPLIT_K:  # as measured on MatMulV3, whose slices go to the cube a short piece at a time
            region.cycles_per_row, region.least_cycles = 0.0, chip.slice_load_cycles
        slow = missed * waited_share(chip, sharers, c.shuffle_k, first == 0)
        side.alone = price_reads(chip, region, side.row_bytes, slow)
        price_reads(chip, scales, side.row_bytes, slow)
        scales.cycles_per_sector_waste = 0.0  # measured: rows of 16 bytes of scales cost far less than a sector
        alone += size * side.alone
        if not c.shuffle_k and (c.buffer_depth > 1 or region.cuts_requests):
            # On a 950 with one buffer, a line's queue drains while its readers multiply.
            queue = same_address_cycles_per_byte(chip, region, side.row_bytes, sharers, side.distinct / (end - first))
            same_address = max(same_address, size * queue)
        hbm_bytes += side.missed * side.panel_bytes * hbm_load(chip, region, side.row_bytes)
        l2_bytes += size * l2_load(chip, region, side.row_bytes)
        traffic.hbm_bytes += side.missed * side.panel_bytes
        traffic.l2_bytes += size

    b_bytes = traffic.b.reads * traffic.b.panel_bytes
    relayed = b_bytes * traffic.relayed_per_b_byte + stored * traffic.relayed_per_c_byte
    traffic.l2_bytes += 2 * relayed
    shared = shared_cycles(chip, hbm_bytes, l2_bytes + relayed * (1.0 + chip.l2_write_cost)) * readers
    stretch = 1.0 if traffic.widens else max(contended(alone, shared), same_address) / alone
    for side, operand in ((traffic.a, A), (traffic.b, B)):
        regions[operand].floor_per_byte = regions[SCALE_A + operand].floor_per_byte = stretch * side.alone
    if traffic.widens:  # B's reads run beside the cube's loads, so they alone have to wait for the shared limits
        regions[B].floor_per_byte = contended(traffic.b.alone / VECTOR_CORES, max(shared, same_address) / b_bytes)
    regions[BIAS].cycles_per_byte = regions[CHANNEL_SCALE].cycles_per_byte = 1.0 / chip.hit_rate
    regions[C].cycles_per_byte = store_cycles_per_byte(chip, regions[C], readers)
    regions[C].cycles_per_sector_waste = 1.0 / chip.store_rate
