"""Picks the steps that stand for a run too long to go through: its first steps, some stretches, and its last steps."""

from hwmodel.support.compiled import Record, compiled

_STRETCH = 16  # consecutive steps in a sample, since edge tiles recur in short patterns
LAST_STEPS = 3


@compiled
def sample_size(schedule: Record, first: int, spread: int) -> int:
    """Counts the steps that `sampled_step` picks. With a `spread` of all the steps, it picks them all."""
    runs, repeats = schedule.steps // schedule.repeats, schedule.repeats
    return _size(runs, first, spread) * _size(repeats, 1, _spread_in_run(schedule, spread))


@compiled
def sampled_step(schedule: Record, first: int, spread: int, index: int) -> tuple[int, float]:
    """Gives the `index`-th step of a sample, and how many steps it stands for.

    The sample has the `first` steps, `spread` more in evenly spaced stretches, and the last few. Where steps come in
    runs of repeats, both levels are sampled.
    """
    if schedule.repeats == 1:
        return _sample(schedule.steps, first, spread, index)
    spread_in_run = _spread_in_run(schedule, spread)
    run_index, repeat_index = divmod(index, _size(schedule.repeats, 1, spread_in_run))
    run, runs = _sample(schedule.steps // schedule.repeats, first, spread, run_index)
    repeat, repeats = _sample(schedule.repeats, 1, spread_in_run, repeat_index)
    return run * schedule.repeats + repeat, runs * repeats


@compiled
def _spread_in_run(schedule: Record, spread: int) -> int:
    return spread if spread >= schedule.steps else _STRETCH


@compiled
def _size(steps: int, first: int, spread: int) -> int:
    return min(steps, first + spread + LAST_STEPS)


@compiled
def _sample(steps: int, first: int, spread: int, index: int) -> tuple[int, float]:
    size = _size(steps, first, spread)
    if size == steps or index < first:
        return index, 1.0
    if index >= first + spread:
        return steps - size + index, 1.0
    between = steps - first - LAST_STEPS
    stretch, stretches = (index - first) // _STRETCH, spread // _STRETCH
    gap = (between - spread) * (2 * stretch + 1) // (2 * stretches)
    return index + gap, between / spread
