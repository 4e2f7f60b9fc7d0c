"""What work on a cube core's two vector cores costs. They share each piece of work evenly, so they are one pipe."""

from hwmodel.instructions import VECTOR_CORES
from hwmodel.support.compiled import Record, compiled


@compiled
def vector_cycles(chip: Record, bytes_in: float, pass_bytes: float, bytes_out: float) -> tuple[float, float]:
    """Gives the cycles of the longest of load, arithmetic and store, and those of the other two together.

    `pass_bytes` counts the data once for each operation on it. With two stages in UB the three overlap, so the first
    figure is the time for which the pipe is busy. The second shows only for the last block.
    """
    load, store = bytes_in / chip.vector_rate, bytes_out / chip.vector_rate
    arithmetic = pass_bytes / chip.vector_pass_rate
    longest = max(load, arithmetic, store)
    return longest / VECTOR_CORES, (load + arithmetic + store - longest) / VECTOR_CORES
