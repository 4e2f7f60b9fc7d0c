"""An evaluator gives each config a time, or a reason why it has none."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any, Protocol, Self, runtime_checkable

from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import Kernel, Proposal
from ascend_kernels.problem import Problem
from autotune.evaluators.portable.programs import TrialError
from autotune.files.fingerprint import code_and_settings, toolkit_identity
from autotune.table.sources import MEASURED


@dataclass(frozen=True)
class Outcome:
    time_us: float | None = None
    reason: str = ""  # why there is no time
    pipes_us: Mapping[str, float] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)  # further leaderboard columns
    checked: bool = False  # whether the device's output was compared with a reference, and matched
    untuned_us: float | None = None  # from a control: the operator's time when left to choose its own tiling


Tried = Sequence[tuple[Proposal, Outcome]]


@runtime_checkable
class Evaluator(Protocol):
    """All that a search asks of an evaluator. A subclass needs only `evaluate`; trials run inside a `with` block."""

    source: str = MEASURED
    batch: int = 1  # trials that it takes at once
    timeout: float = 0  # seconds; a stored failure is tried again under a longer one
    takes_extras: bool = True  # whether it understands parameters that the model does not know
    checks_output: bool = False  # whether every outcome that has a time is `checked`
    repeats: int = 1  # runs in one trial
    receives: Collection[str] | None = None  # of "kernel" and the config's fields, those that reach it; None for all

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        """Yields each proposal's index and outcome, as soon as it is known."""
        ...

    def run_alone(self, problem: Problem, proposal: Proposal) -> Outcome:
        """Runs a config once, without repeats, and always on the same device."""
        return dict(self.evaluate(problem, [proposal]))[0]

    def run_everywhere(self, problem: Problem, proposal: Proposal) -> list[Outcome]:
        """Runs a config once on each device, of which there are at most `batch`."""
        return [self.run_alone(problem, proposal)]

    def run_untuned(self, problem: Problem, layout: str) -> Outcome:
        """Runs the operator once with its own tiling. Only an evaluator that reports `untuned_us` is asked to."""
        return Outcome(reason="the evaluator cannot run the operator untuned")

    def run_key(self, problem: Problem, proposal: Proposal) -> Hashable:
        """Gives a value that is equal for the configs that it cannot tell apart. These share one trial."""
        if self.receives is None:
            return proposal.key
        values = {"kernel": proposal.kernel.name} | proposal.config
        unseen = {"kernel", *FIELDS}.difference(self.receives)
        return tuple(sorted((name, value) for name, value in values.items() if name not in unseen))

    @property
    def identity(self) -> Any:
        """All that its times depend on, beside the problem and the config, in a form that JSON takes."""
        return code_and_settings(self) | toolkit_identity()

    def runnable(self, problem: Problem, kernels: Sequence[Kernel]) -> tuple[Kernel, ...]:
        """Picks the kernels that it can run at all."""
        return tuple(kernels)

    def controls(self, problem: Problem, layout: str) -> list[Proposal]:
        """Gives trials that test the set-up for weights of this layout. They run first, and are never recommended."""
        return []

    def tunable(self, kernels: Sequence[Kernel], defaults: Tried) -> tuple[Kernel, ...]:
        """Picks the kernels whose tiling it can change, judging by how the defaults and the controls ran."""
        return tuple(kernels)

    def remarks(self, problem: Problem, trials: Tried) -> list[str]:
        """Says what the user must know to read these trials."""
        return []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None


def median_outcome(run: Callable[[], Outcome], repeats: int) -> Outcome:
    """Gives the median time, with the middle run's other figures. One failed run fails the trial."""
    try:
        runs = sorted((run() for _ in range(repeats)), key=lambda each: each.time_us or 0.0)
    except TrialError as error:
        return Outcome(reason=str(error))
    middle = next((each for each in runs if each.reason), runs[repeats // 2])
    untuned = [each.untuned_us for each in runs if each.untuned_us]
    time_us = None if middle.reason else median(each.time_us or 0.0 for each in runs)
    return replace(middle, time_us=time_us, untuned_us=median(untuned) if untuned else None)
