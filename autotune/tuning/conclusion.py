"""From a search's trials to its findings: the default, the leaderboard and the checked recommendation."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.emit.tile_grid import cuts_k
from ascend_kernels.kernel import Proposal
from ascend_kernels.targets import TARGETS
from autotune.accuracy.uncertainty import MIN_GAIN, gain_ranges
from autotune.space.space import Space
from autotune.table.sources import MODEL
from autotune.tuning.evidence import weigh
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
    contenders: Sequence[Proposal] = ()  # of which the fastest is the default
    vendor_tilings: Sequence[Proposal] = ()
    notes: Sequence[str] = ()
    untuned_us: float | None = None  # measured where the operator chose its own tiling
    untuned_final_us: Sequence[float] = ()  # its runs in the final comparison
    received: Collection[str] | None = None  # the fields that reached the program, where not all did


def _fastest(trials: Sequence[Trial]) -> Trial | None:
    return min((each for each in trials if each.outcome.time_us), key=_time_us, default=None)


def _time_us(trial: Trial) -> float:
    return trial.outcome.time_us or np.inf


def batch_of(policy: Policy, trials: Sequence[Trial]) -> Batch:
    batch = Batch.of(policy.defaults.problem, [trial.proposal for trial in trials], policy.defaults.settings.offered)
    return batch.with_times(np.array([trial.outcome.time_us for trial in trials], float))


def measured_policy(policy: Policy, contenders: Sequence[Trial], untuned_us: float | None = None) -> Policy:
    """Gives the policy for measured rows of one m, in which the default is the contender that ran fastest."""
    ran = batch_of(policy, [each for each in contenders if each.outcome.time_us])
    return replace(policy, defaults=policy.defaults.measured(ran, untuned_us or np.inf), measured=True)


def conclude(space: Space, target: str, policy: Policy, trials: Trials) -> Findings:
    problem, settings, source = space.problem, space.settings, trials.source
    ranked = sorted(trials.finished, key=lambda trial: (_time_us(trial), trial.number))
    keys = [trial.proposal.key for trial in ranked]
    row_of = {key: row for row, key in enumerate(keys)}
    contending, vendors = (
        [row_of[each.key] for each in listed] for listed in (trials.contenders, trials.vendor_tilings)
    )
    default = _fastest([ranked[row] for row in contending])
    batch = batch_of(policy, ranked)
    if source == MODEL:
        batch = batch.timed()  # the same times, with the predictions that their ranges come from
    else:
        policy = measured_policy(policy, [ranked[row] for row in contending], trials.untuned_us)
    rows, allowed = np.arange(len(ranked)), np.ones(len(ranked), bool)
    is_default = np.array([trial is default for trial in ranked], bool)
    is_fallback = np.isin(rows, contending) & policy.defaults.is_fallback(batch)
    allowed[vendors] = settings.usable(batch[vendors])
    allowed[contending] = True
    reasons = [trial.outcome.reason for trial in ranked]

    candidates, winner = np.flatnonzero(allowed & ~np.isnan(batch.time_us)), None
    counts = is_default | (allowed & policy.admitted(batch)) if source != MODEL else allowed
    runs = [trial.final_us if counted else () for trial, counted in zip(ranked, counts, strict=True)]
    evidence = weigh(policy, runs, is_default, is_fallback, trials.untuned_final_us)
    for row, fault in evidence.checked_ranking(policy, batch, candidates, is_fallback):
        if fault:
            reasons[row] = f"failed verification: {fault}"
        else:
            winner = row
    if winner is None:
        raise NoConfigError(_why_nothing(problem, [reasons[row] for row in np.flatnonzero(allowed)], trials.notes))

    roles = {"vendor_tiling": np.isin(rows, vendors), "default": is_default, "recommended": rows == winner}
    default_us = float(policy.defaults.at(batch.m[:1]).time_us[0])
    notes = [*trials.notes, *TARGETS[target].caveats(problem)]
    if default and not policy.defaults.is_users and (note := default.proposal.kernel.baseline_note):
        notes.append(f"The baseline is {note}.")
    if source == MODEL and is_default[winner]:
        notes += _doubts_about_default(batch[[winner]], batch[contending])
    best = next(row for row in candidates.tolist() if not reasons[row])
    board = make_leaderboard(batch, ranked, policy, source, reasons, allowed, roles)
    if source != MODEL:
        board = board.assign(gain_low=evidence.low, gain_high=evidence.high)
        board["worth_measuring"] = (evidence.low <= 0) & (board["gain"] >= max(policy.min_gain, MIN_GAIN))
    beats_winner = board["time_us"] < (1 - policy.min_gain) * batch.time_us[winner]
    unsure = board.index[board["worth_measuring"] & beats_winner][:1].tolist()
    picked = [best, winner, *unsure, *contending, *vendors]
    picks = {
        row: Pick.of(problem, ranked[row], board.iloc[row], trials.received)
        for row in set(picked)
        if ranked[row].outcome.time_us
    }
    return Findings(
        problem=problem,
        target=target,
        best=picks[best],
        recommended=picks[winner],
        default=picks[row_of[default.proposal.key]] if default else None,
        default_us=default_us if np.isfinite(default_us) else None,
        no_default="" if np.isfinite(default_us) else _why_no_default(space, target, [reasons[r] for r in contending]),
        gain_over=policy.defaults.describe((default or ranked[winner]).proposal.kernel)
        if np.isfinite(default_us)
        else None,
        worth_measuring=picks[unsure[0]] if unsure else None,
        defaults=[picks[row] for row in vendors if row in picks],
        space={"total": space.total, "legal": space.legal, "rejected": space.rejected},
        trials=trials.count,
        leaderboard=board,
        make_study=trials.make_study,
        notes=notes,
    )


def _doubts_about_default(default: Batch, contenders: Batch) -> list[str]:
    """Warns where a default that cuts K is ahead of the vendor's plain tiling by prediction alone."""
    plain = contenders[~cuts_k(contenders.columns)]
    if not cuts_k(default.columns).any() or not len(plain):
        return []
    plain = plain[[int(plain.time_us.argmin())]]
    if gain_ranges(default, plain).low[0] > 0:
        return []
    ahead, behind = (each.proposal(0).kernel.name for each in (default, plain))
    return [f"The default, {ahead}, is not sure to beat {behind}. If you run {behind}, measure before you switch."]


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
