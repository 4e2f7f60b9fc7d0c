"""A search's trials on a device: the defaults first, and then what they show to be worth measuring."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from ascend_kernels.config import to_records
from autotune.measure.devices import DeviceEvaluator
from autotune.measure.journal import Journal
from autotune.measure.learning import LearningSampler
from autotune.measure.loop import MeasuringLoop
from autotune.measure.msprof import ECHOED
from autotune.measure.pool import make_pool
from autotune.measure.storage import open_storage
from autotune.space import Space
from autotune.trials import Trials

if TYPE_CHECKING:
    from autotune.tuner import Search


def measure(job: "Search") -> Trials:
    evaluator, space = job.evaluator, job.space
    journal = Journal(open_storage(job.options.storage), job.problem, job.target, evaluator)
    with evaluator if isinstance(evaluator, AbstractContextManager) else nullcontext():
        journal.settle(job.defaults)
        finished, count = {each.key: journal.finished[each.key] for each in job.defaults}, 0
        echoed = {trial.proposal.kernel: trial.outcome.notes.get(ECHOED) for trial in finished.values()}
        if False in echoed.values():  # an unedited launcher ignores our tilings
            others_edited = True in echoed.values()  # the best guess for a launcher that has not run yet
            edited = (kernel for kernel in space.settings.kernels if echoed.get(kernel, others_edited))
            space = Space(job.problem, replace(space.settings, kernels=tuple(edited)))
        if space.legal:
            policy, seeds = job.policy(job.default_among(finished)), to_records(*(each.config for each in job.defaults))
            sampler, budget = job.sampler_and_budget(
                space, lambda: LearningSampler(space, make_pool(space, policy, seeds))
            )
            loop = MeasuringLoop(space, sampler, journal)
            finished, count = loop.finished, loop.run(job.defaults, budget)
    pairs = [(trial.proposal, trial.outcome) for trial in finished.values()]
    remarks = evaluator.remarks(job.problem, pairs) if isinstance(evaluator, DeviceEvaluator) else []
    if job.contenders and not job.default_among(finished):
        remarks.append(f"The default could not be measured: {finished[job.contenders[0].key].outcome.reason}.")
    return Trials(finished, count, journal.study, remarks)
