"""The tilings that the grouped programs choose for themselves. They size a tile from m, not from a group's rows."""

from ascend_kernels.config import Config
from ascend_kernels.emit.tile_grid import EVEN_COLUMN_UNIT
from ascend_kernels.problem import Problem
from ascend_kernels.targets.cann_samples import hif8_tiler
from ascend_kernels.targets.cann_samples.tiler_steps import (
    BANK_BYTES,
    LINE_BYTES,
    TILE,
    even_tile,
    l0c_buffers,
    round_down,
    values_in,
)
from hwmodel.formats import FRACTAL, MX_GROUP, MX_PAIR
from hwmodel.support.compiled import ceil_div, round_up

_L1_BYTES = 2 * BANK_BYTES
_LOAD_BYTES = 65536  # that the MX tiler wants one load to move


def mx(p: Problem) -> Config:
    base_m = round_up(min(p.m, TILE), FRACTAL)
    base_n = round_up(min(p.n, TILE), FRACTAL if p.trans_b else MX_PAIR)
    base_k = round_up(min(p.k, values_in(p, LINE_BYTES)), MX_PAIR)
    all_steps, scales = ceil_div(p.k, base_k), (base_m + base_n) * base_k // MX_GROUP
    a, b = (side * base_k * p.format.bits // 8 for side in (base_m, base_n))  # bytes of one step, as is `scales`
    wanted = _wanted_depth(p, min(p.m, base_m), base_k), _wanted_depth(p, min(p.n, base_n), base_k)
    depths = _depths(p, wanted, (a, b), scales)
    steps = [min(depth // 2, all_steps) for depth in depths]
    steps_a, steps_b = (each if each == all_steps else round_down(each, min(steps)) for each in steps)

    longer = max(steps_a, steps_b)
    chunks_that_fit = (_L1_BYTES - 2 * steps_a * a - 2 * steps_b * b) // (2 * longer * scales)
    chunks_a, chunks_b = (
        min(127, 2**21 // (side * base_k), ceil_div(all_steps, own))
        for side, own in ((base_m, steps_a), (base_n, steps_b))
    )
    crowded = min(chunks_a, chunks_b) > chunks_that_fit
    window = chunks_that_fit * longer if crowded else max(chunks_a * steps_a, chunks_b * steps_b)
    lengths = {"k_l1_a": steps_a, "k_l1_b": steps_b, "scale_k_l1": window}
    tile = {"base_m": base_m, "base_n": base_n, "base_k": base_k, "l0c_buffers": l0c_buffers(base_m, base_n)}
    return tile | {name: round_up(min(count * base_k, p.k), MX_PAIR) for name, count in lengths.items()}


def mx_3buffer(p: Problem) -> Config | None:
    """The same tiling, if a third slot of each operand fits beside it in a bank."""
    c = mx(p)
    a, b = (values * p.format.bits // 8 for values in (c["base_m"] * c["k_l1_a"], c["base_n"] * c["k_l1_b"]))
    scales = (c["base_m"] + c["base_n"]) * c["scale_k_l1"] // MX_GROUP
    return c if a + b + scales + max(a, b) <= BANK_BYTES else None


def hif8(p: Problem) -> Config:
    return hif8_tiler.buffered(p, *hif8_tiler.first_tile(p))


def mxa8w4(p: Problem) -> Config:
    cores, blocks = p.chip.cores, ceil_div(p.n, TILE)
    if p.n % (TILE * cores) == 0:
        return {"base_m": TILE, "base_n": TILE}
    if p.n > TILE // 2 * cores:
        main = cores * max(p.n // (TILE * cores) - 1, 0)
        evened = 2 * cores if p.n - main * TILE > TILE * cores else cores
    elif p.groups * blocks >= cores:
        return {"base_m": TILE, "base_n": even_tile(p.n, blocks, EVEN_COLUMN_UNIT)}
    else:
        main, evened = 0, max(1, p.n // (TILE // 2))
    widest = TILE if main else even_tile(p.n, evened, EVEN_COLUMN_UNIT)
    return {"base_m": TILE, "base_n": widest, "main_cols": main, "even_cols": evened}


def _wanted_depth(p: Problem, rows: int, base_k: int) -> int:
    """Gives the steps in an operand's two slots at which a load moves enough bytes: a power of two, or all of K."""
    steps = values_in(p, round_up(ceil_div(_LOAD_BYTES, rows), 2 * LINE_BYTES)) // base_k
    return min(1 << (max(2, 2 * steps) - 1).bit_length(), 2 * ceil_div(p.k, base_k))


def _depths(p: Problem, wanted: tuple[int, int], step_bytes: tuple[int, int], scale_bytes: int) -> list[int]:
    """Gives the steps of A and of B that L1 holds. Where rows of K are ragged, the shallower operand goes deeper."""

    def overflows(depths: list[int]) -> bool:
        return depths[0] * step_bytes[0] + depths[1] * step_bytes[1] + max(depths) * scale_bytes > _L1_BYTES

    depths = list(wanted)
    if overflows(depths):
        most = (_L1_BYTES - 1) // (sum(step_bytes) + scale_bytes)
        depths = [1 << (most.bit_length() - 1)] * 2
    low, high = (0, 1) if depths[0] <= depths[1] else (1, 0)
    if p.k % LINE_BYTES and (low == 0 or p.trans_b):
        while 2 * depths[low] * step_bytes[low] + depths[high] * (step_bytes[high] + scale_bytes) <= _L1_BYTES:
            depths[low] *= 2
        if overflows(depths):
            depths[low] = depths[high]
    return depths
