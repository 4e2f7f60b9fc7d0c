"""What a transfer between global memory and a core costs: row length, pitch, L2 misses and shared bandwidth."""

import numpy as np

from hwmodel.chips.chip import Chip, family_files
from hwmodel.formats import BLOCK_BYTES
from hwmodel.instructions import OPERAND_NAMES
from hwmodel.support.compiled import Record, compiled, fields
from hwmodel.timing.requests import LINE_BYTES, SECTOR_BYTES, extra_requests, lowest_bit

WORST_PITCH_BYTES = 65536  # rows this far apart, or any multiple of it, all meet in the same part of L2
# These exponents were chosen by cross-validation on the shipped measurements.
_EVENNESS_POWER = 1.5  # how fast crowding fades as the pitch's largest power of two falls
_L2_EDGE_POWER = 8  # how sharply misses set in where the data outgrows L2
_L2_PATHS_POWER = 0.5  # how L2's bandwidth grows with the cores of a part; only 20 and 24 were measured
_CONTENTION_POWER = 6  # how close to a shared limit queues begin to form

_TIMING = " ".join(dict.fromkeys(name for file in family_files().values() for name in file["constants"]))
CONSTANTS = np.dtype(fields(np.float64, f"{_TIMING} cores clock_mhz hbm_tb_s l2_bytes"))

# One operand in global memory, and what its bytes cost at present.
REGION = np.dtype(
    [
        *fields(np.int64, "bits k_major blocked pitch"),  # the pitch is in bytes
        ("cuts_requests", np.int64),  # whether its rows are cut as `requests` describes
        ("worst_start", np.float64),  # see `extra_requests`
        # For one core alone: a byte that it uses, and one that it does not use in the lines and sectors of a row.
        *fields(np.float64, "cycles_per_byte cycles_per_line_waste cycles_per_sector_waste"),
        *fields(np.float64, "cycles_per_request cycles_per_row"),  # a request beyond one for each line; any row
        ("usual_row_bytes", np.int64),
        ("usual_extra_requests", np.float64),  # of a row of that length, counted once
        ("floor_per_byte", np.float64),  # cycles, with all cores at work
        ("least_cycles", np.float64),  # of one load
    ]
)
REGIONS = len(OPERAND_NAMES)


def constants_of(chip: Chip) -> np.ndarray:
    """The chip as one CONSTANTS record."""
    values = vars(chip) | dict(chip.timing)
    return np.array([tuple(values[name] for name in CONSTANTS.names or ())], CONSTANTS)


@compiled
def describe_region(region: Record, bits: int, k_major: int, blocked: bool, pitch: int) -> None:
    """Sets how an operand lies in memory, and clears its prices."""
    region.bits, region.k_major, region.blocked, region.pitch = bits, k_major, blocked, pitch
    region.cuts_requests = region.usual_row_bytes = 0
    region.cycles_per_byte = region.cycles_per_line_waste = region.cycles_per_sector_waste = 0.0
    region.cycles_per_request = region.cycles_per_row = region.usual_extra_requests = region.worst_start = 0.0
    region.floor_per_byte = region.least_cycles = 0.0


@compiled
def count_requests(chip: Record, region: Record, row_bytes: int, rounds: int) -> None:
    """Prepares A or B for `price_reads`: counts the requests of its usual row, in a run of so many rounds.

    A tile whose rows run across K keeps its alignment from first to last, and the run waits for the worst one.
    Over many rounds each core gets good and bad tiles.
    """
    region.cuts_requests = chip.cuts_requests > 0
    region.worst_start = 0.0 if region.k_major else 1.0 / np.sqrt(rounds)
    region.usual_row_bytes, region.usual_extra_requests = row_bytes, _counted_requests(region, row_bytes)
    region.cycles_per_request = chip.request_cycles
    region.cycles_per_row = chip.block_row_cycles if region.pitch == BLOCK_BYTES and not region.blocked else 0.0


@compiled
def _is_one_stream(region: Record, row_bytes: int) -> bool:
    """Whether the rows follow each other in memory, and are read as one."""
    if region.blocked:
        return True
    return row_bytes >= region.pitch and not (region.cuts_requests and LINE_BYTES % max(1, region.pitch))


@compiled
def _counted_requests(region: Record, row_bytes: int) -> float:
    if not region.cuts_requests or _is_one_stream(region, row_bytes):
        return 0.0
    return extra_requests(region.pitch, row_bytes, region.worst_start)


@compiled
def _extra_requests(region: Record, row_bytes: int) -> float:
    return region.usual_extra_requests if row_bytes == region.usual_row_bytes else _counted_requests(region, row_bytes)


@compiled
def wasted_bytes(region: Record, row_bytes: int, unit: int) -> int:
    """What a row touches but does not use of its lines or sectors, averaged over where rows start."""
    return 0 if _is_one_stream(region, row_bytes) else unit - lowest_bit(region.pitch | row_bytes | unit)


@compiled
def row_waste(region: Record, row_bytes: int) -> float:
    return wasted_bytes(region, row_bytes, LINE_BYTES) / row_bytes


@compiled
def request_waste(region: Record, row_bytes: int) -> float:
    """The bytes that a row's requests could carry and do not, for each byte that they do."""
    return row_waste(region, row_bytes) + _extra_requests(region, row_bytes) * LINE_BYTES / row_bytes


@compiled
def waste_cycles(region: Record, row_bytes: int) -> float:
    """What one row costs beyond its own bytes."""
    cycles = region.cycles_per_row + _extra_requests(region, row_bytes) * region.cycles_per_request
    cycles += wasted_bytes(region, row_bytes, LINE_BYTES) * region.cycles_per_line_waste
    return cycles + wasted_bytes(region, row_bytes, SECTOR_BYTES) * region.cycles_per_sector_waste


@compiled
def miss_rate(chip: Record, distance: float) -> float:
    """The share of data that has left L2 after `distance` other bytes went through it."""
    pressure = (distance / (chip.l2_share * chip.l2_bytes)) ** _L2_EDGE_POWER
    return pressure / (1.0 + pressure)


@compiled
def _crowding(chip: Record, region: Record, row_bytes: int) -> float:
    """Rows a large power of two apart fall in few parts of L2. Rows of several lines reach more of them."""
    if region.blocked or row_bytes >= region.pitch:
        return 1.0
    evenness = min(1.0, lowest_bit(region.pitch) / WORST_PITCH_BYTES)
    return 1.0 + chip.even_pitch_cost * evenness**_EVENNESS_POWER * min(1.0, LINE_BYTES / row_bytes) ** 2


@compiled
def waited_share(chip: Record, sharers: float, staggered: int, in_step: bool) -> float:
    """The share of its data's misses that a core waits for, where `sharers` cores read the same data.

    One of them takes each miss and the others wait for it, less so once they are no longer `in_step`. Staggering
    spares one of them: neighbours start only a span apart, and soon catch up with a core that misses.
    """
    waiting = max(0.0, sharers - 1.0 - staggered) * (1.0 if in_step else chip.drifted_miss_wait)
    return (1.0 + chip.shared_miss_wait * waiting) / sharers


@compiled
def price_reads(chip: Record, region: Record, row_bytes: int, slow: float) -> float:
    """Sets the region's prices for one core alone, and gives that of a byte in rows of this length.

    `slow` is the share of its reads for which the core waits for HBM. That wait is a time, whatever the core's clock.
    """
    crowding = _crowding(chip, region, row_bytes)
    misses = crowding * slow * chip.clock_mhz / (chip.miss_rate * chip.memory_clock_mhz)
    hits = crowding * (1.0 - slow) / chip.hit_rate
    region.cycles_per_byte = misses + hits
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
    return (1.0 + chip.l2_row_cost * request_waste(region, row_bytes)) * _crowding(chip, region, row_bytes)


@compiled
def same_address_cycles_per_byte(chip: Record, region: Record, row_bytes: int, sharers: float, panels: float) -> float:
    """Requests for one line are served one after another, which limits how fast its readers move on.

    `sharers` cores read each of the `panels` that are in use at once. On a 910B, narrow panels across K queue for
    the lines that they share too.
    """
    if region.cuts_requests and not region.k_major and not region.blocked:
        sharers *= max(1.0, min(panels, min(LINE_BYTES, region.pitch) / row_bytes))
    return chip.same_address_cycles * sharers * (1.0 + request_waste(region, row_bytes)) / LINE_BYTES


@compiled
def store_cycles_per_byte(chip: Record, region: Record, writers: float) -> float:
    rate = min(chip.store_rate, chip.store_l2_rate * chip.cores / writers)
    return (chip.odd_pitch_store if region.pitch % BLOCK_BYTES else 1.0) / rate


@compiled
def l2_bytes_per_cycle(chip: Record) -> float:
    """L2 keeps its pace whatever the cores' clock, and a part with more cores has more paths to it."""
    paths = (chip.cores / chip.l2_rate_cores) ** _L2_PATHS_POWER
    return chip.l2_rate * paths * chip.memory_clock_mhz / chip.clock_mhz


@compiled
def shared_cycles(chip: Record, hbm_bytes: float, l2_bytes: float) -> float:
    """The least time in which the whole chip moves these bytes."""
    hbm_rate = chip.hbm_share * chip.hbm_tb_s * 1e6 / chip.clock_mhz
    return max(hbm_bytes / hbm_rate, l2_bytes / l2_bytes_per_cycle(chip))


@compiled
def contended(alone: float, shared: float) -> float:
    """The longer of a core's own time and the shared limit. Queues form before the limit is reached."""
    return (alone**_CONTENTION_POWER + shared**_CONTENTION_POWER) ** (1 / _CONTENTION_POWER)
