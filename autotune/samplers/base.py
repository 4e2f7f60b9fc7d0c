"""What the trial loop asks of a sampler, and the simplest samplers."""

from collections.abc import Iterable, Sequence, Set

from ascend_kernels.kernel import Proposal


class Sampler:
    """Proposes legal configs by their number in a space."""

    def propose(self, taken: Set[int]) -> int | None:
        """Gives the number of a config that is not taken, or None if this sampler has no preference left."""
        raise NotImplementedError

    def learn(self, proposal: Proposal, time_us: float | None) -> None:
        """Hears of each finished trial, whoever proposed it. A trial that failed has no time."""

    def believed_us(self, proposals: Sequence[Proposal], measured_us: Sequence[float]) -> Sequence[float]:
        """Gives the times of finished trials without their noise, as far as this sampler can tell it apart."""
        return measured_us


class ListSampler(Sampler):
    """Proposes the configs of a list in turn."""

    def __init__(self, numbers: Iterable[int]):
        self._queue = iter(numbers)

    def propose(self, taken: Set[int]) -> int | None:
        return next((number for number in self._queue if number not in taken), None)


def grid_sampler(legal: int, trials: int) -> Sampler:
    """Proposes every legal config or, with fewer trials than that, evenly spaced ones."""
    return ListSampler(step * legal // trials for step in range(trials))
