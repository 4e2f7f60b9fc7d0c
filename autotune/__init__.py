"""Finds the fastest legal matmul tiling for Huawei Ascend NPUs, without an NPU."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that a table lookup loads none of numba, pandas or Optuna.
_HOMES = {
    "InputError": "hwmodel.support.errors",
    "NoConfigError": "hwmodel.support.errors",
    "Rule": "ascend_kernels.rule",
    "load_table": "autotune.table",
    "explain": "autotune.explanation.explainer",
    "matmul": "autotune.arrays.product",
    "quantize_int8": "autotune.arrays.quantizers",
    "quantize_mx": "autotune.arrays.quantizers",
    "score": "autotune.scoring",
    "search": "autotune.tuning.search",
    "sweep": "autotune.sweeps.run",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'autotune' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
