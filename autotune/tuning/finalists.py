"""The end of a search on a device: who takes part in the final comparison, and what it changes in the trials."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from math import isclose
from statistics import median
from typing import Any

import numpy as np

from autotune.evaluators.base import Outcome
from autotune.evaluators.portable.comparison import MOST_LEADERS, Comparison, Run, compare
from autotune.evaluators.portable.rounds import extra_runs
from autotune.files.fingerprint import digest
from autotune.samplers.base import Sampler
from autotune.tuning.conclusion import Trials, batch_of, measured_policy
from autotune.tuning.journal import Journal
from autotune.tuning.policy import Policy
from autotune.tuning.trials import Trial

UNTUNED = -1  # in place of a trial's number: the operator, left to choose its own tiling
_EXACT = 0.002  # a device that repeats a time this closely needs no smoothing of its trials


def with_final_comparison(journal: Journal, policy: Policy, sampler: Sampler, trials: Trials) -> Trials:
    """Runs the comparison, or as much of it as the journal lacks. The trials must have the journal's numbers."""
    by_number = {trial.number: trial for trial in trials.finished}
    wanted = {each.key for each in trials.contenders}
    contenders = [each for each in trials.finished if each.proposal.key in wanted and each.outcome.time_us]
    policy = measured_policy(policy, contenders, trials.untuned_us)
    baselines = _baselines(policy, contenders) or [UNTUNED] * bool(trials.untuned_us)
    rivals = _rivals(policy, [each for each in trials.finished if each.proposal.key not in wanted])
    if not (baselines and rivals):
        return trials

    repeats = journal.evaluator.repeats
    budget = extra_runs(sum(repeats if each.outcome.time_us else 1 for each in trials.finished)) - journal.warm_up_runs
    name = f"comparison {digest([baselines, sorted(each.number for each in rivals)])}"
    record: dict[str, Any] = journal.read_note(name)
    if not record:
        record = {"leaders": _leaders(journal, sampler, rivals), "budget": budget, "runs": []}
    stored = deque(record["runs"])

    def run(number: int, _: bool) -> Run:
        if stored and stored[0][0] == number:
            return Run(*stored.popleft()[1:])
        stored.clear()
        journal.warm_up()
        if number == UNTUNED:
            outcome = journal.evaluator.run_untuned(journal.problem, rivals[0].proposal.config["layout"])
        else:
            outcome = journal.evaluator.run_alone(journal.problem, by_number[number].proposal)
        record["runs"].append([number, outcome.time_us, outcome.reason])
        journal.write_note(name, record)
        return Run(outcome.time_us, outcome.reason)

    return _updated(trials, baselines, compare(baselines, dict(record["leaders"]), record["budget"], run))


def _baselines(policy: Policy, contenders: Sequence[Trial]) -> list[int]:
    """Gives the numbers of the default and, where that is another config, of the fallback."""
    fastest_first = sorted(contenders, key=lambda each: each.outcome.time_us or 0.0)
    is_fallback = policy.defaults.is_fallback(batch_of(policy, fastest_first))
    return [each.number for row, each in enumerate(fastest_first) if row == 0 or is_fallback[row]]


def _rivals(policy: Policy, trials: Sequence[Trial]) -> list[Trial]:
    """Picks the trials that could be recommended."""
    ran = [each for each in trials if each.outcome.time_us]
    batch = batch_of(policy, ran)
    is_rival = policy.admitted(batch)
    vendors = np.flatnonzero(np.isin(batch.config_labels, policy.defaults.vendor_tilings(batch.m[:1]).config_labels))
    is_rival[vendors] &= policy.defaults.settings.usable(batch[vendors])
    return [ran[row] for row in np.flatnonzero(is_rival)]


def _leaders(journal: Journal, sampler: Sampler, rivals: Sequence[Trial]) -> list[tuple[int, float]]:
    """Gives the likeliest winners with their believed times. The trial that ran fastest is first or second."""
    measured = [each.outcome.time_us or np.inf for each in rivals]
    is_exact = any(isclose(warm_us, trial_us, rel_tol=_EXACT) for warm_us, trial_us in journal.repeated_us())
    believed = measured if is_exact else sampler.believed_us([each.proposal for each in rivals], measured)
    first, *others = np.argsort(believed, kind="stable").tolist()
    rows = list(dict.fromkeys([first, int(np.argmin(measured)), *others]))[:MOST_LEADERS]
    return [(rivals[row].number, believed[row]) for row in rows]


def _updated(trials: Trials, baselines: Sequence[int], comparison: Comparison) -> Trials:
    """Gives the trials with the times of the final runs. Of the contenders, only those that ran again are left."""

    def updated(trial: Trial) -> Trial:
        if reason := comparison.failures.get(trial.number):
            return replace(trial, outcome=Outcome(reason=f"when it ran again, {reason}"))
        if runs := comparison.final_us.get(trial.number):
            return replace(trial, outcome=replace(trial.outcome, time_us=median(runs)), final_us=tuple(runs))
        return trial

    trials = replace(trials, finished=list(map(updated, trials.finished)))
    if untuned := comparison.final_us.get(UNTUNED):
        return replace(trials, untuned_us=median(untuned), untuned_final_us=untuned)
    compared = [each.proposal for each in trials.finished if each.number in baselines and each.final_us]
    return replace(trials, contenders=compared or trials.contenders)
