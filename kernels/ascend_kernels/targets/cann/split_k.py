"""MatMulV3's two split-K kernels. A search tries the vendor's patterns, and `--set` may depart from them.

A *pattern* has 128 x 128 MMADs of 256 bytes of K. Its name gives the operand that is held, the MMADs along that
operand's side of an L1 tile, and the MMADs along K: MK33, NK33, MK24 and MK14.
"""

from dataclasses import replace

import numpy as np

from ascend_kernels.config import HOLDS_A, depth_b, l1_m, l1_n, tile_m, tile_n
from ascend_kernels.field import LADDER, UNVARIED, Derivation
from ascend_kernels.problem import Problem
from ascend_kernels.rule import at_least, hazard, rule
from ascend_kernels.targets.cann.matmul_v3 import BASE, RULES, SETTABLE, SETTINGS
from ascend_kernels.targets.cann.repacking import element_bytes
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints, Record, ceil_div, round_up

SIDE, STEP_BYTES = 128, 256


def _pattern_steps(c: Record) -> Ints:
    return np.where(np.maximum(c.step_m, c.step_n) == 3, 3, 4)


# What step_m and step_n make of the other fields. These are tuned but unvaried, so this only fills them in.
_PATTERN: dict[str, Derivation] = {
    "base_m": lambda p, c: SIDE,
    "base_n": lambda p, c: SIDE,
    "base_k": lambda p, c: STEP_BYTES // element_bytes(p),
    "k_l1_a": lambda p, c: _pattern_steps(c) * c.base_k,
    "buffer_depth": lambda p, c: np.where(c.step_m > 1, 1, 2),
    "buffer_depth_b": lambda p, c: np.where(c.step_n > 1, 1, 2),
}


@hazard(
    "untried pattern",
    "this is none of the vendor's split-K patterns, and 3% of such entries failed on a 910B3",
    cleared_by_check=True,
)
def untried_pattern(p: Problem, c: Record) -> tuple[Ints, Ints]:
    departs = (c.step_m > 3) | ((c.step_n != 1) & ((c.step_n != 3) | (c.step_m != 1)))
    for name, setting in _PATTERN.items():
        departs = departs | ((depth_b(c) if name == "buffer_depth_b" else getattr(c, name)) != setting(p, c))
    return departs, 0


@rule("MatMulV3 split-K", "k {k} makes {value} slices of {k_l1_a}, and this kernel needs {limit}", at_least)
def has_slices(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return ceil_div(p.k, c.k_l1_a), 2


@rule("MatMulV3 split-K", "core_m is {core_m} and core_n {core_n}, and an entry needs both", at_least)
def has_rectangle(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return np.minimum(c.core_m, c.core_n), 1


def _columns_for_all_cores(p: Problem, c: Record) -> Ints:
    across = np.maximum(p.chip.cores // ceil_div(p.m, tile_m(c)), 1)
    return np.maximum(round_up(ceil_div(p.n, across), c.base_n), l1_n(c))


def _busy_cores(p: Problem, c: Record) -> Ints:
    return np.minimum(ceil_div(p.m, tile_m(c)) * ceil_div(p.n, tile_n(c)), p.chip.cores)


_TUNES = {**SETTABLE, **dict.fromkeys((*_PATTERN, "core_m", "core_n", "cores"), UNVARIED), "l0c_buffers": (2,)}
_RULES = (*RULES, has_slices, has_rectangle)

CORE_SPLIT_K = replace(
    BASE,
    name="matmul_v3_core_split_k",
    tunes={**_TUNES, "step_m": (1, 2, 3), "step_n": (1, 3), "core_m": LADDER},
    fixed={
        **SETTINGS,
        **_PATTERN,
        **{"algorithm": "core_split_k", "order": "row", "cores": _busy_cores},
        **{"core_m": lambda p, c: l1_m(c), "core_n": _columns_for_all_cores},
    },
    own_rules=_RULES,
    hazards=(untried_pattern,),
    vendor_tiling=lambda p: None,
    nz_tiling=None,
    retilable=lambda p: True,
)


def _panel_m(p: Problem, c: Record) -> Ints:
    return np.where(c.held == HOLDS_A, l1_m(c), round_up(p.m, FRACTAL))


def _panel_n(p: Problem, c: Record) -> Ints:
    return np.where(c.held == HOLDS_A, round_up(p.n, FRACTAL), l1_n(c))


@rule("MatMulV3 panel", "a panel of {core_m} x {core_n} must be one L1 tile of the held operand, and within the other")
def panel_is_one_strip(p: Problem, c: Record) -> tuple[Ints, Ints]:
    along_n = (tile_m(c) == l1_m(c)) & (tile_n(c) <= round_up(p.n, c.base_n))
    along_m = (tile_n(c) == l1_n(c)) & (tile_m(c) <= round_up(p.m, c.base_m))
    return ~np.where(c.held == HOLDS_A, along_n, along_m), 0


@rule(
    "MatMulV3 split-K",
    "cores is {value}, outside 2 to the {limit} slices of K",  # on a 910B3, 37 of 41 entries with one core failed
    lambda cores, slices: (cores >= 2) & (cores <= slices),
)
def cores_have_slices(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.cores, ceil_div(p.k, c.k_l1_a)


def _cores_for_slices(p: Problem, c: Record) -> Ints:
    """Gives the fewest cores with which none has more slices than if all ran. Each adds a copy of the panel."""
    slices = ceil_div(p.k, c.k_l1_a)
    return ceil_div(slices, ceil_div(slices, p.chip.cores))


@hazard(
    "unexplained failures",
    "about 1% of deterministic split-K entries failed on a 910B3, for no known cause",
    cleared_by_check=True,
)
def sometimes_fails(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.cores, 0


SPLIT_K = replace(
    CORE_SPLIT_K,
    name="matmul_v3_split_k",
    tunes={**_TUNES, "held": ("a", "b")},
    fixed={
        **SETTINGS,
        **_PATTERN,
        **{"algorithm": "panel_split_k", "order": "row", "core_m": _panel_m, "core_n": _panel_n},
        "cores": _cores_for_slices,
        "step_m": lambda p, c: np.where(c.held == HOLDS_A, 3, 1),
        "step_n": lambda p, c: np.where(c.held == HOLDS_A, 1, 3),
    },
    own_rules=(*_RULES, panel_is_one_strip, cores_have_slices),
    hazards=(untried_pattern, sometimes_fails),
)
