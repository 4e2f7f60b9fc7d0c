"""Finds the fastest legal matmul tiling for Huawei Ascend NPUs, without an NPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autotune.version import __version__ as __version__

if TYPE_CHECKING:
    from ascend_kernels.rule import Rule as Rule
    from autotune.arrays.product import matmul as matmul
    from autotune.arrays.quantizers import quantize_int8 as quantize_int8
    from autotune.arrays.quantizers import quantize_mx as quantize_mx
    from autotune.auditing.run import audit as audit
    from autotune.chip_list import chips as chips
    from autotune.explanation.explainer import explain as explain
    from autotune.prediction import predict as predict
    from autotune.scoring import score as score
    from autotune.shortlisting import shortlist as shortlist
    from autotune.sweeps.run import sweep as sweep
    from autotune.table import load_table as load_table
    from autotune.tuning.search import search as search
    from hwmodel.support.errors import InputError as InputError
    from hwmodel.support.errors import NoConfigError as NoConfigError

# Each is imported on first use, so that a table lookup loads none of numba, pandas or Optuna.
_HOMES = {
    "InputError": "hwmodel.support.errors",
    "NoConfigError": "hwmodel.support.errors",
    "Rule": "ascend_kernels.rule",
    "audit": "autotune.auditing.run",
    "chips": "autotune.chip_list",
    "explain": "autotune.explanation.explainer",
    "load_table": "autotune.table",
    "matmul": "autotune.arrays.product",
    "predict": "autotune.prediction",
    "quantize_int8": "autotune.arrays.quantizers",
    "quantize_mx": "autotune.arrays.quantizers",
    "score": "autotune.scoring",
    "search": "autotune.tuning.search",
    "shortlist": "autotune.shortlisting",
    "sweep": "autotune.sweeps.run",
}

if not TYPE_CHECKING:  # type checkers go by the imports above, and so can report a misspelt name
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'autotune' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
