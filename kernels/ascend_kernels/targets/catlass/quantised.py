"""CATLASS's ungrouped examples in which the vector cores work, all for Atlas A2: W8A8, W8A16 and W4A8."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ascend_kernels.config import Config
from ascend_kernels.kernel import Kernel, Refusal
from ascend_kernels.problem import Problem
from ascend_kernels.rule import rule
from ascend_kernels.targets.catlass.common import SWIZZLES, catlass_kernel, swizzled_example, template
from ascend_kernels.targets.shared import Accepts
from hwmodel.support.compiled import Ints, Record

_EPILOGUE_ROWS, _EPILOGUE_COLS = 32, 256
_ORDERS = {"order": SWIZZLES}


@rule("CATLASS UB", "the per-token epilogue needs {value} bytes of UB, and it has {limit}")
def per_token_epilogue_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    """Its block is the same whatever the tile: two stages of sums, scales and results, and room to work in fp32."""
    block, sides = _EPILOGUE_ROWS * _EPILOGUE_COLS, _EPILOGUE_ROWS + _EPILOGUE_COLS
    return 2 * (6 * block + 2 * sides) + 4 * (2 * block + sides) + 32 * _EPILOGUE_ROWS, p.room("ub")


def _w8a8_refusal(p: Problem) -> Refusal:
    """A channel scale alone runs with token scales of 1."""
    scales = ["token scale", "channel scale on the vector cores"]
    lacking = Accepts({"int8": ["bf16", "fp16"]}, ["910b"], scales)(p)
    return lacking or (None if p.dequantises else "it has scales, and no form without them")


def _widening_refusal(dtype: str, weights: str, scale: str) -> Callable[[Problem], Refusal]:
    def refusal(p: Problem) -> Refusal:
        lacking = Accepts({dtype: ["fp16", "int32"]}, ["910b"], [f"{weights} weights", scale])(p)
        return lacking or (None if p.widens_b else f"it has {weights} weights, and no form without them")

    return refusal


def in_example(number: int, kernel: Kernel, *, sets_policy: bool) -> Kernel:
    """Makes the kernel's tiling the types to change in one example, which has the vector cores' part already."""

    def tiling_data(p: Problem, config: Config) -> dict[str, Any]:
        types = kernel.tiling_data(p, config)
        return {name: each for name, each in types.items() if sets_policy or name != "DispatchPolicy"} | {
            "Example": number
        }

    return replace(kernel, tiling_data=tiling_data, baseline_note=f"the tile of CATLASS's example {number}")


def _widening(number: int, name: str, dtype: str, weights: str, scale: str) -> Kernel:
    kernel = catlass_kernel(
        name,
        policy=lambda p, c: "",
        matmul=lambda p: None,
        refusal=_widening_refusal(dtype, weights, scale),
        tunes=_ORDERS,
        baseline=lambda p: swizzled_example(p) | {"unit_flag": False},
    )
    return in_example(number, kernel, sets_policy=False)


_QUANT_MATMUL = catlass_kernel(
    "quant_matmul",
    policy=lambda p, c: template("MmadAtlasA2PreloadAsyncWithCallback", 1, 2, 2, 2, 1, False, c["shuffle_k"]),
    matmul=lambda p: None,
    refusal=_w8a8_refusal,
    tunes=_ORDERS | {"layout": ("nd", "nz"), "shuffle_k": (True, False)},
    fixed={"preload": True},
    rules=[per_token_epilogue_fits],
    baseline=lambda p: swizzled_example(p) | {"shuffle_k": True},
)

KERNELS = (
    in_example(12, _QUANT_MATMUL, sets_policy=True),
    _widening(30, "w8a16_matmul", "fp16", "int8", "tensor scale of the weights"),
    _widening(32, "w4a8_matmul", "int8", "int4", "tensor scale"),
)
