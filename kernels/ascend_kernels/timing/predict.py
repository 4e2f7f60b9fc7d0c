"""Predicted times: prices the loads, then plays the busiest cores."""

from functools import lru_cache

import numpy as np

from ascend_kernels.config import Config, adds_slices, to_records
from ascend_kernels.emit.main_loop import span_capacity
from ascend_kernels.emit.memory_map import SUM_BYTES
from ascend_kernels.emit.schedule import SCHEDULE, TASK, plan_schedule
from ascend_kernels.emit.slots import BUFFERS, plan_buffers
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import ADD, NO_EPILOGUE, shape_records
from ascend_kernels.routing import drawn_rows
from ascend_kernels.timing.barriers import reduced_at, repack_cycles
from ascend_kernels.timing.core_walk import (
    DETAIL,
    KIND,
    KINDS,
    MOVE,
    MOVES,
    STATES,
    WALK,
    Launch,
    Memory,
    forget,
    walk_core,
)
from ascend_kernels.timing.l2_reuse import LAST_READ, REMEMBERED_PANELS, REUSE, ROUND, History
from ascend_kernels.timing.l2_traffic import LAST, OPENING, PHASES, TRAFFIC, price_phases
from ascend_kernels.timing.slice_traffic import price_slices
from ascend_kernels.timing.typical_heights import count_heights
from ascend_kernels.timing.workloads import COUNTED_STEPS, WORKLOAD, count_work
from hwmodel.instructions import CUBE, FIXPIPE, INSTRUCTION, MTE1, MTE2, PIPE_NAMES, VECTOR, B
from hwmodel.support.compiled import Record, compiled, fields
from hwmodel.support.jit import entry_point
from hwmodel.timing.pipes import CORE, LOAD_WAIT, MULTIPLYING, OPERATION, PIPES, launch_us, overlap_lost
from hwmodel.timing.transfers import REGION, REGIONS, constants_of, shared_cycles
from hwmodel.timing.vector import vector_cycles

PREDICTION = np.dtype(
    [
        ("time_us", np.float64),
        # Busy time, averaged over the launched cores as the profiler reports it.
        *((f"{pipe}_us", np.float64) for pipe in PIPE_NAMES),
        # The time of the last core to finish. With launch_us, these add up to time_us.
        *fields(np.float64, "launch_us multiplying_us load_wait_us write_out_wait_us reduce_us"),
        ("repack_us", np.float64),  # the part of load_wait_us before the cubes start
        *fields(np.float64, "hbm_bytes l2_bytes"),
        *fields(np.int64, "last_core bounding_pipe"),  # its busiest pipe, as an index into PIPE_NAMES
    ]
)

_PLAYED_CORES, _PLAYED_TASKS = 8, 1024  # short runs are cheap, and their cores differ most
_CONTENDER = 0.6  # a core whose estimate is below this share of the busiest's cannot be the last
_SAME_WORK = 0.97
_ALL_CORES = -1
_SCRATCH = np.dtype(
    [("operation", OPERATION), ("schedule", SCHEDULE), ("traffic", TRAFFIC), ("reuse", REUSE), ("walk", WALK)]
)
_AVERAGED = [name for name in PREDICTION.names or () if PREDICTION[name] == np.float64]
_ONE_GROUP, _ONE_SIZE = np.zeros((1, 1), np.int64), np.zeros(1, np.int64)
_NO_TRACE = np.empty(0, INSTRUCTION)
_SHORTCUTS, _EXACT = (np.array([(exact, _ALL_CORES, 0, 0)], DETAIL) for exact in (False, True))


def predict(problem: Problem, configs: np.ndarray, *, exact: bool = False) -> np.ndarray:
    """A PREDICTION for each CONFIG record. The configs must be legal.

    The problem's sizes may be columns, one for each config. `exact` plays every instruction of every core.
    With groups, each figure is the mean over the routing's draws; `last_core` and `bounding_pipe` are the first draw's.
    """
    detail = _EXACT if exact else _SHORTCUTS
    if problem.groups == 1:
        return _run(problem, configs, _ONE_GROUP, _ONE_SIZE, detail, _NO_TRACE)[0]
    sizes, size_of = np.unique(np.atleast_1d(problem.m), return_inverse=True)
    by_draw = np.stack([drawn_rows(problem, m) for m in sizes], axis=1) if len(sizes) else _ONE_GROUP[None]
    draws = np.stack([_run(problem, configs, rows, size_of, detail, _NO_TRACE)[0] for rows in by_draw])
    mean = draws[0].copy()
    for name in _AVERAGED:
        mean[name] = draws[name].mean(axis=0)
    return mean


def timeline(problem: Problem, config: Config, core: int, *, steps: int, spans: int, limit: int = 50_000) -> np.ndarray:
    """A core's instructions in its first and last `steps` tasks, stamped with cycles since the end of the launch.

    After the first `spans` spans of a task, those that only repeat are left out. Groups have their first draw's rows.
    """
    trace, detail = np.zeros(limit, INSTRUCTION), np.array([(False, core, steps, spans)], DETAIL)
    group_rows = drawn_rows(problem, problem.m)[:1].copy()
    return trace[: _run(problem, to_records(config), group_rows, _ONE_SIZE, detail, trace)[1]]


_constants = lru_cache(64)(constants_of)


def _run(
    problem: Problem,
    configs: np.ndarray,
    group_rows: np.ndarray,
    size_of: np.ndarray,
    detail: np.ndarray,
    trace: np.ndarray,
) -> tuple[np.ndarray, int]:
    """`group_rows` has the groups' rows at each distinct m, and `size_of` says which of those each config has."""
    predictions = np.zeros(len(configs), PREDICTION)
    shapes = shape_records(problem)
    if len(shapes) not in (1, len(configs)):
        raise ValueError(f"{len(shapes)} sizes do not match {len(configs)} configs")
    traced = _predict_all(
        _constants(problem.chip), shapes, group_rows, size_of, np.ascontiguousarray(configs), detail, predictions, trace
    )
    return predictions, traced


@entry_point
def _predict_all(
    chips: np.ndarray,
    shapes: np.ndarray,
    group_rows: np.ndarray,
    size_of: np.ndarray,
    configs: np.ndarray,
    details: np.ndarray,
    predictions: np.ndarray,
    trace: np.ndarray,
) -> int:
    scratch = np.empty(1, _SCRATCH)
    work = scratch[0]
    cores, buffers, last_kinds = np.empty(STATES, CORE), np.empty(STATES, BUFFERS), np.empty(STATES, np.int64)
    moves, regions = np.empty(MOVES, MOVE), np.empty(PHASES * REGIONS, REGION).reshape(PHASES, REGIONS)
    workloads, stream = np.empty(int(chips[0].cores), WORKLOAD), np.empty(0, INSTRUCTION)
    kinds, tasks = np.empty(KINDS, KIND), np.empty(len(workloads), TASK)
    last_a, last_b = np.empty(REMEMBERED_PANELS, LAST_READ), np.empty(REMEMBERED_PANELS, LAST_READ)
    history = History(np.empty(COUNTED_STEPS, ROUND), last_a, last_b)
    work.walk.traced = 0
    for index in range(len(configs)):
        shape, c = shapes[min(index, len(shapes) - 1)], configs[index]
        if c.cores > len(workloads):
            raise ValueError("the config launches more cores than the chip has")
        plan_buffers(shape, c, buffers[0])
        if span_capacity(shape, c, buffers[0]) > len(stream):
            stream = np.empty(span_capacity(shape, c, buffers[0]), INSTRUCTION)
        launch = Launch(chips[0], work.operation, shape, c, work.schedule, work.traffic, details[0])
        plan_schedule(shape, c, group_rows[size_of[min(index, len(size_of) - 1)]], work.schedule)
        count_work(chips[0], shape, c, work.schedule, buffers[0].span, tasks, workloads, history, work.reuse)
        _predict(
            launch,
            Memory(cores, buffers, last_kinds, kinds, moves, regions, stream, trace),
            workloads,
            history,
            work.reuse,
            tasks[0],
            work.walk,
            predictions[index],
        )
    return scratch[0].walk.traced  # a record does not keep its array alive, so this last use must name the array


@compiled
def _predict(
    launch: Launch,
    memory: Memory,
    workloads: np.ndarray,
    history: History,
    reuse: Record,
    task: Record,
    walk: Record,
    out: Record,
) -> None:
    chip, shape, c, schedule = launch.chip, launch.shape, launch.c, launch.schedule
    _describe_operation(shape, launch.operation)
    launch.operation.step_cycles = chip.call_step_cycles if adds_slices(c) else chip.step_cycles
    if shape.groups > 1:
        count_heights(c, schedule.groups, walk.heights)
    if adds_slices(c):
        price_slices(chip, shape, c, schedule.slicing, launch.traffic, memory.regions)
    else:
        price_phases(chip, shape, c, schedule, workloads, history, reuse, launch.traffic, memory.regions)
    busiest = _estimate_cores(launch, memory.regions, workloads)

    forget(memory, walk)
    finish = slices_done = 0.0
    for turn in range(c.cores if launch.detail.exact else max(_PLAYED_CORES, _PLAYED_TASKS // schedule.steps)):
        if launch.detail.traced_core != _ALL_CORES:
            core = launch.detail.traced_core if turn == 0 else -1
        else:
            core = turn if launch.detail.exact else _next_contender(c, workloads, _CONTENDER * busiest)
        if core < 0:
            break
        if c.shuffle_k and shape.groups == 1:  # each core starts at its own span; groups do not play that closely
            forget(memory, walk)
        walk_core(launch, memory, core, task, walk)
        slices_done = max(slices_done, walk.slices_done)
        lost = overlap_lost(chip, walk.cycles, walk.tally, c.buffer_depth)
        walk.cycles += lost
        walk.tally[LOAD_WAIT] += lost
        if walk.cycles > finish:
            finish = walk.cycles
            _report_core(launch, workloads, core, walk, out)

    # The rounds' prices share out HBM among their own readers; a core that sits one out cannot outrun it either.
    held_back = max(0.0, shared_cycles(chip, launch.traffic.hbm_bytes, 0.0) - finish)
    finish += held_back
    out.load_wait_us += held_back / chip.clock_mhz
    reduced = reduced_at(launch, memory, task, slices_done + held_back)
    repacking = repack_cycles(launch, memory)
    for index in range(walk.traced):
        memory.trace[index].start += repacking
        memory.trace[index].end += repacking
    out.repack_us = repacking / chip.clock_mhz
    out.load_wait_us += out.repack_us
    out.launch_us, out.reduce_us = launch_us(chip, c.cores), max(0.0, reduced - finish) / chip.clock_mhz
    out.time_us = out.launch_us + (repacking + finish) / chip.clock_mhz + out.reduce_us
    out.hbm_bytes, out.l2_bytes = launch.traffic.hbm_bytes, launch.traffic.l2_bytes


@compiled
def _describe_operation(shape: Record, operation: Record) -> None:
    operation.c0, operation.mx, operation.cycles_per_mac = shape.c0, shape.mx, 1.0 / shape.macs_per_cycle
    operation.bits, operation.widen_pass_bytes = shape.bits, shape.widen_pass_bytes
    operation.finish_bytes_out, operation.finish_pass_bytes = shape.out_bits / 8, shape.finish_pass_bytes
    operation.finish_bytes_in = SUM_BYTES * (1 - shape.sums_to_ub) + (shape.epilogue == ADD) * shape.out_bits / 8
    operation.finish_overlaps = shape.epilogue == NO_EPILOGUE


@compiled
def _estimate_cores(launch: Launch, regions: np.ndarray, workloads: np.ndarray) -> float:
    """A first guess at each core's time, to choose which to play. Gives the highest."""
    element_bytes = launch.shape.bits / 8
    early, last = regions[OPENING, B], regions[LAST, B]
    busiest = 0.0
    for core in range(launch.c.cores):
        work = workloads[core]
        loading = work.loads * max(early.cycles_per_byte, early.floor_per_byte)
        loading += work.last_loads * max(last.cycles_per_byte, last.floor_per_byte)
        work.estimate = work.macs * launch.operation.cycles_per_mac + loading * element_bytes
        work.estimate += work.outputs * launch.shape.out_bits / (8 * launch.chip.store_rate)
        work.estimate += work.lengths / launch.c.base_k * launch.operation.step_cycles
        work.estimate += _vector_cycles(launch, work)
        busiest = max(busiest, work.estimate)
    return busiest


@compiled
def _vector_cycles(launch: Launch, work: Record) -> float:
    """Estimates a core's vector work from its arithmetic alone."""
    pass_bytes = work.b_loads * launch.shape.widen_pass_bytes + work.outputs * launch.shape.finish_pass_bytes
    return vector_cycles(launch.chip, 0.0, pass_bytes, 0.0)[0]


@compiled
def _next_contender(c: Record, workloads: np.ndarray, least: float) -> int:
    """The busiest core of a kind not yet played, or -1."""
    chosen = -1
    for core in range(c.cores):
        if workloads[core].estimate > least:
            chosen, least = core, workloads[core].estimate
    for core in range(c.cores if chosen >= 0 else 0):
        if workloads[core].twin == workloads[chosen].twin:
            workloads[core].estimate = 0.0
        elif workloads[core].estimate == least:  # the same work in another order must not crowd out other work
            workloads[core].estimate *= _SAME_WORK
    return chosen


@compiled
def _report_core(launch: Launch, workloads: np.ndarray, core: int, walk: Record, out: Record) -> None:
    """The other cores' pipes are taken to be busy in proportion to their work."""
    macs = outputs = loads = vector = 0.0
    for other in range(launch.c.cores):
        work = workloads[other]
        macs, outputs, loads = macs + work.macs, outputs + work.outputs, loads + work.loads + work.last_loads
        vector += _vector_cycles(launch, work)
    own, tally, clock = workloads[core], walk.tally, launch.chip.clock_mhz
    per_core = 1.0 / (launch.c.cores * clock)
    out.mac_us = tally[CUBE] * macs / own.macs * per_core
    out.mte1_us = tally[MTE1] * loads / (own.loads + own.last_loads) * per_core
    out.mte2_us = tally[MTE2] * loads / (own.loads + own.last_loads) * per_core
    out.fixpipe_us = tally[FIXPIPE] * outputs / own.outputs * per_core
    # Its time is not quite in proportion to its arithmetic, and no core is busy for longer than the last one runs.
    vector_share = vector / _vector_cycles(launch, own) if vector else outputs / own.outputs
    out.vector_us = min(tally[VECTOR] * vector_share * per_core, walk.cycles / clock)
    out.multiplying_us, out.load_wait_us = tally[MULTIPLYING] / clock, tally[LOAD_WAIT] / clock
    out.write_out_wait_us = (walk.cycles - tally[MULTIPLYING] - tally[LOAD_WAIT]) / clock
    out.last_core, out.bounding_pipe = core, CUBE
    for pipe in range(PIPES):
        if tally[pipe] > tally[out.bounding_pipe]:
            out.bounding_pipe = pipe
