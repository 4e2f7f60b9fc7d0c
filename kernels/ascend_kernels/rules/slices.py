"""The rules for L1 tiles of several MMAD tiles, for slices that are added up in the workspace, and for repacking.

Most kernels use none of these. Each rule therefore reads other fields only where some config does, so that a
search space does not wait for them.
"""

from collections.abc import Callable

import numpy as np

from ascend_kernels.config import GEMV, HOLDS_A, NZ, PANEL_SPLIT_K, adds_slices, steps_m, steps_n
from ascend_kernels.emit.memory_map import row_granule
from ascend_kernels.emit.tile_grid import cuts_k
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import Check, Rule, at_least, at_most, equal, multiple_of
from hwmodel.support.compiled import Ints, Record, ceil_div


def _where(
    applies: Callable[[Record], Ints], name: str, message: str, check: Check, holds: Callable[..., Ints] = at_most
) -> Rule:
    """Makes a rule for some configs only. For the others, value and limit are both 1."""

    def masked(p: Problem, c: Record) -> tuple[Ints, Ints]:
        mask = applies(c)
        if not np.any(mask):
            return 1, 1
        value, limit = check(p, c)
        return np.where(mask, value, 1), np.where(mask, limit, 1)

    return Rule(name, message, masked, holds)


def _has_steps(c: Record) -> Ints:
    return steps_m(c) * steps_n(c) > 1


def _repacks(c: Record) -> Ints:
    return c.repack_a + c.repack_b > 0


def _not_sliced(c: Record) -> Ints:
    return np.logical_not(adds_slices(c))


def _recuts_tiles(c: Record) -> Ints:
    return c.tail_m * c.tail_n * c.merge_m * c.merge_n > 1


def _keeps_all_k(axis: str, chunk: str, steps: Callable[[Record], Ints]) -> Rule:
    return _where(
        lambda c: (steps(c) > 1) & _not_sliced(c),
        "L1 tile",
        f"step_{axis} is {{step_{axis}}}, so one chunk must hold all of k {{limit}}, and {chunk} is {{value}}",
        lambda p, c: (getattr(c, chunk), p.k),
        at_least,
    )


def _core_side_aligned(axis: str) -> Rule:
    def check(p: Problem, c: Record) -> tuple[Ints, Ints]:
        return getattr(c, f"core_{axis}"), row_granule(shape_of(p), not p.trans_a if axis == "m" else p.trans_b)

    message = f"core_{axis} is {{value}}, not a multiple of {{limit}}"
    return _where(adds_slices, "R3 tile alignment", message, check, multiple_of)


METHOD_RULES = (
    _where(
        adds_slices,
        "K cut",
        "{algorithm} adds plain sums, so it takes no ReLU, scale, MX or mixed widths, epilogue or full load",
        lambda p, c: (
            (p.relu or p.scale != "none" or p.epilogue != "none" or not _plain_inputs(p)) | (c.full_load > 0),
            0,
        ),
    ),
    _where(
        lambda c: c.held != HOLDS_A,
        "K cut",
        "held is {held}, and only core_split_k and panel_split_k hold an operand for a slice",
        lambda p, c: (_not_sliced(c), 0),
    ),
    _where(
        _repacks,
        "repack",
        "repacking takes no MX or mixed widths, and does not go with gemv, split_k or stream_k",
        lambda p, c: ((not _plain_inputs(p)) | cuts_k(c) | (c.algorithm == GEMV), 0),
    ),
    _where(
        lambda c: c.repack_b == 1,
        "repack",
        "B is NZ already, so repack_b does not apply",
        lambda p, c: (c.layout == NZ, 0),
    ),
)
BODY_RULES = (
    _where(
        lambda c: c.core_m + c.core_n > 0,
        "K cut",
        "core_m and core_n belong to core_split_k and panel_split_k, not to {algorithm}",
        lambda p, c: (_not_sliced(c), 0),
    ),
    _core_side_aligned("m"),
    _core_side_aligned("n"),
    _where(
        adds_slices,
        "K slices",
        "a slice of {algorithm} is one chunk, and k_l1_a is {value} but k_l1_b {limit}",
        lambda p, c: (c.k_l1_a, c.k_l1_b),
        equal,
    ),
    _where(
        _has_steps,
        "L1 tile",
        "step_m {step_m} and step_n {step_n} do not go with split_k, stream_k or a full load",
        lambda p, c: (cuts_k(c) | (c.full_load > 0), 0),
    ),
    _keeps_all_k("m", "k_l1_a", steps_m),
    _keeps_all_k("n", "k_l1_b", steps_n),
)
SCHEDULE_RULES = (
    _where(
        adds_slices,
        "K cut",
        "{algorithm} has an order of its own, with no shuffled K, tail split or edge merge",
        lambda p, c: ((c.shuffle_k == 1) | _recuts_tiles(c), 0),
    ),
    _where(
        lambda c: c.algorithm == PANEL_SPLIT_K,
        "K slices",
        "{value} cores are launched, and k {k} makes only {limit} slices of {k_l1_a}",
        lambda p, c: (c.cores, ceil_div(p.k, c.k_l1_a)),
    ),
    _where(
        _repacks,
        "repack",
        "a tail split or an edge merge would start inside a block of the repacked operand",
        lambda p, c: (_recuts_tiles(c), 0),
    ),
)


def _plain_inputs(p: Problem) -> bool:
    return not (p.format.mx or p.widens_b)
