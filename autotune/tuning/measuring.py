"""A search's trials on a device: the defaults first, and then what they show to be worth measuring."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ascend_kernels.config import to_records
from autotune.files.storage import open_storage
from autotune.samplers.device import LearningSampler
from autotune.samplers.pool import make_pool
from autotune.space.space import Space
from autotune.tuning.journal import Journal
from autotune.tuning.loop import MeasuringLoop
from autotune.tuning.trials import Trials

if TYPE_CHECKING:
    from autotune.tuning.search import Search


def measure(job: "Search") -> Trials:
    evaluator, space = job.evaluator, job.space
    journal = Journal(open_storage(job.options.storage), job.problem, job.target, evaluator)
    with evaluator:
        journal.settle(job.defaults)
        finished, count = {each.key: journal.finished[each.key] for each in job.defaults}, 0
        tunable = evaluator.tunable(space.settings.kernels, [(t.proposal, t.outcome) for t in finished.values()])
        if tunable != space.settings.kernels:
            space = Space(job.problem, replace(space.settings, kernels=tunable))
        if space.legal:
            policy, seeds = job.policy(job.default_among(finished)), to_records(*(each.config for each in job.defaults))
            sampler, budget = job.sampler_and_budget(
                space, lambda: LearningSampler(space, make_pool(space, policy, seeds))
            )
            loop = MeasuringLoop(space, sampler, journal)
            finished, count = loop.finished, loop.run(job.defaults, budget)
    pairs = [(trial.proposal, trial.outcome) for trial in finished.values()]
    remarks = evaluator.remarks(job.problem, pairs)
    if job.contenders and not job.default_among(finished):
        remarks.append(f"The default could not be measured: {finished[job.contenders[0].key].outcome.reason}.")
    return Trials(finished, count, journal.study, remarks)
