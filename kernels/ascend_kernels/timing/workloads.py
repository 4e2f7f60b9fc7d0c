"""The timer's first pass, over the tasks round by round: each core's work, and each round's use of L2."""

import numpy as np

from ascend_kernels.config import FULL_A, FULL_B, adds_slices
from ascend_kernels.emit.main_loop import first_span
from ascend_kernels.emit.schedule import find_task, start_core, step_by_round
from ascend_kernels.timing.l2_reuse import History, count_task, end_round, finish_count, start_count, start_round
from ascend_kernels.timing.sampling import LAST_STEPS, sample_size, sampled_step
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Record, ceil_div, compiled, fields, inlined, round_up

# A long run is counted through its first steps, and then in a sample of the rest. With these numbers, the bytes from
# HBM stay within a tenth of a simulated cache's in the tests.
_FOLLOWED_STEPS, _SAMPLED_STEPS = 48, 32
COUNTED_STEPS = _FOLLOWED_STEPS + _SAMPLED_STEPS + LAST_STEPS

WORKLOAD = np.dtype(
    [
        ("macs", np.float64),  # multiply-adds, with tiles padded to whole fractals
        ("outputs", np.float64),  # elements, padded likewise
        ("b_loads", np.float64),  # elements of B, which the vector cores may have to widen
        ("lengths", np.float64),  # the K of all its tasks
        *fields(np.float64, "loads last_loads"),  # elements, before the last round and in it
        ("estimate", np.float64),  # cycles; a first guess, by which the timer picks the cores to play
        *fields(np.int64, "twin former_twin"),  # the first core whose tasks have the same sizes, now and a step ago
        *fields(np.int64, "rows loaded_rows length first_span"),  # the sizes of its present task; no rows if idle
    ]
)


@compiled
def count_work(
    chip: Record,
    shape: Record,
    c: Record,
    schedule: Record,
    span: int,
    tasks: np.ndarray,
    workloads: np.ndarray,
    history: History,
    reuse: Record,
) -> None:
    """Fills in each core's workload, `history` and `reuse`. `tasks` is scratch, with one TASK for each core."""
    counts_reuse = not adds_slices(c)  # `slice_traffic` prices those algorithms
    start_count(shape, c, schedule, history, reuse)
    for core in range(c.cores):
        start_core(tasks[core], core)
        work = workloads[core]
        work.macs = work.outputs = work.b_loads = work.lengths = work.loads = work.last_loads = 0.0
        work.twin = 0
    size, last_round = sample_size(schedule, _FOLLOWED_STEPS, _SAMPLED_STEPS), schedule.rounds - 1
    for index in range(size):
        turn, weight = sampled_step(schedule, _FOLLOWED_STEPS, _SAMPLED_STEPS, index)
        step = step_by_round(c, schedule, turn)
        if counts_reuse and turn <= last_round:  # stream-K's last round may have two steps
            start_round(history, reuse, turn, weight)
        for core in range(c.cores):
            task, work = tasks[core], workloads[core]
            work.rows = work.loaded_rows = work.length = work.first_span = 0
            if find_task(shape, c, schedule, step, task):
                if counts_reuse:
                    count_task(shape, c, schedule, task, history, reuse)
                _add_task(c, task, span, weight, turn >= last_round, work)
            _find_twin(workloads, core)
        if counts_reuse and (turn < last_round or index == size - 1):
            end_round(chip, history, reuse)
    finish_count(chip, history, reuse, schedule.rounds if size == schedule.steps else _FOLLOWED_STEPS)


@inlined
def _add_task(c: Record, task: Record, span: int, weight: float, in_last_round: bool, work: Record) -> None:
    work.rows, work.loaded_rows, work.length = task.rows, task.rows + task.cols, task.k_end - task.k_start
    if task.kept and not task.loads_resident:
        work.loaded_rows -= task.rows * (task.kept == FULL_A) + task.cols * (task.kept == FULL_B)
    if c.shuffle_k and work.length % span:  # where the short span falls then differs from core to core
        work.first_span = first_span(c, task, ceil_div(work.length, span))
    area = weight * round_up(task.rows, FRACTAL) * round_up(task.cols, FRACTAL)
    work.outputs += area
    work.macs += area * work.length
    work.lengths += weight * work.length
    if task.kept != FULL_B or task.loads_resident:
        work.b_loads += weight * task.cols * work.length
    if in_last_round:
        work.last_loads += weight * work.loaded_rows * work.length
    else:
        work.loads += weight * work.loaded_rows * work.length


@inlined
def _find_twin(workloads: np.ndarray, core: int) -> None:
    """Moves a core's twin on to the first core that had the same twin, and now has a task of the same sizes."""
    work = workloads[core]
    work.former_twin = work.twin
    while work.twin < core:
        other = workloads[work.twin]
        same_sizes = other.rows == work.rows and other.loaded_rows == work.loaded_rows and other.length == work.length
        if same_sizes and other.first_span == work.first_span and other.former_twin == work.former_twin:
            return
        work.twin += 1
