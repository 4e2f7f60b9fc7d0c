"""Finds the config that the user means, and explains it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ascend_kernels.config import FIELDS
from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from ascend_kernels.targets import kernels_for
from autotune.baseline import completed
from autotune.evaluators import Proposal
from autotune.explanation.differences import differences
from autotune.explanation.nearest import nearest_legal
from autotune.explanation.result import GIVEN, NARROWED, RECOMMENDED, Explanation, Rejection, Subject
from autotune.explanation.trace import write_trace
from autotune.options import SEARCH_OPTIONS, SearchOptions
from autotune.tuner import Choice, Search, choose
from hwmodel.errors import unknown

_TILING = {"base_m", "base_n", "base_k", "k_l1_a"}  # with these, settings are a config and no longer a space


def explain(
    *, config: Mapping[str, Any] | None = None, trace: Path | str | None = None, **options: Any
) -> Explanation | Rejection:
    """Explains the recommendation, or the config with the given fields. Takes the keywords of `search` too.

    `trace` names a file for the Chrome trace. The result's `legal` tells which kind it is.
    """
    problem, search_options = split_options(options)
    if config is not None:
        search_options = replace(search_options, space={**(search_options.space or {}), **config})
    job = Search(problem, search_options)
    given = {name: FIELDS[name].decode(codes[0]) for name, codes in job.settings.codes.items()}
    literal = _literal(job, given)
    choice = literal or _searched(problem, search_options)
    proposal = Proposal(choice.kernel, choice.config)
    if choice.broken_rules:
        return _rejection(job, choice, given)
    if trace is not None:
        write_trace(problem, choice.config, trace)
    default = _default(job)
    return Explanation(
        problem=problem,
        origin=GIVEN if literal else NARROWED if search_options.space else RECOMMENDED,
        subject=Subject.of(problem, proposal),
        default=default and Subject.of(problem, default),
        default_is_vendors=not search_options.baseline,
        differences=differences(problem, default, proposal) if default else [],
    )


def split_options(options: Mapping[str, Any]) -> tuple[Problem, SearchOptions]:
    for name in options.keys() - {*PROBLEM_FIELDS, *SEARCH_OPTIONS}:
        raise unknown("option", name, (*PROBLEM_FIELDS, *SEARCH_OPTIONS))
    problem = make_problem(**{name: value for name, value in options.items() if name in PROBLEM_FIELDS})
    return problem, SearchOptions(**{n: v for n, v in options.items() if n in SEARCH_OPTIONS and v is not None})


def _literal(job: Search, given: Mapping[str, Any]) -> Choice | None:
    """A whole tiling is taken as it is, with its other fields neutral, as in a row that `score` reads."""
    if not given.keys() >= _TILING or any(len(codes) > 1 for codes in job.settings.codes.values()):
        return None
    (kernel, config), broken = completed(job.problem, job.settings.kernels, given)
    return None if broken else Choice(kernel, config, [])


def _searched(problem: Problem, options: SearchOptions) -> Choice:
    others = {name: value for name, value in vars(options).items() if name != "space"}
    if options.space:  # a baseline could win although it lacks the values asked for
        others["baseline"] = None
    return choose(problem, settings=options.space, **others)


def _rejection(job: Search, choice: Choice, given: Mapping[str, Any]) -> Rejection:
    """Beside a few given fields, the nearest config takes after the vendor's; beside a whole tiling, it is neutral."""
    problem, (kernel, config, broken_rules) = job.problem, choice
    vendors = None if given.keys() >= _TILING else kernel.default(problem)
    wanted = (vendors or config) | dict(given)
    nearest = nearest_legal(problem, job.settings.kernels, wanted, given)
    nearest = nearest or nearest_legal(problem, kernels_for(problem, job.target), wanted, given)
    subject = nearest and Subject.of(problem, nearest)
    return Rejection(problem, Proposal(kernel, config), tuple(given), broken_rules, subject)


def _default(job: Search) -> Proposal | None:
    """The default that the settings allow, as in a search; if they allow none, the one without them."""
    if not job.contenders:
        job = Search(job.problem, replace(job.options, space=None))
    return job.predicted_default[0].reference
