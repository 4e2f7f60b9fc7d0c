"""One search, from top to bottom: prune, screen, try, recommend, check."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from optuna.samplers import BaseSampler

from ascend_kernels.config import NZ, to_records
from ascend_kernels.kernel import Proposal
from ascend_kernels.numerics.spot_check import spot_check
from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from ascend_kernels.targets import TARGETS, default_target, kernels_for
from ascend_kernels.timing.predict import predict
from autotune.evaluators.named import make_evaluator
from autotune.options import SEARCH_OPTIONS, SearchOptions
from autotune.samplers.base import GridSampler
from autotune.samplers.guided import GuidedSampler
from autotune.samplers.named import GRID, GUIDED, choose_sampler
from autotune.samplers.screening import screen
from autotune.space.settings import make_settings
from autotune.space.space import Space
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.defaults import users_baseline, vendor_defaults
from autotune.tuning.leaderboard import make_leaderboard, recommend
from autotune.tuning.policy import Policy
from autotune.tuning.result import Pick, SearchResult
from autotune.tuning.trials import Trial, TrialLoop, Trials
from hwmodel.support.errors import NoConfigError, unknown
from hwmodel.support.parsing import one_of

_MEASURED_TRIALS = 16
_MODEL_TRIALS = {GUIDED: 32, GRID: 4096}
_STOCK_TRIALS = 200


def search(**options: Any) -> SearchResult:
    """Finds the fastest legal tiling. Takes the names of Problem and of SearchOptions, as keywords."""
    return Search(*split_options(options)).run()


def split_options(options: Mapping[str, Any]) -> tuple[Problem, SearchOptions]:
    for name in options.keys() - {*PROBLEM_FIELDS, *SEARCH_OPTIONS}:
        raise unknown("option", name, (*PROBLEM_FIELDS, *SEARCH_OPTIONS))
    problem = make_problem(**{name: value for name, value in options.items() if name in PROBLEM_FIELDS})
    return problem, SearchOptions(**{n: v for n, v in options.items() if n in SEARCH_OPTIONS and v is not None})


class Search:
    """Each stage is worked out when first needed, so a caller may stop at the defaults or at the screening."""

    def __init__(self, problem: Problem, options: SearchOptions):
        self.problem, self.options = problem, options
        self.target = one_of("target", options.target or default_target(problem), TARGETS)
        self.evaluator = make_evaluator(options)
        self.settings = make_settings(
            problem,
            target=self.target,
            space=options.space,
            rules=options.rules,
            deterministic=options.deterministic,
            takes_extras=self.evaluator.takes_extras,
        )
        self.kernels = self.evaluator.runnable(problem, kernels_for(problem, self.target))
        self.settings = replace(self.settings, kernels=self.evaluator.runnable(problem, self.settings.kernels))
        self.allow_nz = (
            options.allow_nz
            or self.settings.codes.get("layout") == [NZ]
            or all(kernel.fixed.get("layout") == "nz" for kernel in self.settings.kernels)
        )

    @cached_property
    def space(self) -> Space:
        space = Space(self.problem, self.settings)
        if not space.legal:
            raise NoConfigError(f"no config is legal for {self.problem}: {space.why_empty()}")
        return space

    @cached_property
    def vendor_tilings(self) -> list[Proposal]:
        tilings = vendor_defaults(self.problem, self.kernels)
        return [Proposal(kernel, config | self.settings.extras[0]) for kernel, config in tilings]

    @cached_property
    def excluded(self) -> set[tuple[Any, ...]]:
        """The keys of the vendor's tilings that the user's settings do not allow."""
        barred = {each.key for each in self.vendor_tilings if not self.settings.allow(self.problem, *each)}
        return barred - {self.contenders[0].key} if self.options.baseline else barred

    @cached_property
    def contenders(self) -> list[Proposal]:
        """The configs of which the fastest is the default."""
        if self.options.baseline:
            return [users_baseline(self.problem, self.target, self.kernels, self.settings, self.options.baseline)]
        return [each for each in self._usable(self.vendor_tilings) if each.key not in self.excluded]

    @cached_property
    def defaults(self) -> list[Proposal]:
        """What every search tries first."""
        return list({each.key: each for each in (*self.contenders, *self.vendor_tilings)}.values())

    def _usable(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        return [each for each in proposals if self.allow_nz or each.config["layout"] == "nd"]

    @cached_property
    def predicted_default(self) -> tuple[Policy, float]:
        """The policy under the model, and the default's predicted time: infinite if there is no default."""
        known = self.contenders or self._usable(self.vendor_tilings)
        times = predict(self.problem, to_records(*(each.config for each in known)))["time_us"]
        policy = Policy(self.problem, known[times.argmin()] if known else None, self.options.min_gain, self.allow_nz)
        return policy, float(times.min()) if self.contenders else np.inf

    @cached_property
    def screened(self) -> np.ndarray:
        """SCREENED records, fastest first."""
        policy, default_us = self.predicted_default
        seeds = to_records(*(each.config for each in self.defaults))
        return screen(self.space, policy.handicapped, seeds, default_us, self.options.jobs)

    def run(self) -> SearchResult:
        source = self.evaluator.source
        finished, distinct, study, remarks = self._predicted_trials() if source == MODEL else self._measured_trials()
        trials = sorted(finished.values(), key=lambda trial: (trial.outcome.time_us or np.inf, trial.number))
        default = self.default_among(finished)
        policy = self.policy(default)
        if default and not self.options.baseline and (note := default.proposal.kernel.baseline_note):
            remarks = [*remarks, f"The baseline is {note}."]
        vendor = [each.key for each in self.vendor_tilings]
        board = make_leaderboard(trials, policy, source=source, vendor=vendor, excluded=self.excluded, default=default)
        winner = self._checked_winner(board, trials)
        best = int(np.argmax((board["reason"] == "").to_numpy() & board["allowed"].to_numpy()))
        board["recommended"] = np.arange(len(board)) == winner

        def pick(trial: Trial) -> Pick:
            return Pick.of(self.problem, trial, source)

        return SearchResult(
            problem=self.problem,
            target=self.target,
            best=pick(trials[best]),
            recommended=pick(trials[winner]),
            default=pick(default) if default else None,
            defaults=[pick(finished[key]) for key in vendor if finished[key].outcome.time_us],
            space={"total": self.space.total, "legal": self.space.legal, "rejected": self.space.rejected},
            trials=distinct,
            verified=True,
            leaderboard=board,
            study=study,
            notes=list(remarks),
        )

    def _predicted_trials(self) -> Trials:
        storage = self.options.storage
        if storage is not None:
            from autotune.files.storage import open_storage

            storage = open_storage(storage)
        sampler, budget = self.sampler_and_budget(
            self.space, lambda: GuidedSampler(self.screened, self.predicted_default[1])
        )
        loop = TrialLoop(self.space, sampler, self.evaluator, storage)
        return Trials(loop.finished, loop.run(self.defaults, budget), loop.study)

    def _measured_trials(self) -> Trials:
        from autotune.tuning.measuring import measure

        return measure(self)

    def sampler_and_budget(self, space: Space, guided: Callable[[], BaseSampler]) -> tuple[BaseSampler, int]:
        sampler = choose_sampler(self.options.sampler, self.options.seed)
        usual = _MODEL_TRIALS[sampler] if isinstance(sampler, str) else _STOCK_TRIALS
        budget = min(
            self.options.trials or (usual if self.evaluator.source == MODEL else _MEASURED_TRIALS), space.legal
        )
        if isinstance(sampler, str):
            sampler = guided() if sampler == GUIDED else GridSampler(space.legal, budget)
        return sampler, budget

    def default_among(self, finished: Mapping[Any, Trial]) -> Trial | None:
        timed = [finished[each.key] for each in self.contenders if finished[each.key].outcome.time_us]
        return min(timed, key=lambda trial: trial.outcome.time_us or 0.0, default=None)

    def policy(self, default: Trial | None) -> Policy:
        reference = default.proposal if default else self.predicted_default[0].reference
        return Policy(self.problem, reference, self.options.min_gain, self.allow_nz, self.evaluator.source == MEASURED)

    def _checked_winner(self, board: pd.DataFrame, trials: Sequence[Trial]) -> int:
        """The row to recommend. One that fails its check gets that as its reason, and the next one is taken."""
        while (row := recommend(board)) is not None:
            kernel, config = trials[row].proposal
            failures = kernel.broken_rules(self.problem, config)
            if not failures and not (verdict := spot_check(self.problem, config)).passed:
                failures = [verdict.message]
            if not failures:
                return row
            board.loc[row, "reason"] = f"failed verification: {failures[0]}"
        reasons = board["reason"][board["allowed"]]
        if reasons.empty:
            raise NoConfigError("unedited launchers run only the vendor's tilings, and the settings allow none of them")
        raise NoConfigError(f"all {len(reasons)} trials failed for {self.problem}; the first: {reasons.iloc[0]}")
