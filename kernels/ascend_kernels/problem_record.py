"""A problem as the plain numbers that compiled code and the memory map read."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from ascend_kernels.problem import CHOICES, SIZES, Problem
from hwmodel.formats import FORMATS

NO_EPILOGUE, ADD = 0, 1  # codes of `epilogue`; the others are activations

# Bytes that the vector cores' operations touch for one element, as counted in CATLASS and cann-samples.
_WIDEN_PASS_BYTES = {  # by A's format
    "fp16": 3 * 2,  # a cast, the zero point and the scale
    "bf16": 2 * 2 + 3 * 4,  # the same by way of fp32, in the cores that have no bf16 arithmetic
    "int8": 2 * 2,  # two casts, by way of fp16
    "mxfp8": 12,  # five shifts and masks, but timings of DeepGEMM and CATLASS both show only 43 elements a cycle
}
_DEQUANTISE_PASSES = {"tensor": 3, "channel": 3, "token": 4}  # over fp32: two casts, and each scale
_EPILOGUE_PASSES = {"none": 0, "add": 2, "silu": 5, "gelu": 8}

SHAPE = np.dtype(
    [
        (name, np.int64)
        for name in (
            *SIZES,
            "groups",
            *("bits", "c0", "mx"),  # of A, and of both operands in L1 and L0
            "b_bits",  # of B in global memory
            *("out_bits", "macs_per_cycle", "warm"),
            *("widens", "dequantises", "finishes"),  # the vector cores' work; the last is a scale or an epilogue
            *("ub_linked", "sums_to_ub", "widen_pass_bytes", "finish_pass_bytes"),
            *("a_k_major", "b_k_major", "a_batches", "b_batches"),
            *("bias_bytes", "channel_scale_bytes", "epilogue"),
            *("l1_bytes", "l0a_bytes", "l0b_bytes", "l0c_bytes", "ub_bytes"),
        )
    ]
)


_latest: tuple[Problem | None, Any] = (None, None)  # rules ask for one problem's shape dozens of times in a row


def shape_of(problem: Problem) -> Any:
    """The fields of SHAPE as attributes, not to be changed. Sizes stay columns where the problem has columns."""
    global _latest
    latest, shape = _latest
    if latest is not problem:
        _latest = problem, (shape := _shape_of(problem))
    return shape


def _shape_of(problem: Problem) -> Any:
    return SimpleNamespace(
        **{name: getattr(problem, name) for name in SIZES},
        groups=problem.groups,
        bits=problem.format.bits,
        b_bits=problem.format_b.bits,
        c0=problem.format.c0,
        mx=int(problem.format.mx),
        out_bits=FORMATS[problem.out_dtype].bits,
        macs_per_cycle=problem.chip.types[problem.dtype].macs_per_cycle,
        warm=int(problem.l2 == "warm"),
        a_k_major=int(not problem.trans_a),
        b_k_major=int(problem.trans_b),
        a_batches=1 if problem.broadcast == "a" else problem.batch,
        b_batches=1 if problem.broadcast == "b" else problem.batch * problem.groups,
        bias_bytes=FORMATS[problem.bias_dtype].bits // 8 if problem.bias and not problem.bias_follows_scale else 0,
        channel_scale_bytes=8 if problem.write_out_scale == "channel" else 0,
        epilogue=CHOICES["epilogue"].index(problem.epilogue),
        l1_bytes=problem.chip.l1_bytes,
        **{f"{buffer}_bytes": problem.room(buffer) for buffer in ("l0a", "l0b", "l0c", "ub")},
        **_vector_work(problem),
    )


def _vector_work(problem: Problem) -> dict[str, int]:
    widens, dequantises, linked = problem.widens_b, problem.dequantises, problem.chip.ub_linked
    passes = _EPILOGUE_PASSES[problem.epilogue] + (dequantises and _DEQUANTISE_PASSES[problem.scale])
    return {
        "widens": int(widens),
        "dequantises": int(dequantises),
        "finishes": int(passes > 0),
        "ub_linked": int(linked),
        "sums_to_ub": int(linked and dequantises and problem.epilogue == "none"),
        "widen_pass_bytes": widens and _WIDEN_PASS_BYTES["fp16" if linked and problem.weight_only else problem.dtype],
        "finish_pass_bytes": 4 * (passes + problem.bias_follows_scale),
    }


def shape_records(problem: Problem) -> np.ndarray:
    """One SHAPE record, or one for each row of the problem's size columns."""
    values = vars(shape_of(problem))
    records = np.empty(max(np.size(values[name]) for name in SIZES), SHAPE)
    for name, value in values.items():
        records[name] = value
    return records
