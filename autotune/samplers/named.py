"""Samplers by name."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

from optuna import samplers
from optuna.exceptions import ExperimentalWarning

from autotune.files.plugins import resolve
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of

GUIDED, GRID = "guided", "grid"
_STOCK: dict[str, Callable[[int], samplers.BaseSampler]] = {
    "tpe": lambda seed: samplers.TPESampler(seed=seed),
    "random": lambda seed: samplers.RandomSampler(seed=seed),
    "qmc": lambda seed: samplers.QMCSampler(seed=seed, scramble=True, warn_independent_sampling=False),
    "nsga2": lambda seed: samplers.NSGAIISampler(seed=seed, population_size=16),
}
SAMPLERS = (GUIDED, *_STOCK, GRID)


def choose_sampler(given: Any, seed: int) -> samplers.BaseSampler | str:
    """A stock or user's sampler, or the name of one of ours, which can only be made once there is a space."""
    if isinstance(given, str) and ":" not in given:
        name = one_of("sampler", given, SAMPLERS)
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            return _STOCK[name](seed) if name in _STOCK else name
    sampler = resolve(given, "sampler")
    if callable(sampler):
        try:
            sampler = sampler(**{"seed": seed} if "seed" in inspect.signature(sampler).parameters else {})
        except TypeError as error:
            raise InputError(f"cannot make the sampler {given}: {error}") from error
    if not isinstance(sampler, samplers.BaseSampler):
        raise InputError(f"{given!r} is not an Optuna sampler")
    return sampler
