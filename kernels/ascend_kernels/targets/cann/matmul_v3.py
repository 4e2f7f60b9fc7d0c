"""MatMulV3's kernels. The operator checks almost nothing in a bank entry, so these rules are all that guards it."""

import numpy as np

from ascend_kernels.config import NZ, Config, depth_b, l0b_slots, l1_m, l1_n
from ascend_kernels.field import UNVARIED, Derivation, Value
from ascend_kernels.kernel import LADDER, Kernel
from ascend_kernels.problem import Problem
from ascend_kernels.rule import rule
from ascend_kernels.targets.cann.bank import sizes_sharing_key
from ascend_kernels.targets.cann.knowledge import BLOCK_ORDERS, knowledge_of
from ascend_kernels.targets.cann.paths import default_tiling
from ascend_kernels.targets.cann.repacking import element_bytes, repacks_a, repacks_b
from ascend_kernels.targets.cann.tiler import BIAS_L1_BYTES
from ascend_kernels.targets.shared import Accepts, nested_chunks, only, whole_blocks, whole_steps
from hwmodel.support.compiled import Ints, Record

MAX_INT = 2**31 - 1


@rule("CANN sizes", "a size is {value}, and the operator's int fields hold {limit}")
def sizes_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return np.maximum(np.maximum(p.m, p.k), p.n), MAX_INT


def operand_slot_bytes(p: Problem, c: Record) -> Ints:
    return (l1_m(c) * c.k_l1_a * c.buffer_depth + l1_n(c) * c.k_l1_b * depth_b(c)) * element_bytes(p)


@rule("MatMulV3 L1", "the slots of A and B need {value} bytes, and the operator leaves them {limit}")
def slots_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return operand_slot_bytes(p, c), p.room("l1") - p.bias * BIAS_L1_BYTES


@rule("CANN slots", "an operand has {value} slots in L1 or L0, and the operator has at most {limit}")
def two_slots(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return np.maximum(np.maximum(c.buffer_depth, depth_b(c)), np.maximum(c.l0_buffers, l0b_slots(c))), 2


@rule("MatMulV3 shuffle", "shuffle_k does not go with an operand that is repacked")
def shuffles_without_repacking(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.shuffle_k & (c.repack_a | c.repack_b), 0


def _default(p: Problem, nz: bool = False) -> Config | None:
    tiling = default_tiling(p, nz)
    if isinstance(tiling, str):
        return None
    tile, (steps_a, steps_b), (rows, cols) = tiling.tile, tiling.steps, tiling.block or (0, 0)
    return {
        **{"base_m": tile.m, "base_n": tile.n, "base_k": tile.k},
        **{"k_l1_a": steps_a * tile.k, "k_l1_b": steps_b * tile.k},
        **{"order": BLOCK_ORDERS[0], "block_m": rows, "block_n": cols, "layout": "nz" if nz else "nd"},
    }


SETTINGS: dict[str, Value | Derivation] = {
    "split_flags": True,
    "repack_a": lambda p, c: repacks_a(p) * 1,
    "repack_b": lambda p, c: repacks_b(p) * (c.layout != NZ),
}
# The layout of the weights is the caller's to choose. A bank cannot change it, so a search does not try the other.
SETTABLE = dict.fromkeys(("layout", "buffer_depth", "buffer_depth_b", "l0_buffers", "l0_buffers_b"), UNVARIED)
RULES = (
    sizes_fit,
    *whole_blocks("MatMulV3 tile", "base_k"),
    two_slots,
    only("l0c_buffers", 1, 2),
    whole_steps("k_l1_a", "MatMulV3 steps"),
    whole_steps("k_l1_b", "MatMulV3 steps"),
    nested_chunks("MatMulV3 steps"),
    slots_fit,
)

BASE = Kernel(
    "matmul_v3",
    "cann",
    tunes={
        **SETTABLE,
        **dict.fromkeys(("base_m", "base_n", "base_k", "k_l1_a", "k_l1_b", "cores", "block_m", "block_n"), LADDER),
        "l0c_buffers": (1, 2),
        "order": BLOCK_ORDERS,
        "shuffle_k": UNVARIED,  # CANN 8.1 lacks it, and falls back on its own tiling
    },
    fixed={**SETTINGS, "unit_flag": True},
    own_rules=(*RULES, only("order", *BLOCK_ORDERS), shuffles_without_repacking),
    refusal=Accepts(
        {"fp16": ("fp16", "fp32"), "bf16": ("bf16", "fp32"), "fp32": ("fp32",), "tf32": ("fp32",)},
        features=("fp32 bias", "fp16 bias"),
    ),
    vendor_tiling=_default,
    nz_tiling=lambda p: _default(p, nz=True),
    tiling_data=knowledge_of,
    retilable=lambda p: len(sizes_sharing_key(p, "k")) == 1,  # an entry holds k itself, as singleCoreK
)
