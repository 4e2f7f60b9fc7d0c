"""One search, from top to bottom: prune, screen, try, recommend, check."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import compress
from pathlib import Path
from statistics import median
from typing import Any, Unpack

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import NZ
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from ascend_kernels.targets import default_target, find_target
from autotune.evaluators.named import make_evaluator
from autotune.keywords import FilePath, SearchKeywords, refuse_others, with_listed_keywords
from autotune.options import SEARCH_OPTIONS, SearchOptions
from autotune.samplers.base import Sampler, grid_sampler
from autotune.samplers.guided import guided_sampler
from autotune.samplers.named import GRID, GUIDED, choose_sampler
from autotune.samplers.screening import Screened, screen
from autotune.space.settings import Settings, make_settings
from autotune.space.space import Space
from autotune.space.told_apart import told_apart
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.conclusion import Trials, conclude, measured_policy
from autotune.tuning.defaults import Defaults
from autotune.tuning.findings import Findings
from autotune.tuning.measurements import MeasuredConfigs, MeasurementsFile, decide
from autotune.tuning.policy import Policy
from autotune.tuning.result import SearchResult
from autotune.tuning.trials import Logbook, Trial, TrialLoop
from hwmodel.support.errors import InputError, NoConfigError

_MEASURED_TRIALS = 16
_MODEL_TRIALS = {GUIDED: 32, GRID: 4096}
_STOCK_TRIALS = 200


@with_listed_keywords
def search(
    *, m: int, k: int, n: int, measurements: FilePath | None = None, **options: Unpack[SearchKeywords]
) -> SearchResult:
    """Finds the fastest legal tiling of C[m,n] = A[m,k] x B[k,n], and recommends it if its gain is sure.

    `measurements` names a CSV file of times from a device. Its rows of this problem then decide.

    >>> result = search(m=256, k=7168, n=18432, dtype="mxfp8", chip="950pr")
    >>> result.recommended.time_us < result.default.time_us, result.gain_over
    (True, "the sample's own tiler")
    """
    return Search(*split_options({"m": m, "k": k, "n": n, **options})).run_with(measurements)


def split_options(options: Mapping[str, Any]) -> tuple[Problem, SearchOptions]:
    refuse_others(options, (*PROBLEM_FIELDS, *SEARCH_OPTIONS))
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

    def first_trials(self) -> tuple[list[Proposal], list[Proposal]]:
        """Gives the contenders and the vendor's tilings. Of those that the evaluator cannot tell apart, one is kept."""
        contenders, vendors = self.contenders(), self.vendor_tilings()
        key, is_fallback = partial(self.evaluator.run_key, self.problem), self.defaults.is_fallback
        fallbacks = compress(contenders, is_fallback(Batch.of(self.problem, contenders, self.settings.offered)))
        kept = {key(each): each for each in reversed([*fallbacks, *contenders, *vendors])}.values()
        return [each for each in contenders if each in kept], [each for each in vendors if each in kept]

    def told_apart(self, space: Space) -> Space:
        """Thins a space to the configs that differ in what the evaluator receives."""
        if (received := self.evaluator.receives) is None or not space.legal:
            return space
        fallback = self.defaults.fallbacks(self._m)
        model = fallback if np.isfinite(fallback.time_us[0]) else self.screened.batch
        return told_apart(space, received, model.proposal(0), self.policy.admitted)

    def run(self) -> SearchResult:
        trials = self._predict() if self.evaluator.source == MODEL else self._measure()
        if trials.untuned_us and not trials.finished:  # the device ignores any tiling, and we do not know its own
            unmeasured: dict[str, Any] = dict.fromkeys(("repeats", "timeout", "devices", "storage", "trials"))
            predicted = Search(self.problem, replace(self.options, evaluator=MODEL, **unmeasured)).run()
            return replace(predicted, notes=[*trials.notes, *predicted.notes])
        findings = conclude(self.space, self.target, self.policy, trials)
        return SearchResult(**vars(findings))

    def run_with(self, measurements: FilePath | None) -> SearchResult:
        """As `run`, but a file's rows of this problem decide wherever they would decide a sweep's entry."""
        if measurements is None:
            return self.run()
        if self.evaluator.source != MODEL:
            raise InputError("give measurements or an evaluator that measures, not both")
        problem, path = self.problem, Path(measurements)
        file = MeasurementsFile(path, self.target, problem.chip)
        rows = list(file.of(problem, problem.m).values())
        note = f"{len(rows)} of the {file.row_count} rows of {path.name} are legal tilings of this problem and target."
        if not rows or not (measured := MeasuredConfigs.of(self.policy, rows)).trials:
            findings = conclude(self.space, self.target, self.policy, replace(self._predict(), notes=[note]))
        elif (decision := decide(self.policy, measured)).trial:
            findings = conclude(self.space, self.target, self.policy, self._trials_of(measured, note))
            findings = replace(
                findings, no_default="The default is not among the measurements" * (not findings.default_us)
            )
        else:
            findings = self._predict_without(measured, decision.refutes_model)
            findings = replace(findings, notes=[note, f"They do not decide, as {decision.why_not}.", *findings.notes])
        return SearchResult(**vars(findings))

    def _predict_without(self, measured: MeasuredConfigs, keeps_default: bool) -> Findings:
        """Searches under the model, leaving out the configs that failed on the device."""
        failed = measured.batch.config_labels[np.isnan(measured.batch.time_us)]
        settings = replace(self.settings, filters=[lambda batch: ~np.isin(batch.config_labels, failed)])
        defaults = Defaults(self.problem, self.target, settings, self.options.baseline)
        policy = Policy(defaults, 1.0 if keeps_default else self.options.min_gain)  # no gain reaches 1
        trials, keys = self._predict(), {each.proposal.key for each in measured.trials if each.outcome.reason}
        trials = replace(
            trials,
            finished=[each for each in trials.finished if each.proposal.key not in keys],
            contenders=[each for each in trials.contenders if each.key not in keys],
            vendor_tilings=[each for each in trials.vendor_tilings if each.key not in keys],
        )
        return conclude(self.space, self.target, policy, trials)

    def _trials_of(self, measured: MeasuredConfigs, note: str) -> Trials:
        """Gives the measured configs that the settings allow as the trials of a search."""
        contending = measured.contending(self.policy)
        finished = list(compress(measured.trials, contending | self.settings.usable(measured.batch)))
        vendors = self.vendor_tilings()
        return Trials(
            finished=finished,
            count=len(finished) - int(contending.sum()),
            source=MEASURED,
            make_study=partial(_study, Sampler(), finished, None),
            contenders=[each.proposal for each in compress(measured.trials, contending)],
            vendor_tilings=[each.proposal for each in finished if each.proposal in vendors],
            notes=[note],
            untuned_us=median(measured.untuned_us) if measured.untuned_us else None,
            untuned_final_us=measured.untuned_us,
        )

    def _predict(self) -> Trials:
        def guided() -> Sampler:
            return guided_sampler(self.screened, self.policy.ranking(self.screened.batch)[0])

        contenders, vendors = self.contenders(), self.vendor_tilings()
        firsts, logbook = _distinct([*contenders, *vendors]), Logbook(self.problem, self.evaluator)
        logbook.settle(firsts)
        storage = self.options.storage
        if storage is not None:
            from autotune.files.storage import open_storage

            storage = open_storage(storage)
        space, sampler, budget = self._sampling(self.space, guided, firsts, storage)
        loop = TrialLoop(space, sampler, logbook, firsts)
        count = loop.run(budget)
        finished = [replace(trial, number=number) for number, trial in enumerate(loop.finished.values())]
        make_study = cache(partial(_study, sampler, finished, storage))
        if storage is not None:  # it is written now, whether or not anybody asks for it
            make_study()
        return Trials(finished, count, MODEL, make_study, contenders, vendors)

    def _measure(self) -> Trials:
        """Measures the defaults, then what they show to be worth measuring, and last the leaders and the default."""
        from autotune.files.storage import open_storage
        from autotune.samplers.device import LearningSampler
        from autotune.samplers.pool import Pool
        from autotune.tuning.finalists import with_final_comparison
        from autotune.tuning.journal import Journal

        def guided() -> Sampler:
            policy = measured_policy(self.policy, list(map(journal.trial_of, contenders)))
            return LearningSampler(Pool(space, policy.handicapped_us, self.first_batch()))

        problem, evaluator, space = self.problem, self.evaluator, self.told_apart(self.space)
        contenders, vendors = self.first_trials()
        firsts = _distinct([*contenders, *vendors])
        journal = Journal(open_storage(self.options.storage), problem, self.target, evaluator)
        planned = len(firsts) + min(self.options.trials or _MEASURED_TRIALS, space.legal - 1)
        journal.plan_warm_up((firsts or self.screened.batch[:1].proposals())[0], planned * evaluator.repeats)
        with evaluator:
            controls = evaluator.controls(problem, "nz" if self.settings.codes.get("layout") == [NZ] else "nd")
            journal.settle([*firsts, *controls])
            tried = [(each, journal.trial_of(each).outcome) for each in (*firsts, *controls)]
            if (tunable := evaluator.tunable(self.settings.kernels, tried)) != self.settings.kernels:
                space = self.told_apart(Space(problem, replace(self.settings, kernels=tunable)))
            space, sampler, budget = self._sampling(space, guided, firsts)
            loop = TrialLoop(space, sampler, journal, firsts)
            count = loop.run(budget)
            apart = set(map(journal.key, controls)) - set(map(journal.key, firsts))
            finished = {key: trial for key, trial in loop.finished.items() if key not in apart}
            tried += [(each.proposal, each.outcome) for each in finished.values() if each.proposal not in firsts]
            notes = [*evaluator.remarks(problem, tried), *_about_unreceived(evaluator.receives, self.settings)]
            if reused := len(finished.keys() & journal.stored):
                notes.append(f"{reused} of the {len(finished)} measurements come from an earlier run's journal.")
            trials = Trials(
                finished=list(finished.values()),
                count=count,
                source=evaluator.source,
                # A stored study has the trials of every run that shares it.
                make_study=partial(_study, sampler, list(loop.finished.values()), None)
                if self.options.storage is None
                else lambda: journal.study,
                contenders=contenders,
                vendor_tilings=vendors,
                notes=notes,
                untuned_us=next((outcome.untuned_us for _, outcome in tried if outcome.untuned_us), None),
                received=evaluator.receives,
            )
            return with_final_comparison(journal, self.policy, sampler, trials)

    def _sampling(
        self, space: Space, guided: Callable[[], Sampler], firsts: Sequence[Proposal], storage: Any = None
    ) -> tuple[Space, Sampler, int]:
        """Gives the space as the user's sampler narrows it, the sampler, and how many trials it may spend."""
        chosen = choose_sampler(self.options.sampler, self.options.seed)
        usual = _MODEL_TRIALS[chosen] if isinstance(chosen, str) else _STOCK_TRIALS
        budget = min(
            self.options.trials or (usual if self.evaluator.source == MODEL else _MEASURED_TRIALS), space.legal
        )
        if chosen == GRID or not space.legal:
            return space, grid_sampler(space.legal, budget), budget
        if chosen == GUIDED:
            return space, guided(), budget
        from autotune.samplers.stock import StockSampler, fixed_parameters

        if fixed := fixed_parameters(chosen):
            narrowed = self._settings({**(self.options.space or {}), **fixed})
            kernels = tuple(each for each in narrowed.kernels if each in space.settings.kernels)
            space = self.told_apart(_legal_space(self.problem, replace(narrowed, kernels=kernels)))
        return space, StockSampler(chosen, space, firsts, storage), budget


def _distinct(proposals: Sequence[Proposal]) -> list[Proposal]:
    return list({each.key: each for each in proposals}.values())


def _about_unreceived(received: Collection[str] | None, settings: Settings) -> list[str]:
    tuned = ["kernel"] * (len(settings.kernels) > 1) + [name for each in settings.kernels for name in each.tunes]
    unseen = [name for name in dict.fromkeys(tuned) if received is not None and name not in received]
    note = (
        f"The program does not receive {', '.join(unseen)}, so they were not tuned: a whole config only fills them in."
    )
    return [note] if unseen else []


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
