"""Digests that say whether two results came from the same model, the same job or the same work."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ascend_kernels.problem import Problem
from ascend_kernels.rule import Rule
from autotune.evaluators.named import make_evaluator
from autotune.files.fingerprint import definition_of, digest, identity_of, state_of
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
        [each.name, each.problem.to_dict(), each.m_ranges, described(each.options), each.calls] for each in job.shapes
    ]
    return digest([shapes, job.max_kernels])


def inputs_fingerprint(problem: Problem, options: SearchOptions) -> str:
    """Of what lies behind the names in a search's options: chip constants, and the code of users' objects."""
    sampler = options.sampler
    if not isinstance(sampler, str) or ":" in sampler:
        sampler = _definition_and_state(resolve(sampler, "sampler"))
    rules = [_definition_and_state(resolve(each, "rule")) for each in options.rules]
    evaluator = make_evaluator(options)
    measuring = [evaluator.identity, definition_of(getattr(evaluator, "function", evaluator))]
    return digest([code_fingerprint(), asdict(problem.chip), sampler, rules, measuring])


def _definition_and_state(given: Any) -> list[Any]:
    function = given.check if isinstance(given, Rule) else given
    return [identity_of(given), definition_of(function), state_of(function)]
