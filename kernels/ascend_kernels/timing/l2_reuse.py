"""Counts what each round reads, and how much of that is still in L2, from the tasks themselves.

A *panel* is the strip of A or B that a tile reads. The cores of a round move along K together, so a panel that
several of them read comes from HBM at most once. A panel that an earlier round read is still in L2 unless too many
other bytes have passed through since: its *distance*.

Two cores take 2 x 3 tiles in `row` order. A panel and a tile of the output are one byte each here:

    round  tasks        read  distinct  fresh  read before
    0      A0 B0, A0 B1    4         3      3
    1      A0 B2, A1 B0    4         4      2  A0 and B0, at a distance of 6: the panels and tiles of round 1
    2      A1 B1, A1 B2    4         3      0  A1 and B2 at 5, and B1 at 9: those of rounds 1 and 2

A long run is followed only through its first rounds. Later ones are sampled, and miss as the rounds before them did.
"""

from typing import NamedTuple

import numpy as np

from ascend_kernels.config import BYPASS_BOTH, FULL_A, FULL_B, NO_BYPASS, NZ, SPLIT_K, STREAM_K, tile_m, tile_n
from ascend_kernels.emit.groups import tile_rows_of
from ascend_kernels.emit.memory_map import SUM_BYTES, scale_bytes
from ascend_kernels.emit.repack import repacked_bytes
from ascend_kernels.emit.schedule import partial_tiles
from hwmodel.instructions import A, B
from hwmodel.support.compiled import Record, compiled, fields, inlined
from hwmodel.timing.transfers import miss_rate

_HINTED_ALIGNMENT = 256  # elements
REMEMBERED_PANELS = 8192  # of each operand, a power of two; one whose place another has taken counts as fresh

# What one round reads of one operand, in bytes.
READS = np.dtype(
    [
        ("read", np.float64),  # by all its tasks
        ("distinct", np.float64),  # the same, with each panel counted once
        ("bypassed", np.float64),  # of the distinct bytes: those that never enter L2
        ("fresh", np.float64),  # those that no earlier round read
        ("missed", np.float64),  # those that an earlier round read, and that have left L2
        ("panels", np.float64),  # the number of distinct panels
        ("read_again", np.float64),  # last read by this round, and now by the round being counted
    ]
)
ROUND = np.dtype(
    [
        ("a", READS),
        ("b", READS),
        ("number", np.int64),
        ("weight", np.float64),  # how many rounds it stands for
        ("stored_bytes", np.float64),
        ("latest_bytes", np.float64),  # those that it read or stored, and no later round has read
    ]
)
LAST_READ = np.dtype(fields(np.int64, "panel round"))
OPERAND = np.dtype(
    [
        ("element_bytes", np.float64),  # with its share of the scales
        ("cached_bytes", np.float64),  # all of it that passes through L2
        *fields(np.int64, "panels unread_panels"),
        ("bypasses", np.int64),  # whether any of it stays out of L2
    ]
)
REUSE = np.dtype(
    [
        ("a", OPERAND),
        ("b", OPERAND),
        ("stored_per_mac", np.float64),  # bytes of output and partial sums
        ("footprint_bytes", np.float64),  # all that passes through L2
        ("counted", np.int64),  # rounds
        ("cold_rounds", np.int64),  # those up to the one by which A or B has been read whole
        ("oldest", np.int64),  # the earliest round whose panels the round being counted reads again
    ]
)


class History(NamedTuple):
    """The working arrays of a count."""

    rounds: np.ndarray  # of ROUND
    last_a: np.ndarray  # of LAST_READ, by a panel's number modulo the array's length
    last_b: np.ndarray


@inlined
def bypasses_l2(shape: Record, c: Record, schedule: Record, operand: int, group: int) -> bool:
    """Tells whether the kernel keeps an operand out of L2, as some do where only one tile reads each panel."""
    if operand == A:
        return c.l2_bypass == BYPASS_BOTH and schedule.n.tiles == 1
    if c.l2_bypass == NO_BYPASS:
        sizes = shape.k if shape.b_k_major else shape.n | tile_n(c)
        if not c.l2_hint or (c.layout != NZ and sizes % _HINTED_ALIGNMENT):
            return False
        if schedule.splits_last_group and group == shape.groups - 1:
            return False
    return tile_rows_of(schedule.groups, group) == 1 if shape.groups > 1 else tile_m(c) >= shape.m


@compiled
def start_count(shape: Record, c: Record, schedule: Record, history: History, reuse: Record) -> None:
    a, b, slices = reuse.a, reuse.b, schedule.slices if c.algorithm == SPLIT_K else 1
    scale_share = shape.mx * scale_bytes(shape.k) / shape.k
    a.element_bytes, b.element_bytes = shape.bits / 8 + scale_share, shape.b_bits / 8 + scale_share
    used_b = cached_b = 0
    for group in range(shape.groups):
        if shape.groups == 1 or tile_rows_of(schedule.groups, group):
            used_b += shape.b_batches // shape.groups
            cached_b += shape.b_batches // shape.groups * (not bypasses_l2(shape, c, schedule, B, group))
    a.bypasses, b.bypasses = bypasses_l2(shape, c, schedule, A, 0), cached_b < used_b
    a.cached_bytes = a.element_bytes * (1 - a.bypasses) * shape.a_batches * shape.m * shape.k
    b.cached_bytes = b.element_bytes * cached_b * shape.n * shape.k
    a.panels = a.unread_panels = slices * shape.a_batches * schedule.m.tiles
    b.panels, b.unread_panels = slices * shape.b_batches * schedule.n.tiles, slices * used_b * schedule.n.tiles
    for panel in range(min(a.panels, REMEMBERED_PANELS)):
        history.last_a[panel].panel = -1
    for panel in range(min(b.panels, REMEMBERED_PANELS)):
        history.last_b[panel].panel = -1

    outputs = 1.0 * shape.batch * shape.m * shape.n
    stored = outputs * shape.out_bits / 8
    stored += partial_tiles(c, schedule) * min(tile_m(c), shape.m) * min(tile_n(c), shape.n) * SUM_BYTES
    reuse.stored_per_mac = stored / (outputs * shape.k)
    reuse.footprint_bytes = stored + a.cached_bytes + b.cached_bytes
    reuse.footprint_bytes += repacked_bytes(shape, c, A) + repacked_bytes(shape, c, B)
    reuse.counted = reuse.cold_rounds = 0


@compiled
def start_round(history: History, reuse: Record, number: int, weight: float) -> None:
    present = history.rounds[reuse.counted]
    present.number, present.weight, present.stored_bytes, present.latest_bytes = number, weight, 0.0, 0.0
    for reads in (present.a, present.b):
        reads.read = reads.distinct = reads.bypassed = reads.fresh = reads.missed = 0.0
        reads.panels = reads.read_again = 0.0
    reuse.oldest = reuse.counted


@inlined
def count_task(shape: Record, c: Record, schedule: Record, task: Record, history: History, reuse: Record) -> None:
    """Adds a task's reads and stores to the round being counted."""
    present, length = history.rounds[reuse.counted], task.k_end - task.k_start
    present.stored_bytes += reuse.stored_per_mac * task.rows * task.cols * length
    panel_length = shape.k if c.algorithm == STREAM_K else length  # a tile's slices run side by side
    if task.kept != FULL_A or task.loads_resident:
        panel = (task.slice * shape.a_batches + (shape.a_batches > 1) * task.batch) * schedule.m.tiles + task.tile_row
        last = history.last_a[panel & (REMEMBERED_PANELS - 1)]
        present.a.read += reuse.a.element_bytes * task.rows * length
        if reuse.a.bypasses:
            _count_bypass(reuse.a, present.a, last, panel, task.rows * length)
        elif last.panel != panel or last.round != reuse.counted:
            _count_panel(history.rounds, reuse, A, last, panel, task.whole_rows * panel_length)
    if task.kept != FULL_B or task.loads_resident:
        panel = (task.slice * shape.b_batches + (shape.b_batches > 1) * task.batch) * schedule.n.tiles + task.tile_col
        last = history.last_b[panel & (REMEMBERED_PANELS - 1)]
        present.b.read += reuse.b.element_bytes * task.cols * length
        if reuse.b.bypasses and bypasses_l2(shape, c, schedule, B, task.batch % shape.groups):
            _count_bypass(reuse.b, present.b, last, panel, task.cols * length)
        elif last.panel != panel or last.round != reuse.counted:
            _count_panel(history.rounds, reuse, B, last, panel, task.whole_cols * panel_length)


@inlined
def _count_bypass(operand: Record, reads: Record, last: Record, panel: int, elements: int) -> None:
    """Counts a read that does not go through L2, and so is shared with no other."""
    size = elements * operand.element_bytes
    reads.distinct, reads.bypassed, reads.panels = reads.distinct + size, reads.bypassed + size, reads.panels + 1
    operand.unread_panels -= last.panel != panel
    last.panel = panel


@inlined
def _count_panel(rounds: np.ndarray, reuse: Record, name: int, last: Record, panel: int, elements: int) -> None:
    """Counts a round's first read of a panel."""
    present = rounds[reuse.counted]
    operand, reads = (reuse.a, present.a) if name == A else (reuse.b, present.b)
    size = elements * operand.element_bytes
    reads.distinct, reads.panels = reads.distinct + size, reads.panels + 1
    present.latest_bytes += size
    if last.panel != panel:
        reads.fresh += size
        operand.unread_panels -= 1
    else:
        earlier = rounds[last.round]
        (earlier.a if name == A else earlier.b).read_again += size
        earlier.latest_bytes -= size
        reuse.oldest = min(reuse.oldest, last.round)
    last.panel, last.round = panel, reuse.counted


@compiled
def end_round(chip: Record, history: History, reuse: Record) -> None:
    """Works out the misses of the round being counted, from the distance of each earlier round that it repeats."""
    present = history.rounds[reuse.counted]
    present.latest_bytes += present.stored_bytes
    distance = present.latest_bytes
    for index in range(reuse.counted - 1, reuse.oldest - 1, -1):
        earlier = history.rounds[index]
        if earlier.a.read_again or earlier.b.read_again:
            gone = miss_rate(chip, distance)
            present.a.missed += gone * earlier.a.read_again
            present.b.missed += gone * earlier.b.read_again
            earlier.a.read_again = earlier.b.read_again = 0.0
        distance += earlier.latest_bytes
    reuse.counted += 1
    if not reuse.cold_rounds and min(reuse.a.unread_panels, reuse.b.unread_panels) <= 0:
        reuse.cold_rounds = present.number + 1


@compiled
def finish_count(chip: Record, history: History, reuse: Record, followed: int) -> None:
    """Estimates the fresh and missed bytes of the sampled rounds, which come after the first `followed`."""
    reuse.cold_rounds = min(reuse.cold_rounds or followed, followed)
    if reuse.counted <= followed:
        return
    passed = fresh_a = fresh_b = 0.0
    for index in range(followed):
        each = history.rounds[index]
        passed += each.stored_bytes + each.a.fresh + each.b.fresh
        fresh_a, fresh_b = fresh_a + each.a.fresh, fresh_b + each.b.fresh
    # What passes through L2 until one operand has been read whole, and the order must come back to it.
    seen_share = max(fresh_a / max(reuse.a.cached_bytes, 1.0), fresh_b / max(reuse.b.cached_bytes, 1.0))
    gone = miss_rate(chip, passed / min(seen_share, 1.0)) if seen_share else 1.0
    _extrapolate(history, reuse, A, followed, reuse.a.cached_bytes - fresh_a, gone)
    _extrapolate(history, reuse, B, followed, reuse.b.cached_bytes - fresh_b, gone)


@compiled
def _extrapolate(history: History, reuse: Record, name: int, followed: int, unread: float, gone: float) -> None:
    """The sampled rounds read the `unread` bytes evenly, and miss as the later half of the followed rounds did.

    Where those met fresh panels faster than any are left, the order comes back to them, and the share `gone` misses.
    """
    cached = fresh = missed = later_cached = 0.0
    for index in range(followed // 2, reuse.counted):
        each = history.rounds[index]
        reads = each.a if name == A else each.b
        if index < followed:
            cached, fresh, missed = cached + reads.distinct - reads.bypassed, fresh + reads.fresh, missed + reads.missed
        else:
            later_cached += each.weight * (reads.distinct - reads.bypassed)
    fresh_share = min(max(unread, 0.0) / max(later_cached, 1.0), 1.0)
    missed_share = (missed + gone * max(0.0, fresh - fresh_share * cached)) / max(cached, 1.0)
    for index in range(followed, reuse.counted):
        reads = history.rounds[index].a if name == A else history.rounds[index].b
        reads.fresh = fresh_share * (reads.distinct - reads.bypassed)
        reads.missed = min(missed_share, 1.0 - fresh_share) * (reads.distinct - reads.bypassed)
