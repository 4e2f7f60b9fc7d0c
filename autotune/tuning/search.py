"""One search, from top to bottom: prune, screen, try, recommend, check."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import NZ
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from ascend_kernels.targets import default_target, find_target
from autotune.evaluators.named import make_evaluator
from autotune.options import SEARCH_OPTIONS, SearchOptions
from autotune.samplers.base import Sampler, grid_sampler
from autotune.samplers.guided import guided_sampler
from autotune.samplers.named import GRID, GUIDED, choose_sampler
from autotune.samplers.screening import Screened, screen
from autotune.space.settings import Settings, make_settings
from autotune.space.space import Space
from autotune.table.sources import MODEL
from autotune.tuning.conclusion import Trials, conclude, measured_policy
from autotune.tuning.defaults import Defaults
from autotune.tuning.policy import Policy
from autotune.tuning.result import SearchResult
from autotune.tuning.trials import Logbook, Trial, TrialLoop
from hwmodel.support.errors import InputError, NoConfigError, unknown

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
    """A problem with all that the options make of it. `settings`, `defaults` and `policy` hold at any m."""

    def __init__(self, problem: Problem, options: SearchOptions):
        self.problem, self.options = problem, options
        self.target = find_target(options.target or default_target(problem)).name
        self.evaluator = make_evaluator(options)
        self.settings = self._settings(options.space)
        self.defaults = Defaults(problem, self.target, self.settings, options.baseline)
        self.policy = Policy(self.defaults, options.min_gain, checks_output=self.evaluator.checks_output)

    def _settings(self, space: Mapping[str, Any] | None) -> Settings:
        problem, options, runnable = self.problem, self.options, self.evaluator.runnable
        settings = make_settings(
            problem,
            target=self.target,
            space=space,
            rules=options.rules,
            deterministic=options.deterministic,
            allow_nz=options.allow_nz,
            takes_extras=self.evaluator.takes_extras,
        )
        return replace(
            settings, offered=runnable(problem, settings.offered), kernels=runnable(problem, settings.kernels)
        )

    @cached_property
    def space(self) -> Space:
        return _legal_space(self.problem, self.settings)

    def require_space(self) -> Space:
        """Raises NoConfigError if no config is legal."""
        return self.space

    @cached_property
    def screened(self) -> Screened:
        """A few thousand promising configs with their predicted times, fastest first."""
        default_us = self.policy.time_to_beat_us(self._m)[0]
        return screen(self.space, self.policy.handicapped_us, self.first_batch(), default_us, self.options.jobs)

    @property
    def _m(self) -> np.ndarray:
        return np.array([self.problem.m])

    def contenders(self) -> list[Proposal]:
        """Gives the configs of which the fastest is the default. A baseline that is illegal is refused."""
        if self.defaults.is_users and (reason := self.defaults.baselines(self._m).reasons()[0]):
            raise InputError(f"the baseline is not legal for {self.problem}: {reason}")
        return self._with_extras(self.defaults.contenders(self._m), self.defaults.extras)

    def vendor_tilings(self) -> list[Proposal]:
        return self._with_extras(self.defaults.vendor_tilings(self._m), self.settings.extras[0])

    def first_batch(self) -> Batch:
        """Gives what every search tries first, without extra parameters."""
        return self.defaults.contenders(self._m).join(self.defaults.vendor_tilings(self._m))

    @staticmethod
    def _with_extras(batch: Batch, extras: Mapping[str, Any]) -> list[Proposal]:
        return [Proposal(kernel, config | dict(extras)) for kernel, config in batch.proposals()]

    def run(self) -> SearchResult:
        contenders, vendors = self.contenders(), self.vendor_tilings()
        firsts = list({each.key: each for each in (*contenders, *vendors)}.values())
        trials = self._predict(firsts) if self.evaluator.source == MODEL else self._measure(firsts, contenders)
        if trials.untuned_us and not trials.finished:  # the device ignores any tiling, and we do not know its own
            unmeasured: dict[str, Any] = dict.fromkeys(("repeats", "timeout", "devices", "storage", "trials"))
            predicted = Search(self.problem, replace(self.options, evaluator=MODEL, **unmeasured)).run()
            return replace(predicted, notes=[*trials.notes, *predicted.notes])
        findings = conclude(self.space, self.target, self.policy, trials, contenders, vendors)
        return SearchResult(**vars(findings))

    def _predict(self, firsts: Sequence[Proposal]) -> Trials:
        def guided() -> Sampler:
            return guided_sampler(self.screened, self.policy.ranking(self.screened.batch)[0])

        logbook = Logbook(self.problem, self.evaluator)
        logbook.settle(firsts)
        storage = self.options.storage
        if storage is not None:
            from autotune.files.storage import open_storage

            storage = open_storage(storage)
        return self._spend_trials(self.space, guided, logbook, firsts, storage)

    def _measure(self, firsts: Sequence[Proposal], contenders: Sequence[Proposal]) -> Trials:
        """Measures the defaults first, and then what they show to be worth measuring."""
        from autotune.files.storage import open_storage
        from autotune.samplers.device import LearningSampler
        from autotune.samplers.pool import Pool
        from autotune.tuning.journal import Journal

        def guided() -> Sampler:
            policy = measured_policy(self.policy, [journal.finished[each.key] for each in contenders])
            return LearningSampler(Pool(space, policy.handicapped_us, self.first_batch()))

        problem, evaluator, space = self.problem, self.evaluator, self.space
        journal = Journal(open_storage(self.options.storage), problem, self.target, evaluator)
        with evaluator:
            controls = evaluator.controls(problem, "nz" if self.settings.codes.get("layout") == [NZ] else "nd")
            journal.settle([*firsts, *controls])
            tried = [(each, journal.finished[each.key].outcome) for each in (*firsts, *controls)]
            if (tunable := evaluator.tunable(self.settings.kernels, tried)) != self.settings.kernels:
                space = Space(problem, replace(self.settings, kernels=tunable))
            trials = self._spend_trials(space, guided, journal, firsts)
        if self.options.storage is not None:  # the stored study, with the trials of every run that shares it
            stored = [journal.finished[each.proposal.key] for each in trials.finished]
            trials = replace(trials, finished=stored, make_study=lambda: journal.study)
        apart = {each.key for each in controls} - {each.key for each in firsts}
        trials = replace(trials, finished=[each for each in trials.finished if each.proposal.key not in apart])
        tried += [(each.proposal, each.outcome) for each in trials.finished if each.proposal not in firsts]
        notes = evaluator.remarks(problem, tried)
        if reused := sum(each.proposal.key in journal.stored for each in trials.finished):
            notes.append(f"{reused} of the {len(trials.finished)} measurements come from an earlier run's journal.")
        untuned_us = next((outcome.untuned_us for _, outcome in tried if outcome.untuned_us), None)
        return replace(trials, notes=notes, untuned_us=untuned_us)

    def _spend_trials(
        self,
        space: Space,
        guided: Callable[[], Sampler],
        logbook: Logbook,
        firsts: Sequence[Proposal],
        storage: Any = None,
    ) -> Trials:
        chosen = choose_sampler(self.options.sampler, self.options.seed)
        usual = _MODEL_TRIALS[chosen] if isinstance(chosen, str) else _STOCK_TRIALS
        budget = min(
            self.options.trials or (usual if self.evaluator.source == MODEL else _MEASURED_TRIALS), space.legal
        )
        if chosen == GRID or not space.legal:
            sampler = grid_sampler(space.legal, budget)
        elif chosen == GUIDED:
            sampler = guided()
        else:
            from autotune.samplers.stock import StockSampler, fixed_parameters

            if fixed := fixed_parameters(chosen):
                narrowed = self._settings({**(self.options.space or {}), **fixed})
                kernels = tuple(each for each in narrowed.kernels if each in space.settings.kernels)
                space = _legal_space(self.problem, replace(narrowed, kernels=kernels))
            sampler = StockSampler(chosen, space, firsts, storage)
        loop = TrialLoop(space, sampler, logbook, firsts)
        count = loop.run(budget)
        finished = [replace(trial, number=number) for number, trial in enumerate(loop.finished.values())]
        make_study: Callable[[], Any] = partial(_study, sampler, finished, storage)
        if storage is not None:  # it is written now, whether or not anybody asks for it
            make_study = cache(make_study)
            make_study()
        return Trials(finished, count, self.evaluator.source, make_study)


def _study(sampler: Sampler, finished: Sequence[Trial], storage: Any) -> Any:
    from autotune.samplers.stock import StockSampler
    from autotune.samplers.studies import study_of

    if isinstance(sampler, StockSampler):
        return sampler.study
    return study_of([(trial.proposal, trial.outcome.time_us) for trial in finished], storage)


def _legal_space(problem: Problem, settings: Settings) -> Space:
    space = Space(problem, settings)
    if not space.legal:
        raise NoConfigError(f"no config is legal for {problem}: {space.why_empty()}")
    return space
