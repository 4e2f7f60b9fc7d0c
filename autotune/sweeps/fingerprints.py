"""Digests that say whether two results came from the same model, the same job or the same work."""

import inspect
import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ascend_kernels.problem import Problem
from ascend_kernels.rule import Rule
from autotune.evaluators.named import make_evaluator
from autotune.files.fingerprint import digest, file_digest, identity_of
from autotune.files.plugins import resolve
from autotune.options import SEARCH_OPTIONS, SearchOptions
from autotune.sweeps.job import Job
from hwmodel.support.digests import source_digest

_WITHOUT_EFFECT = ("jobs", "storage", "devices")
_PLAIN = (str, int, float, bool, type(None))


@cache
def model_fingerprint() -> str:
    """Of the code and shipped constants that decide what is legal and how long it takes."""
    return digest([source_digest("hwmodel"), source_digest("hwmodel", "*.yaml"), source_digest("ascend_kernels")])


@cache
def code_fingerprint() -> str:
    """Of the model and of everything that searches it, the margins included."""
    searching = [source_digest("autotune"), source_digest("autotune", "*.json")]
    return digest([model_fingerprint(), searching, version("optuna")])


def described(options: SearchOptions) -> dict[str, Any]:
    """The options that affect a result, with users' objects by their names."""
    return {name: _by_name(getattr(options, name)) for name in SEARCH_OPTIONS if name not in _WITHOUT_EFFECT} | {
        "space": {name: [str(each) for each in _as_list(values)] for name, values in (options.space or {}).items()}
    }


def _as_list(values: Any) -> list[Any]:
    listed = _by_name(values)
    return listed if isinstance(listed, list) else [listed]


def _by_name(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _by_name(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | set):
        return [_by_name(item) for item in (sorted(value, key=repr) if isinstance(value, set) else value)]
    if isinstance(value, (*_PLAIN, Path)):
        return str(value) if isinstance(value, Path) else value
    return getattr(value, "name", None) or getattr(value, "__qualname__", type(value).__qualname__)


def job_fingerprint(job: Job) -> str:
    """Of what was asked for. The same job may be run again with a newer model, or more measurements."""
    shapes = [
        [each.name, each.problem.to_dict(), each.spans, described(each.options), each.calls] for each in job.shapes
    ]
    return digest([shapes, job.max_kernels])


def inputs_fingerprint(problem: Problem, options: SearchOptions) -> str:
    """Of what lies behind the names in a search's options: chip constants, and the code of users' objects."""
    sampler = options.sampler
    if not isinstance(sampler, str) or ":" in sampler:
        sampler = _code_and_data(resolve(sampler, "sampler"))
    rules = [_code_and_data(resolve(each, "rule")) for each in options.rules]
    evaluator = make_evaluator(options)
    homes = [_home_digest(getattr(evaluator, "function", evaluator))] if options.evaluator != "model" else []
    return digest([code_fingerprint(), asdict(problem.chip), sampler, rules, identity_of(evaluator), homes])


def _code_and_data(given: Any) -> list[Any]:
    """Unlike an evaluator's, the lists and dicts of a rule or sampler are its settings."""
    function = given.check if isinstance(given, Rule) else given
    held: Any = function
    if inspect.isfunction(function):
        used = inspect.getclosurevars(function)
        held = [function.__defaults__, *used.nonlocals.values(), *used.globals.values()]
        held = [_by_name(each) for each in held]
    with suppress(pickle.PicklingError, TypeError, AttributeError):
        return [identity_of(given), _home_digest(function), pickle.dumps(held).hex()]
    return [identity_of(given), _home_digest(function)]


def _home_digest(given: Any) -> str | None:
    """Of the file that defines it, which holds its helpers and constants too."""
    path = getattr(inspect.getmodule(given), "__file__", None)
    return file_digest(Path(path)) if path and Path(path).is_file() else None
