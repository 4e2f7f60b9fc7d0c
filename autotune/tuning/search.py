"""One search, from top to bottom: prune, screen, try, recommend, check."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from pathlib import Path
from statistics import median
from typing import Any, Unpack

import numpy as np

from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from autotune.keywords import FilePath, SearchKeywords, refuse_others, with_listed_keywords
from autotune.options import SEARCH_OPTIONS, SearchOptions
from autotune.samplers.base import Sampler
from autotune.samplers.guided import guided_sampler
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.conclusion import Trials, conclude
from autotune.tuning.defaults import Defaults
from autotune.tuning.findings import Findings
from autotune.tuning.measurements import MeasuredConfigs, MeasurementsFile, decide
from autotune.tuning.policy import Policy
from autotune.tuning.result import SearchResult
from autotune.tuning.setup import Setup, as_study, distinct
from autotune.tuning.trials import Logbook, TrialLoop
from hwmodel.support.errors import InputError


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


class Search(Setup):
    """Runs the trials of a setup, and concludes from them."""

    def run(self) -> SearchResult:
        if self.evaluator.source == MODEL:
            trials = self._predict()
        else:
            from autotune.tuning.measuring import measure  # it loads Optuna and SciPy, which a prediction does without

            trials = measure(self)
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
            make_study=partial(as_study, Sampler(), finished, None),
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
        firsts, logbook = distinct([*contenders, *vendors]), Logbook(self.problem, self.evaluator)
        logbook.settle(firsts)
        storage = self.options.storage
        if storage is not None:
            from autotune.files.storage import open_storage

            storage = open_storage(storage)
        space, sampler, budget = self.sampling(self.space, guided, firsts, storage)
        loop = TrialLoop(space, sampler, logbook, firsts)
        count = loop.run(budget)
        finished = [replace(trial, number=number) for number, trial in enumerate(loop.finished.values())]
        make_study = cache(partial(as_study, sampler, finished, storage))
        if storage is not None:  # it is written now, whether or not anybody asks for it
            make_study()
        return Trials(finished, count, MODEL, make_study, contenders, vendors)
