"""One search, from top to bottom: prune, screen, try, recommend, check."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from optuna.samplers import BaseSampler

from ascend_kernels.config import FIELDS, NZ, Config, to_records
from ascend_kernels.kernel import Kernel
from ascend_kernels.predict import predict
from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from ascend_kernels.spot_check import spot_check
from ascend_kernels.targets import TARGETS, default_target, kernels_for
from autotune.baseline import completed, users_baseline, vendor_defaults
from autotune.evaluators import MEASURED, MODEL, Proposal, make_evaluator
from autotune.guided import GuidedSampler
from autotune.leaderboard import make_leaderboard, recommend
from autotune.numbered import GridSampler
from autotune.options import SEARCH_OPTIONS, SearchOptions
from autotune.policy import Policy
from autotune.result import Pick, SearchResult
from autotune.samplers import GRID, GUIDED, choose_sampler
from autotune.screening import screen
from autotune.settings import make_settings
from autotune.space import Space
from autotune.trials import Trial, TrialLoop
from hwmodel.errors import NoConfigError, unknown
from hwmodel.values import one_of

_MEASURED_TRIALS = 16
_MODEL_TRIALS = {GUIDED: 32, GRID: 4096}
_STOCK_TRIALS = 200


def search(**options: Any) -> SearchResult:
    """Finds the fastest legal tiling. Takes the names of Problem and of SearchOptions, as keywords.

    >>> search(m=4096, k=1024, n=32768, dtype="mxfp8", chip="950pr").recommended.kernel
    'swat'
    """
    for name in options.keys() - {*PROBLEM_FIELDS, *SEARCH_OPTIONS}:
        raise unknown("option", name, (*PROBLEM_FIELDS, *SEARCH_OPTIONS))
    problem = make_problem(**{name: value for name, value in options.items() if name in PROBLEM_FIELDS})
    given = {name: value for name, value in options.items() if name in SEARCH_OPTIONS and value is not None}
    return Search(problem, SearchOptions(**given)).run()


class Search:
    """Each stage is worked out when first needed, so a caller may stop at the defaults or at the screening."""

    def __init__(self, problem: Problem, options: SearchOptions):
        self.problem, self.options = problem, options
        self.target = one_of("target", options.target or default_target(problem), TARGETS)
        self.evaluator = make_evaluator(options.evaluator, options.jobs)
        self.settings = make_settings(
            problem,
            target=self.target,
            space=options.space,
            rules=options.rules,
            deterministic=options.deterministic,
            takes_extras=self.evaluator.source != MODEL,
        )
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
        tilings = vendor_defaults(self.problem, kernels_for(self.problem, self.target))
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
            kernels = kernels_for(self.problem, self.target)
            return [users_baseline(self.problem, self.target, kernels, self.settings, self.options.baseline)]
        return [each for each in self._usable(self.vendor_tilings) if each.key not in self.excluded]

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

        def recommendable(kernel: Kernel, configs: np.ndarray, times: np.ndarray) -> np.ndarray:
            clears = 1 - times / default_us >= policy.margins(configs)
            return clears & policy.admits(kernel, configs) if clears.any() else clears

        seeds = to_records(*(each.config for each in (*self.contenders, *self.vendor_tilings)))
        return screen(self.space, recommendable, seeds, self.options.jobs)

    def run(self) -> SearchResult:
        sampler, budget = self._sampler_and_budget()
        loop = TrialLoop(self.space, sampler, self.evaluator, self.options.storage)
        loop.run(list({each.key: each for each in (*self.contenders, *self.vendor_tilings)}.values()), budget)
        trials = sorted(loop.finished.values(), key=lambda trial: (trial.outcome.time_us or np.inf, trial.number))
        contenders = {each.key for each in self.contenders}
        default = next((each for each in trials if each.proposal.key in contenders and each.outcome.time_us), None)
        source = self.evaluator.source
        reference = default.proposal if default else self.predicted_default[0].reference
        policy = Policy(self.problem, reference, self.options.min_gain, self.allow_nz, source == MEASURED)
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
            default=default and pick(default),
            defaults=[pick(loop.finished[key]) for key in vendor if loop.finished[key].outcome.time_us],
            space={"total": self.space.total, "legal": self.space.legal, "rejected": self.space.rejected},
            trials=len(loop.tried),
            verified=True,
            leaderboard=board,
            study=loop.study,
            notes=[f"The baseline is {note}."]
            if default and not self.options.baseline and (note := default.proposal.kernel.baseline_note)
            else [],
        )

    def _sampler_and_budget(self) -> tuple[BaseSampler, int]:
        sampler = choose_sampler(self.options.sampler, self.options.seed)
        usual = _MODEL_TRIALS[sampler] if isinstance(sampler, str) else _STOCK_TRIALS
        budget = min(
            self.options.trials or (usual if self.evaluator.source == MODEL else _MEASURED_TRIALS), self.space.legal
        )
        if isinstance(sampler, str):
            sampler = GuidedSampler(self.screened) if sampler == GUIDED else GridSampler(self.space.legal, budget)
        return sampler, budget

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
        raise NoConfigError(f"all {len(reasons)} trials failed for {self.problem}; the first: {reasons.iloc[0]}")


class Choice(NamedTuple):
    kernel: Kernel
    config: Config
    broken_rules: list[str]


def choose(
    problem: Problem, *, target: str | None = None, settings: Mapping[str, Any] | None = None, **options: Any
) -> Choice:
    """The recommendation under these settings or, if they leave nothing legal, their first values as a config."""
    job = Search(problem, SearchOptions(target=target, space=settings, **options))
    try:
        job.space  # noqa: B018
    except NoConfigError:
        given = {name: FIELDS[name].decode(codes[0]) for name, codes in job.settings.codes.items()}
        (kernel, config), broken = completed(problem, job.settings.kernels, given)
        return Choice(kernel, config, broken)
    pick = job.run().recommended
    kernel = next(each for each in kernels_for(problem, job.target) if each.name == pick.kernel)
    return Choice(kernel, pick.config, [])
