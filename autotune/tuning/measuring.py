"""A search's trials on a device."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from ascend_kernels.config import NZ
from autotune.files.storage import open_storage
from autotune.samplers.base import Sampler
from autotune.samplers.device import LearningSampler
from autotune.samplers.pool import Pool
from autotune.space.settings import Settings
from autotune.space.space import Space
from autotune.tuning.conclusion import Trials, measured_policy
from autotune.tuning.finalists import with_final_comparison
from autotune.tuning.journal import Journal
from autotune.tuning.setup import MEASURED_TRIALS, Setup, as_study, distinct
from autotune.tuning.trials import TrialLoop


def measure(setup: Setup) -> Trials:
    """Measures the defaults, then what they show to be worth measuring, and last the leaders and the default."""

    def guided() -> Sampler:
        policy = measured_policy(setup.policy, list(map(journal.trial_of, contenders)))
        return LearningSampler(Pool(space, policy.handicapped_us, setup.first_batch()))

    problem, evaluator, space = setup.problem, setup.evaluator, setup.told_apart(setup.space)
    contenders, vendors = setup.first_trials()
    firsts = distinct([*contenders, *vendors])
    journal = Journal(open_storage(setup.options.storage), problem, setup.target, evaluator)
    planned = len(firsts) + min(setup.options.trials or MEASURED_TRIALS, space.legal - 1)
    journal.plan_warm_up((firsts or setup.screened.batch[:1].proposals())[0], planned * evaluator.repeats)
    with evaluator:
        controls = evaluator.controls(problem, "nz" if setup.settings.codes.get("layout") == [NZ] else "nd")
        journal.settle([*firsts, *controls])
        tried = [(each, journal.trial_of(each).outcome) for each in (*firsts, *controls)]
        if (tunable := evaluator.tunable(setup.settings.kernels, tried)) != setup.settings.kernels:
            space = setup.told_apart(Space(problem, replace(setup.settings, kernels=tunable)))
        space, sampler, budget = setup.sampling(space, guided, firsts)
        loop = TrialLoop(space, sampler, journal, firsts)
        count = loop.run(budget)
        apart = set(map(journal.key, controls)) - set(map(journal.key, firsts))
        finished = {key: trial for key, trial in loop.finished.items() if key not in apart}
        tried += [(each.proposal, each.outcome) for each in finished.values() if each.proposal not in firsts]
        notes = [*evaluator.remarks(problem, tried), *_about_unreceived(evaluator.receives, setup.settings)]
        if reused := len(finished.keys() & journal.stored):
            notes.append(f"{reused} of the {len(finished)} measurements come from an earlier run's journal.")
        trials = Trials(
            finished=list(finished.values()),
            count=count,
            source=evaluator.source,
            # A stored study has the trials of every run that shares it.
            make_study=partial(as_study, sampler, list(loop.finished.values()), None)
            if setup.options.storage is None
            else lambda: journal.study,
            contenders=contenders,
            vendor_tilings=vendors,
            notes=notes,
            untuned_us=next((outcome.untuned_us for _, outcome in tried if outcome.untuned_us), None),
            received=evaluator.receives,
        )
        return with_final_comparison(journal, setup.policy, sampler, trials)


def _about_unreceived(received: Collection[str] | None, settings: Settings) -> list[str]:
    tuned = ["kernel"] * (len(settings.kernels) > 1) + [name for each in settings.kernels for name in each.tunes]
    unseen = [name for name in dict.fromkeys(tuned) if received is not None and name not in received]
    note = (
        f"The program does not receive {', '.join(unseen)}, so they were not tuned: a whole config only fills them in."
    )
    return [note] if unseen else []
