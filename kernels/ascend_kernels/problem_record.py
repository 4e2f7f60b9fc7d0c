"""A problem as the plain numbers that compiled code and the memory map read."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from ascend_kernels.problem import CHOICES, SIZES, Problem
from hwmodel.formats import FORMATS

NO_EPILOGUE, ADD = 0, 1  # codes of `epilogue`; the others are activations

SHAPE = np.dtype(
    [
        (name, np.int64)
        for name in (
            *SIZES,
            *("bits", "c0", "mx", "out_bits", "macs_per_cycle", "warm"),
            *("a_k_major", "b_k_major", "a_batches", "b_batches"),
            *("bias_bytes", "channel_scale_bytes", "epilogue"),
            *("l1_bytes", "l0a_bytes", "l0b_bytes", "l0c_bytes"),
        )
    ]
)


def shape_of(problem: Problem) -> Any:
    """The fields of SHAPE as attributes. Sizes stay columns where the problem has columns."""
    return SimpleNamespace(
        **{name: getattr(problem, name) for name in SIZES},
        bits=problem.format.bits,
        c0=problem.format.c0,
        mx=int(problem.format.mx),
        out_bits=FORMATS[problem.out_dtype].bits,
        macs_per_cycle=problem.chip.types[problem.dtype].macs_per_cycle,
        warm=int(problem.l2 == "warm"),
        a_k_major=int(not problem.trans_a),
        b_k_major=int(problem.trans_b),
        a_batches=1 if problem.broadcast == "a" else problem.batch,
        b_batches=1 if problem.broadcast == "b" else problem.batch,
        bias_bytes=FORMATS[problem.bias_dtype].bits // 8 if problem.bias else 0,
        channel_scale_bytes=8 if problem.scale == "channel" else 0,
        epilogue=CHOICES["epilogue"].index(problem.epilogue),
        l1_bytes=problem.chip.l1_bytes,
        **{f"{buffer}_bytes": problem.room(buffer) for buffer in ("l0a", "l0b", "l0c")},
    )


def shape_records(problem: Problem) -> np.ndarray:
    """One SHAPE record, or one for each row of the problem's size columns."""
    values = vars(shape_of(problem))
    records = np.empty(max(np.size(values[name]) for name in SIZES), SHAPE)
    for name, value in values.items():
        records[name] = value
    return records
