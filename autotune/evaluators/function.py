"""A function of the user's as an evaluator."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ascend_kernels.config import Config, field_name
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from autotune.evaluators.base import Evaluator, Outcome, median_outcome
from autotune.evaluators.portable.commands import checked_time
from autotune.evaluators.portable.programs import TrialError
from autotune.files.fingerprint import identity_of, toolkit_identity


@dataclass
class FunctionEvaluator(Evaluator):
    """The user's `function(problem, config)` gives microseconds. The config has the kernel's name under "kernel"."""

    function: Callable[[Problem, Config], Any]
    repeats: int = 1

    def __post_init__(self) -> None:
        """A function may list the fields that it heeds in its attribute `receives`."""
        if (names := getattr(self.function, "receives", None)) is not None:
            self.receives: Collection[str] = {field_name(name) for name in names}

    def run_alone(self, problem: Problem, proposal: Proposal) -> Outcome:
        return median_outcome(partial(self._call, problem, proposal), 1)

    @property
    def identity(self) -> Any:
        return {"function": identity_of(self.function), "repeats": self.repeats} | toolkit_identity()

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        for index, proposal in enumerate(proposals):
            yield index, median_outcome(partial(self._call, problem, proposal), self.repeats)

    def _call(self, problem: Problem, proposal: Proposal) -> Outcome:
        try:
            time_us = float(self.function(problem, {"kernel": proposal.kernel.name} | proposal.config))
        except Exception as error:
            raise TrialError(f"{type(error).__name__}: {error}") from error
        return Outcome(checked_time(time_us))
