"""What a transfer between global memory and a core costs: row length, pitch, L2 misses and shared bandwidth."""

import numpy as np

from hwmodel.chip import Chip, family_files
from hwmodel.compiled import Record, compiled, fields
from hwmodel.formats import BLOCK_BYTES
from hwmodel.instructions import OPERAND_NAMES

LINE_BYTES = 512
WORST_PITCH_BYTES = 65536  # rows this far apart, or any multiple of it, all meet in the same part of L2

_TIMING = " ".join(next(iter(family_files().values()))["constants"])
CONSTANTS = np.dtype(fields(np.float64, f"{_TIMING} cores clock_mhz hbm_tb_s l2_bytes"))

# One operand in global memory, and what its bytes cost at present.
REGION = np.dtype(
    [
        *fields(np.int64, "bits k_major blocked pitch"),
        ("cycles_per_byte", np.float64),  # for one core alone, with full rows
        ("floor_per_byte", np.float64),  # its share of the time that HBM and L2 need for all cores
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
def row_waste(region: Record, row_bytes: int) -> float:
    """Bytes of the lines that a row touches but does not use, per byte that it uses, averaged over where rows start."""
    if region.blocked or row_bytes >= region.pitch:
        return 0.0
    return (LINE_BYTES - lowest_bit(region.pitch | row_bytes | LINE_BYTES)) / row_bytes


@compiled
def miss_rate(chip: Record, distance: float) -> float:
    """The share of data that has left L2 after `distance` other bytes went through it."""
    pressure = (distance / (chip.l2_share * chip.l2_bytes)) ** 3
    return pressure / (1.0 + pressure)


@compiled
def read_cycles_per_byte(chip: Record, region: Record, missed: float, sharers: float, staggered: int) -> float:
    """Of `sharers` cores that read the same data, one takes each miss. The others wait for it too, unless staggered."""
    wait = 0.0 if staggered else chip.shared_miss_wait
    slow = missed * (1.0 / sharers + wait * (1.0 - 1.0 / sharers))
    cycles = slow / chip.miss_rate + (1.0 - slow) / chip.hit_rate
    if region.blocked:
        return cycles
    if region.pitch % BLOCK_BYTES:
        return cycles * chip.odd_pitch_load
    return cycles * (1.0 + chip.even_pitch_cost * min(1.0, lowest_bit(region.pitch) / WORST_PITCH_BYTES))


@compiled
def store_cycles_per_byte(chip: Record, region: Record, writers: float) -> float:
    rate = min(chip.store_rate, chip.store_l2_rate * chip.cores / writers)
    return (chip.odd_pitch_store if region.pitch % BLOCK_BYTES else 1.0) / rate


@compiled
def shared_cycles(chip: Record, hbm_bytes: float, l2_bytes: float) -> float:
    """The least time in which the whole chip moves these bytes."""
    hbm_rate = chip.hbm_share * chip.hbm_tb_s * 1e6 / chip.clock_mhz
    return max(hbm_bytes / hbm_rate, l2_bytes / (chip.l2_rate * chip.cores))


@compiled
def reduce_cycles(chip: Record, partial_bytes: float, cores: int) -> float:
    """The barrier after all K slices, then two vector cores to each cube core adding up the partial tiles."""
    return chip.reduce_us * chip.clock_mhz + partial_bytes / (2 * cores * chip.vector_rate)
