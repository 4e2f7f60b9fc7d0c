"""How much work each core gets, so that only the busiest need be played."""

import numpy as np

from ascend_kernels.config import FULL_A, FULL_B
from ascend_kernels.emit.main_loop import first_span
from ascend_kernels.emit.tile_order import find_task, start_core
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Record, ceil_div, compiled, fields, round_up

COUNTED_STEPS = 128
_STRETCH = 16  # consecutive steps in a sample, since edge tiles recur in short patterns
_LAST_STEPS = 3

# Loads are elements, with the last round's apart. Cores that run the same sizes in the same order have one signature.
WORKLOAD = np.dtype(fields(np.float64, "macs outputs lengths loads last_loads estimate signature"))


@compiled
def sample_size(schedule: Record, limit: int) -> int:
    """Counts the steps that `sampled_step` picks. With a `limit` of all the steps, it picks them all."""
    return _size(schedule.steps // schedule.repeats, limit) * _size(schedule.repeats, _repeat_limit(schedule, limit))


@compiled
def sampled_step(schedule: Record, limit: int, index: int) -> tuple[int, float]:
    """Gives a step and how many it stands for. Where steps come in runs of repeats, both levels are sampled."""
    if schedule.repeats == 1:
        return _sample(schedule.steps, limit, index)
    repeat_limit = _repeat_limit(schedule, limit)
    run_index, repeat_index = divmod(index, _size(schedule.repeats, repeat_limit))
    run, runs = _sample(schedule.steps // schedule.repeats, limit, run_index)
    repeat, repeats = _sample(schedule.repeats, repeat_limit, repeat_index)
    return run * schedule.repeats + repeat, runs * repeats


@compiled
def _repeat_limit(schedule: Record, limit: int) -> int:
    return limit if limit >= schedule.steps else _STRETCH


@compiled
def _size(steps: int, limit: int) -> int:
    return min(steps, 1 + limit + _LAST_STEPS)


@compiled
def _sample(steps: int, limit: int, index: int) -> tuple[int, float]:
    """A step and how many it stands for: the first, `limit` more in evenly spread stretches, and the last few."""
    size = _size(steps, limit)
    if size == steps or index == 0:
        return index, 1.0
    if index > limit:
        return steps - size + index, 1.0
    between = steps - 1 - _LAST_STEPS
    stretch, stretches = (index - 1) // _STRETCH, limit // _STRETCH
    gap = (between - limit) * (2 * stretch + 1) // (2 * stretches)
    return index + gap, between / limit


@compiled
def count_work(shape: Record, c: Record, schedule: Record, span: int, task: Record, workloads: np.ndarray) -> None:
    """Fills in each core's workload."""
    for core in range(c.cores):
        macs = outputs = lengths = loads = last_loads = signature = 0.0
        start_core(task, core)
        for index in range(sample_size(schedule, COUNTED_STEPS)):
            step, weight = sampled_step(schedule, COUNTED_STEPS, index)
            if not find_task(shape, c, schedule, step, task):
                continue
            length = task.k_end - task.k_start
            rows = task.rows + task.cols
            if c.full_load and not task.loads_resident:
                rows -= task.rows * (c.full_load == FULL_A) + task.cols * (c.full_load == FULL_B)
            area = weight * round_up(task.rows, FRACTAL) * round_up(task.cols, FRACTAL)
            outputs += area
            macs += area * length
            if task.round == schedule.rounds - 1:
                last_loads += weight * rows * length
            else:
                loads += weight * rows * length
            # Under shuffled K, where the short span falls differs from core to core.
            shift = first_span(c, task, ceil_div(length, span)) if c.shuffle_k and length % span else 0
            signature += np.sqrt(index + np.pi) * (task.rows + 1e4 * rows + np.e * length + 1e8 * shift)
            lengths += weight * length
        work = workloads[core]
        work.macs, work.outputs, work.lengths = macs, outputs, lengths
        work.loads, work.last_loads, work.signature = loads, last_loads, signature
