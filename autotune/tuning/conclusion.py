"""From a search's trials to its findings: the default, the leaderboard and the checked recommendation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.targets import TARGETS
from autotune.space.space import Space
from autotune.table.sources import MODEL
from autotune.tuning.findings import Findings, Pick
from autotune.tuning.leaderboard import make_leaderboard
from autotune.tuning.policy import Policy
from autotune.tuning.trials import Trial
from hwmodel.support.errors import NoConfigError


@dataclass(frozen=True)
class Trials:
    finished: list[Trial]
    count: int  # configs of the space that were tried
    source: str
    make_study: Callable[[], Any]
    notes: Sequence[str] = ()
    untuned_us: float | None = None  # measured where the operator chose its own tiling


def _fastest(trials: Sequence[Trial]) -> Trial | None:
    return min((each for each in trials if each.outcome.time_us), key=_time_us, default=None)


def _time_us(trial: Trial) -> float:
    return trial.outcome.time_us or np.inf


def measured_policy(policy: Policy, contenders: Sequence[Trial], untuned_us: float | None = None) -> Policy:
    """Gives the policy for measured rows of one m, in which the default is the contender that ran fastest."""
    if default := _fastest(contenders):
        defaults = policy.defaults.replaced_by(_time_us(default), default.proposal)
    else:
        defaults = policy.defaults.replaced_by(untuned_us or np.inf)
    return replace(policy, defaults=defaults, measured=True)


def conclude(
    space: Space,
    target: str,
    policy: Policy,
    trials: Trials,
    contenders: Sequence[Proposal],
    vendor_tilings: Sequence[Proposal],
) -> Findings:
    problem, settings, source = space.problem, space.settings, trials.source
    ranked = sorted(trials.finished, key=lambda trial: (_time_us(trial), trial.number))
    keys = [trial.proposal.key for trial in ranked]
    row_of = {key: row for row, key in enumerate(keys)}
    contending, vendors = ([row_of[each.key] for each in listed] for listed in (contenders, vendor_tilings))
    default = _fastest([ranked[row] for row in contending])
    if source != MODEL:
        policy = measured_policy(policy, [ranked[row] for row in contending], trials.untuned_us)
    batch = Batch.of(problem, [trial.proposal for trial in ranked], settings.offered)
    batch = batch.with_times(np.array([trial.outcome.time_us for trial in ranked], float))
    is_default, allowed = np.array([trial is default for trial in ranked]), np.ones(len(ranked), bool)
    allowed[vendors] = settings.usable(batch[vendors])
    allowed[contending] = True
    reasons = [trial.outcome.reason for trial in ranked]

    candidates, winner = np.flatnonzero(allowed & ~np.isnan(batch.time_us)), None
    for place, fault in policy.checked_ranking(batch[candidates], is_default[candidates]):
        if fault:
            reasons[candidates[place]] = f"failed verification: {fault}"
        else:
            winner = int(candidates[place])
    if winner is None:
        raise NoConfigError(_why_nothing(problem, [reasons[row] for row in np.flatnonzero(allowed)], trials.notes))

    rows = np.arange(len(ranked))
    roles = {"vendor_tiling": np.isin(rows, vendors), "default": is_default, "recommended": rows == winner}
    default_us = float(policy.defaults.times_us(batch.m[:1])[0])
    notes = [*trials.notes, *TARGETS[target].caveats(problem)]
    if default and not policy.defaults.is_users and (note := default.proposal.kernel.baseline_note):
        notes.append(f"The baseline is {note}.")
    best = next(row for row in candidates.tolist() if not reasons[row])
    picked = [best, winner, *contending, *vendors]
    picks = Pick.of_rows(batch, ranked, source, [row for row in picked if ranked[row].outcome.time_us])
    return Findings(
        problem=problem,
        target=target,
        best=picks[best],
        recommended=picks[winner],
        default=picks[row_of[default.proposal.key]] if default else None,
        default_us=default_us if np.isfinite(default_us) else None,
        no_default="" if np.isfinite(default_us) else _why_no_default(space, target, [reasons[r] for r in contending]),
        default_is_users=policy.defaults.is_users,
        defaults=[picks[row] for row in vendors if row in picks],
        space={"total": space.total, "legal": space.legal, "rejected": space.rejected},
        trials=trials.count,
        leaderboard=make_leaderboard(batch, ranked, policy, source, reasons, allowed, roles),
        make_study=trials.make_study,
        notes=notes,
    )


def _why_nothing(problem: object, reasons: Sequence[str], notes: Sequence[str]) -> str:
    if reasons:
        return f"all {len(reasons)} trials failed for {problem}; the first: {reasons[0]}"
    return " ".join([f"the evaluator can run no config that the settings allow for {problem}.", *notes])


def _why_no_default(space: Space, target: str, failures: Sequence[str]) -> str:
    if failures:
        return f"The default could not be measured: {failures[0]}"
    if reason := TARGETS[target].unknown_default(space.problem):
        return f"The default is unknown: {reason}"
    return "No vendor tiling fits this shape and these settings"
