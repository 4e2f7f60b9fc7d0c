"""The default evaluator: the hardware model's predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from autotune.evaluators.base import Evaluator, Outcome
from autotune.table.sources import MODEL
from hwmodel.instructions import PIPE_NAMES


@dataclass
class ModelEvaluator(Evaluator):
    jobs: int = 1

    source = MODEL
    batch = 16  # whatever the number of jobs, so that a seed gives one leaderboard
    takes_extras = False
    identity = MODEL

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        predictions = Batch.of(problem, proposals).predictions(self.jobs)
        for index, prediction in enumerate(predictions):
            pipes = {pipe: float(prediction[f"{pipe}_us"]) for pipe in PIPE_NAMES}
            yield index, Outcome(float(prediction["time_us"]), pipes_us=pipes)
