"""Sweeps: from a list of shapes or a model's config.json to a lookup table for every m. Start reading at run.py."""

import sys
from types import ModuleType

from autotune.sweep.result import SweepResult
from autotune.sweep.run import search_into, sweep

__all__ = ["SweepResult", "search_into", "sweep"]


class _CallablePackage(ModuleType):
    """Importing this package binds it to `autotune.sweep`, which users call as a function."""

    __call__ = staticmethod(sweep)


sys.modules[__name__].__class__ = _CallablePackage
