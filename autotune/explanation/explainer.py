"""Finds the config that the user means, and explains it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ascend_kernels.batch import NO_KERNEL, Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import kernels_for
from autotune.accuracy.uncertainty import gain_ranges
from autotune.explanation.bottleneck import find_bottleneck
from autotune.explanation.differences import differences
from autotune.explanation.findings import GIVEN, NARROWED, RECOMMENDED, Subject
from autotune.explanation.hints import Hint, fixed_hints, tuned_hints
from autotune.explanation.result import Explanation, Rejection
from autotune.explanation.trace import write_trace
from autotune.keywords import SearchKeywords, with_listed_keywords
from autotune.space.nearest import nearest_legal
from autotune.tuning.search import Search, split_options
from autotune.tuning.selection import Choice, choose


@with_listed_keywords
def explain(
    *,
    m: int,
    k: int,
    n: int,
    config: Mapping[str, Any] | None = None,
    trace: Path | str | None = None,
    **options: Unpack[SearchKeywords],
) -> Explanation | Rejection:
    """Explains the recommendation, or the config with the given fields. Takes the keywords of `search` too.

    `trace` names a file for the Chrome trace. The result's `legal` tells which kind it is.

    >>> explain(m=256, k=7168, n=18432, config={"base_m": 512, "base_n": 512}).legal
    False
    """
    problem, search_options = split_options({"m": m, "k": k, "n": n, **options})
    if config is not None:
        search_options = replace(search_options, space={**(search_options.space or {}), **config})
    job = Search(problem, search_options)
    choice = choose(job)
    proposal = Proposal(choice.kernel, choice.config)
    if choice.broken_rules:
        return _rejection(job, choice)
    if trace is not None:
        write_trace(problem, choice.config, trace)
    default, subject = _default(job), Subject.of(problem, proposal)
    return Explanation(
        problem=problem,
        origin=GIVEN if choice.literal else NARROWED if search_options.space else RECOMMENDED,
        subject=subject,
        default=default and Subject.of(problem, default),
        filled_in=choice.filled_in,
        gain_range=default and _gain_range(problem, proposal, default),
        gain_over=default and job.defaults.describe(default.kernel),
        differences=differences(problem, default, proposal) if default else [],
        bottleneck=find_bottleneck(problem, choice.config, subject),
        hints=_hints(job, choice),
    )


def _hints(job: Search, choice: Choice) -> list[Hint]:
    """A whole tiling is kept through each change. Any other is tuned again, within the settings."""
    if choice.literal:
        return fixed_hints(job, Batch.of(job.problem, [Proposal(choice.kernel, choice.config)]))
    return tuned_hints(job)


def _gain_range(problem: Problem, proposal: Proposal, default: Proposal) -> list[float]:
    ranges = gain_ranges(Batch.of(problem, [proposal]), Batch.of(problem, [default]))
    return [float(ranges.low[0]), float(ranges.high[0])]


def _rejection(job: Search, choice: Choice) -> Rejection:
    """Finds the nearest legal config. Fields that were not given aim at the vendor's, unless the tiling was whole."""
    problem, (kernel, config, broken_rules, given, literal, _) = job.problem, choice
    vendors = None if literal else kernel.default(problem)
    wanted = (vendors or config) | dict(given)
    nearest = nearest_legal(problem, job.settings.kernels, wanted, given)
    nearest = nearest or nearest_legal(problem, kernels_for(problem, job.target), wanted, given)
    subject = nearest and Subject.of(problem, nearest)
    return Rejection(problem, Proposal(kernel, config), tuple(given), broken_rules, subject)


def _default(job: Search) -> Proposal | None:
    """The default that the settings allow, as in a search; if they allow none, the one without them."""
    if not job.contenders():
        job = Search(job.problem, replace(job.options, space=None))
    default = job.defaults.at(np.array([job.problem.m]))
    return None if default.kernel_index[0] == NO_KERNEL else default.proposal(0)
