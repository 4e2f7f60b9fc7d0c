"""What a transfer between global memory and a core costs: row length, pitch, L2 misses and shared bandwidth."""

import numpy as np

from hwmodel.chips.chip import Chip, family_files
from hwmodel.formats import BLOCK_BYTES
from hwmodel.instructions import OPERAND_NAMES
from hwmodel.support.compiled import Record, compiled, fields

LINE_BYTES = 512
SECTOR_BYTES = 128  # the smallest request
WORST_PITCH_BYTES = 65536  # rows this far apart, or any multiple of it, all meet in the same part of L2

_TIMING = " ".join(next(iter(family_files().values()))["constants"])
CONSTANTS = np.dtype(fields(np.float64, f"{_TIMING} cores clock_mhz hbm_tb_s l2_bytes"))

# One operand in global memory, and what its bytes cost at present.
REGION = np.dtype(
    [
        *fields(np.int64, "bits k_major blocked pitch"),
        # For one core alone: a byte that it uses, and one that it does not use in the lines and sectors of a row.
        *fields(np.float64, "cycles_per_byte cycles_per_line_waste cycles_per_sector_waste"),
        ("floor_per_byte", np.float64),  # with all cores at work
    ]
)
REGIONS = len(OPERAND_NAMES)


def constants_of(chip: Chip) -> np.ndarray:
    """The chip as one CONSTANTS record."""
    values = vars(chip) | dict(chip.timing)
    return np.array([tuple(values[name] for name in CONSTANTS.names or ())], CONSTANTS)


@compiled
def lowest_bit(value: int) -> int:
    return value & -value


@compiled
def wasted_bytes(region: Record, row_bytes: int, unit: int) -> int:
    """What a row touches but does not use of its lines or sectors, averaged over where rows start."""
    if region.blocked or row_bytes >= region.pitch:
        return 0
    return unit - lowest_bit(region.pitch | row_bytes | unit)


@compiled
def row_waste(region: Record, row_bytes: int) -> float:
    return wasted_bytes(region, row_bytes, LINE_BYTES) / row_bytes


@compiled
def waste_cycles(region: Record, row_bytes: int) -> float:
    """What one row costs beyond its own bytes."""
    in_lines = wasted_bytes(region, row_bytes, LINE_BYTES) * region.cycles_per_line_waste
    return in_lines + wasted_bytes(region, row_bytes, SECTOR_BYTES) * region.cycles_per_sector_waste


@compiled
def miss_rate(chip: Record, distance: float) -> float:
    """The share of data that has left L2 after `distance` other bytes went through it."""
    pressure = (distance / (chip.l2_share * chip.l2_bytes)) ** 5
    return pressure / (1.0 + pressure)


@compiled
def _crowding(chip: Record, region: Record, row_bytes: int) -> float:
    """Rows a large power of two apart fall in few parts of L2. Rows of several lines reach more of them."""
    if region.blocked or row_bytes >= region.pitch:
        return 1.0
    evenness = min(1.0, lowest_bit(region.pitch) / WORST_PITCH_BYTES)
    return 1.0 + chip.even_pitch_cost * evenness**2 * min(1.0, LINE_BYTES / row_bytes)


@compiled
def price_reads(chip: Record, region: Record, row_bytes: int, missed: float, sharers: float, staggered: int) -> float:
    """Sets the region's prices for one core alone, and gives that of a byte in rows of this length.

    Of `sharers` cores that read the same data, one takes each miss and the others wait for it. Staggering spares
    one of them: neighbours start only a span apart, and soon catch up with a core that misses.
    """
    waiting = max(0.0, sharers - 1.0 - staggered)
    slow = missed * (1.0 + chip.shared_miss_wait * waiting) / sharers
    crowding = _crowding(chip, region, row_bytes)
    misses, hits = crowding * slow / chip.miss_rate, crowding * (1.0 - slow) / chip.hit_rate
    odd_pitch = not region.blocked and region.pitch % BLOCK_BYTES
    region.cycles_per_byte = max(misses + hits, 1.0 / chip.odd_pitch_rate if odd_pitch else 0.0)
    # The next chunk along K uses the rest of a missed line. Across K, the rest belongs to other tiles.
    miss_row_cost = chip.miss_row_cost if region.k_major else chip.row_cost
    region.cycles_per_line_waste = hits * chip.row_cost + misses * miss_row_cost
    region.cycles_per_sector_waste = max(0.0, 1.0 / chip.hit_rate - region.cycles_per_line_waste)
    return region.cycles_per_byte + waste_cycles(region, row_bytes) / row_bytes


@compiled
def hbm_load(chip: Record, region: Record, row_bytes: int) -> float:
    """How many bytes of HBM's bandwidth a missed byte takes. Half lines cost little, and quarters much."""
    waste = row_waste(region, row_bytes)
    return 1.0 + waste * min(1.0, chip.hbm_row_cost * waste)


@compiled
def l2_load(chip: Record, region: Record, row_bytes: int) -> float:
    """How many bytes of L2's bandwidth a read byte takes."""
    return (1.0 + chip.l2_row_cost * row_waste(region, row_bytes)) * _crowding(chip, region, row_bytes)


@compiled
def same_address_cycles_per_byte(chip: Record, region: Record, row_bytes: int, sharers: float) -> float:
    """Requests for one line are served one after another, which limits how fast its readers move on."""
    return chip.same_address_cycles * sharers * (1.0 + row_waste(region, row_bytes)) / LINE_BYTES


@compiled
def store_cycles_per_byte(chip: Record, region: Record, writers: float) -> float:
    rate = min(chip.store_rate, chip.store_l2_rate * chip.cores / writers)
    return (chip.odd_pitch_store if region.pitch % BLOCK_BYTES else 1.0) / rate


@compiled
def shared_cycles(chip: Record, hbm_bytes: float, l2_bytes: float) -> float:
    """The least time in which the whole chip moves these bytes."""
    hbm_rate = chip.hbm_share * chip.hbm_tb_s * 1e6 / chip.clock_mhz
    return max(hbm_bytes / hbm_rate, l2_bytes / chip.l2_rate)


@compiled
def contended(alone: float, shared: float) -> float:
    """The longer of a core's own time and the shared limit. Queues form before the limit is reached."""
    return (alone**6 + shared**6) ** (1 / 6)


@compiled
def reduce_cycles(chip: Record, partial_bytes: float, tiles: int) -> float:
    """The barrier after all K slices, then the vector cores adding up the partial sums of `tiles` output tiles."""
    rate = min(tiles * chip.reduce_rate, 2 * chip.cores * chip.vector_rate)
    return chip.reduce_us * chip.clock_mhz + partial_bytes / rate
