"""Samplers by name."""

import inspect
import warnings
from typing import Any

from autotune.files.plugins import resolve
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of

GUIDED, GRID = "guided", "grid"
_STOCK: dict[str, tuple[str, dict[str, Any]]] = {  # Optuna's class, and its arguments beside the seed
    "tpe": ("TPESampler", {}),
    "random": ("RandomSampler", {}),
    "qmc": ("QMCSampler", {"scramble": True, "warn_independent_sampling": False}),
    "nsga2": ("NSGAIISampler", {"population_size": 16}),
}
SAMPLERS = (GUIDED, *_STOCK, GRID)


def choose_sampler(given: Any, seed: int) -> Any:
    """Gives an Optuna sampler, or the name of one of ours, which can only be made once there is a space."""
    name = one_of("sampler", given, SAMPLERS) if isinstance(given, str) and ":" not in given else None
    if name in (GUIDED, GRID):
        return name
    from optuna import samplers  # slow to import, and our own samplers do without it
    from optuna.exceptions import ExperimentalWarning

    if name:
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            return getattr(samplers, _STOCK[name][0])(seed=seed, **_STOCK[name][1])
    sampler = resolve(given, "sampler")
    if callable(sampler):
        try:
            sampler = sampler(**{"seed": seed} if "seed" in inspect.signature(sampler).parameters else {})
        except TypeError as error:
            raise InputError(f"cannot make the sampler {given}: {error}") from error
    if not isinstance(sampler, samplers.BaseSampler):
        raise InputError(f"{given!r} is not an Optuna sampler")
    return sampler
