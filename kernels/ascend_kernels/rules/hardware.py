"""The rules that hold for every kernel, in the order in which a rejection is counted. Alignment rules live here."""

import numpy as np

from ascend_kernels.config import (
    BODY_FIELDS,
    EVEN,
    FIELDS,
    FULL_A,
    GEMV,
    K_TAIL,
    NZ,
    SCHEDULE_FIELDS,
    SPLIT_K,
    STREAM_K,
)
from ascend_kernels.emit import memory_map
from ascend_kernels.emit.memory_map import k_granule, row_granule
from ascend_kernels.emit.tile_grid import GRID_RULES, k_cut_is_plain, slice_length, tile_count
from ascend_kernels.field import Number
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import Rule, at_least, multiple_of, rule
from ascend_kernels.rules import groups, slices
from hwmodel.formats import FRACTAL, MX_PAIR
from hwmodel.support.compiled import Ints, Record, round_up

MAX_MMAD_K = 4095
MAX_SCALE_WINDOW = 131072  # a scale load keeps its L1 pitch, half of this, in 16 bits


def _in_range(*names: str) -> list[Rule]:
    def bounded(field: Number) -> Rule:
        return Rule(
            "R1 range",
            f"{field.name} is {{value}}, outside {field.low} to {{limit}}",
            lambda p, c: (getattr(c, field.name), field.high_on_chip(p) if field.high_on_chip else field.high),
            lambda value, limit: (value >= field.low) & (value <= limit),
        )

    return [bounded(field) for name in names if isinstance(field := FIELDS[name], Number)]


def _whole_bytes(size: str, contiguous: str) -> Rule:
    def check(p: Problem, c: Record) -> tuple[Ints, Ints]:
        packed = {"k": True, "m": p.trans_a, "n": not p.trans_b}[size]
        return getattr(p, size), 2 if (p.format if size == "m" else p.format_b).bits < 8 and packed else 1

    return Rule("R13 nibbles", f"{size} is {{value}}, and 4-bit values need it even{contiguous}", check, multiple_of)


def _k_aligned(name: str) -> Rule:
    def check(p: Problem, c: Record) -> tuple[Ints, Ints]:
        length, granule = getattr(c, name), k_granule(shape_of(p))
        if p.format.mx or p.format.bits < 8 or p.widens_b or np.all(length % granule == 0):
            return length, granule
        # A length that is never used as an offset needs no alignment.
        all_sliced = (c.algorithm == SPLIT_K) | ((c.algorithm == STREAM_K) & (tile_count(p, c) < c.cores))
        longest = np.where(all_sliced & (c.k_cut == EVEN), slice_length(shape_of(p), c), p.k)
        single_step = (longest <= c.base_k) & (round_up(longest, granule) <= np.minimum(c.k_l1_a, c.k_l1_b))
        whole_blocks = 2 if p.format.bits == 8 and name != "base_k" else 1  # a slot of 16 rows ends on 32 bytes
        return length, np.where(single_step & (c.algorithm != GEMV), whole_blocks, granule)

    return Rule("R2 K alignment", name + " is {value}, not a multiple of {limit}", check, multiple_of)


@rule("R3 tile alignment", "base_m is {value}, not a multiple of {limit}", multiple_of)
def base_m_aligned(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_m, row_granule(shape_of(p), not p.trans_a)


@rule("R3 tile alignment", "base_n is {value}, not a multiple of {limit}", multiple_of)
def base_n_aligned(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_n, row_granule(shape_of(p), p.trans_b)


@rule("R7 MMAD size", "base_k is {value}, and one MMAD takes at most {limit}")
def mmad_size(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_k, MAX_MMAD_K - MAX_MMAD_K % k_granule(shape_of(p))


@rule("R1 range", "base_k is {value}, longer than an L1 chunk of {limit}")
def step_within_chunk(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_k, np.minimum(c.k_l1_a, c.k_l1_b)


@rule("R4 scale window", "scale_k_l1 is {value}, shorter than an L1 chunk of {limit}", at_least)
def window_covers_chunk(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (c.scale_k_l1, np.maximum(c.k_l1_a, c.k_l1_b)) if p.format.mx else (0, 0)


@rule("R4 scale window", "scale_k_l1 is {value}, not a multiple of {limit}", multiple_of)
def window_aligned(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.scale_k_l1 if p.format.mx else 0, MX_PAIR


@rule("R4 scale window", "scale_k_l1 is {value}, and a scale load spans at most {limit}")
def window_pitch(p: Problem, c: Record) -> tuple[Ints, Ints]:
    one_block = (c.base_m == FRACTAL) & (c.base_n == FRACTAL)
    return p.format.mx and c.scale_k_l1 * (1 - one_block), MAX_SCALE_WINDOW - 1


@rule("NZ weights", "NZ weights cannot hold fp32, FP8 E5M2 or HiFloat8 values")
def nz_format(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (c.layout == NZ) & (p.dtype_b in ("fp32", "tf32", "fp8_e5m2", "hif8")), 0


@rule("GEMV", "gemv needs m = 1, base_m 16, and A neither transposed nor resident; m is {m} and base_m {base_m}")
def gemv_has_vector(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (c.algorithm == GEMV) & ((p.m > 1) | p.trans_a | (c.base_m != FRACTAL) | (c.full_load == FULL_A)), 0


@rule("k_tail", "k_tail drains half tiles through the unit flag, so it needs unit_flag")
def k_tail_has_unit_flag(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (c.algorithm == K_TAIL) & (c.unit_flag == 0), 0


# A field's range is checked just ahead of the first rule that reads it. The other fields need no place of their own.
_RANGED_EARLY = (
    *("base_m", "base_n", "l0c_buffers", "l0_buffers", "l0_buffers_b", "base_k"),
    *("buffer_depth", "k_l1_a", "k_l1_b"),
)
HARDWARE_RULES = (
    _whole_bytes("k", ""),
    _whole_bytes("m", " when A is transposed"),
    _whole_bytes("n", " when B is not transposed"),
    nz_format,
    groups.groups_run_whole_tiles,
    k_cut_is_plain,
    *slices.METHOD_RULES,
    *_in_range("base_m", "base_n"),
    base_m_aligned,
    base_n_aligned,
    groups.groups_have_base_tiles,
    gemv_has_vector,
    memory_map.bias_fits,
    memory_map.channel_scales_fit,
    *_in_range("l0c_buffers"),
    memory_map.l0c_fits,
    k_tail_has_unit_flag,
    *_in_range("l0_buffers", "l0_buffers_b", "base_k"),
    _k_aligned("base_k"),
    memory_map.l0a_fits,
    memory_map.l0b_fits,
    mmad_size,
    *_in_range("buffer_depth", "k_l1_a", "k_l1_b"),
    _k_aligned("k_l1_a"),
    _k_aligned("k_l1_b"),
    step_within_chunk,
    memory_map.ub_fits,
    *_in_range(*(name for name in BODY_FIELDS if name not in _RANGED_EARLY)),
    *slices.BODY_RULES,
    window_covers_chunk,
    window_aligned,
    window_pitch,
    memory_map.bank_fits,
    memory_map.l1_fits,
    *_in_range(*SCHEDULE_FIELDS),
    *slices.SCHEDULE_RULES,
    groups.groups_deal_in_turn,
    groups.groups_are_not_balanced,
    groups.only_for_groups,
    *GRID_RULES,
)
