"""Shares trials out among devices, one on each at a time."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, Self

from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from autotune.evaluators.base import Evaluator, Outcome, median_outcome
from autotune.evaluators.portable.programs import Printed, device_variables, run_program
from autotune.evaluators.process import Guard, wait_for_tree
from autotune.options import SearchOptions

REPEATS = 3
TIMEOUT_SECONDS = 300.0


class DeviceEvaluator(Evaluator):
    """An evaluator that runs programs. Its scratch folder lasts for a `with` block."""

    def __init__(self, options: SearchOptions):
        self.repeats, self.timeout = options.repeats or REPEATS, options.timeout or TIMEOUT_SECONDS
        self._devices: Sequence[int | None] = options.devices or (None,)
        self.batch = len(self._devices)
        self._stop = Event()

    def __enter__(self) -> Self:
        self._scratch = TemporaryDirectory(prefix="autotune-")
        self.scratch = Path(self._scratch.name)
        self._guard = Guard(self.scratch)
        return self

    def __exit__(self, *_: object) -> None:
        self._guard.close()
        self._scratch.cleanup()

    @property
    @abstractmethod
    def identity(self) -> Any:
        """All that its times depend on, beside the problem and the config."""

    @abstractmethod
    def run_once(self, problem: Problem, proposal: Proposal, device: int | None) -> Outcome:
        """Raises TrialError where there is no time."""

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        return self._share_out(problem, proposals, self.repeats)

    def run_everywhere(self, problem: Problem, proposal: Proposal) -> list[Outcome]:
        return [outcome for _, outcome in self._share_out(problem, [proposal] * self.batch, 1, "warm-up: ")]

    def prepare(self, problem: Problem, proposals: Sequence[Proposal]) -> None:
        """Makes what these runs need and share, before any starts."""

    def _share_out(
        self, problem: Problem, proposals: Sequence[Proposal], repeats: int, purpose: str = ""
    ) -> Iterator[tuple[int, Outcome]]:
        self.prepare(problem, proposals)
        idle: SimpleQueue[int | None] = SimpleQueue()
        for device in self._devices:
            idle.put(device)

        def measure(proposal: Proposal) -> Outcome:
            device = idle.get()
            try:
                return median_outcome(partial(self.run_once, problem, proposal, device), repeats)
            finally:
                idle.put(device)

        self._stop.clear()
        with ThreadPoolExecutor(self.batch) as pool:
            try:
                places = {pool.submit(measure, proposal): place for place, proposal in enumerate(proposals)}
                for done in as_completed(places):
                    yield places[done], done.result()
                    _show(proposals[places[done]], done.result(), purpose)
            finally:
                self._stop.set()  # after Ctrl-C, this ends the programs that still run

    def run_alone(self, problem: Problem, proposal: Proposal) -> Outcome:
        self.prepare(problem, [proposal])
        outcome = self.once(partial(self.run_once, problem, proposal))
        _show(proposal, outcome, "final comparison: ")
        return outcome

    def once(self, run: Callable[[int | None], Outcome]) -> Outcome:
        """Gives `run` the first device. Runs that are compared share one, since devices differ."""
        self._stop.clear()
        return median_outcome(partial(run, self._devices[0]), 1)

    def run(
        self, name: str, words: Sequence[str], device: int | None, cwd: Path | None = None, **variables: str
    ) -> Printed:
        wait = partial(wait_for_tree, stop=self._stop, watcher=self._guard)
        variables = device_variables(device) | variables
        return run_program(name, words, timeout=self.timeout, wait=wait, variables=variables, cwd=cwd)


def _show(proposal: Proposal, outcome: Outcome, purpose: str) -> None:
    tile = "{base_m}x{base_n}x{base_k}".format_map(proposal.config)
    result = f"measured {outcome.time_us:.2f} us" if outcome.time_us else f"failed: {outcome.reason}"
    print(f"autotune: {purpose}{proposal.kernel.name} {tile} {result}", file=sys.stderr, flush=True)
