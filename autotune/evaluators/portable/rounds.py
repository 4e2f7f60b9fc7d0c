"""The order and the number of repeated runs, and what a control run must show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

EXTRA_SHARE = 0.5  # of the trials' runs, which the warm-up and the final comparison may add between them
_WARM_UP_SHARE = 1 / 8  # of those
_MOST_WARM_UP_RUNS = 3
# Where an operator obeys a bank's entry that is made to be slow, the call takes many times as long. On 68 published
# shapes that ignore a bank, the median time under an entry was at most 1.09 times the default.
OBEYED_SLOWDOWN = 1.5


def ignores_bank(slow_us: float | None, untuned_us: float | None) -> bool:
    """Says whether a control's two times show that the operator does not obey a bank."""
    return bool(slow_us and untuned_us and slow_us < OBEYED_SLOWDOWN * untuned_us)


def extra_runs(trial_runs: int) -> int:
    return int(trial_runs * EXTRA_SHARE)


def warm_up_runs(trial_runs: int) -> int:
    return min(max(int(extra_runs(trial_runs) * _WARM_UP_SHARE), 1), _MOST_WARM_UP_RUNS, extra_runs(trial_runs))


def interleaved(items: Sequence[int], count: int) -> Iterator[int]:
    """Yields `count` items, going forth and back as in A B B A, so that a steady drift favours none of them."""
    return islice(cycle([*items, *reversed(items)]), count)
