"""The timer's last pass: one core's tasks, emitted and played in order.

Two shortcuts skip what repeats. Within a task, spans are skipped once the pipes keep their distances from the cube.
Between tasks, the walk remembers *states*, which are how the pipes stand after a task, and *moves*, which are a kind
of task played from one state into another. A core with five equal tiles might go

    start -> 1 -> 2 -> 2 -> 2 -> 2

Its third tile ends as it began, so three moves are played, and the last of them is counted three times. The next core
plays nothing, unless it has a new kind of task.

With groups, tasks of many kinds follow each other in any order, and few moves would recur. So there a task is played
at the typical height of its kind, and from the state that its own kind left.
"""

from typing import NamedTuple

import numpy as np

from ascend_kernels.config import CORE_SPLIT_K
from ascend_kernels.emit.main_loop import emit_span, first_span, span_count
from ascend_kernels.emit.schedule import WHOLE, find_task, start_core
from ascend_kernels.timing.l2_traffic import phase_of
from ascend_kernels.timing.sampling import sample_size, sampled_step
from ascend_kernels.timing.typical_heights import HEIGHTS, typical_height
from hwmodel.instructions import (
    A_SLOTS,
    COLUMN_SLOTS,
    CUBE,
    FIXPIPE,
    L0_SLOTS,
    L0C_SLOTS,
    MTE1,
    MTE2,
    SLOTS,
    STAGED_SLOTS,
    VECTOR,
)
from hwmodel.support.compiled import Record, compiled, fields, inlined
from hwmodel.timing.pipes import STEP_HISTORY, TALLIES, call_stance, finish_time, let_write_out_run, play, reset

WALKED_STEPS = 1024
STATES, MOVES, KINDS = 96, 192, 128  # that are remembered; what does not fit is played each time
_TOLERANCE = 0.003  # of the time skipped
_START, _PRESENT = 0, STATES - 1
_UNKNOWN = KINDS - 1  # stands for every kind of task that there was no room for

# How closely to play. Without shortcuts for the first and last `shown_steps` and the first `shown_spans` of each.
DETAIL = np.dtype(fields(np.int64, "exact traced_core shown_steps shown_spans"))
# All that makes two tasks take different times from one state.
KIND = np.dtype(
    [
        *fields(np.int64, "rows cols length phase"),
        *fields(np.int64, "is_partial loads_resident accumulates converts"),
        ("state", np.int64),  # the latest that such a task left, or _START
    ]
)
MOVE = np.dtype([*fields(np.int64, "source kind target"), ("cycles", np.float64), ("tally", np.float64, TALLIES)])
WALK = np.dtype(
    [
        *fields(np.float64, "cycles slices_done"),
        ("tally", np.float64, TALLIES),
        ("mark", np.float64, TALLIES),  # the tally at the span that later ones are compared with
        *fields(np.int64, "states moves kinds"),  # how many are remembered
        ("traced", np.int64),  # instructions
        ("heights", HEIGHTS),
    ]
)


class Memory(NamedTuple):
    """A walk's working arrays. `cores`, `buffers` and `last_kinds` hold one entry for each remembered state."""

    cores: np.ndarray
    buffers: np.ndarray
    last_kinds: np.ndarray
    kinds: np.ndarray
    moves: np.ndarray
    regions: np.ndarray
    stream: np.ndarray
    trace: np.ndarray


class Launch(NamedTuple):
    """The records that describe one config's run."""

    chip: Record
    operation: Record
    shape: Record
    c: Record
    schedule: Record
    traffic: Record
    detail: Record


@compiled
def forget(memory: Memory, walk: Record) -> None:
    """Keeps only the starting state, whose buffers the caller has planned."""
    reset(memory.cores[_START])
    walk.states, walk.moves, walk.kinds = 1, 0, 0


@compiled
def walk_core(launch: Launch, memory: Memory, core: int, task: Record, walk: Record) -> None:
    """Leaves the core's finish time and tallies in `walk`."""
    schedule, detail = launch.schedule, launch.detail
    limit = schedule.steps if detail.exact else WALKED_STEPS
    walk.cycles = walk.slices_done = 0.0
    for tally in range(TALLIES):
        walk.tally[tally] = 0.0
    start_core(task, core)
    state, move, kind = _START, 0, 0
    for index in range(sample_size(schedule, 1, limit)):
        step, weight = sampled_step(schedule, 1, limit, index)
        if not find_task(launch.shape, launch.c, schedule, step, task):
            continue
        shown = min(step, schedule.steps - 1 - step) < detail.shown_steps
        is_typical = launch.shape.groups > 1 and not (detail.exact or shown)
        if is_typical and task.rows == task.whole_rows:
            task.rows = typical_height(walk.heights, task.rows)
        phase = phase_of(schedule, launch.traffic, task.round)
        kind = _kind_of(launch, memory.kinds, walk, task, phase, kind)
        if is_typical and state != _START and memory.kinds[kind].state != _START:
            state = memory.kinds[kind].state
        move = walk.moves if shown else _known_move(memory, walk, move, state, kind)
        if move == walk.moves:
            _play_move(launch, memory, task, walk, state, kind, phase, shown)
        taken = memory.moves[move]
        state = taken.target
        walk.cycles += weight * taken.cycles
        for tally in range(TALLIES):
            walk.tally[tally] += weight * taken.tally[tally]
        if task.partial != WHOLE:
            walk.slices_done = walk.cycles + _drain(memory.cores[state])
    walk.cycles += _drain(memory.cores[state])


@inlined
def _kind_of(launch: Launch, kinds: np.ndarray, walk: Record, task: Record, phase: int, latest: int) -> int:
    """Gives the index of the task's kind, which is added if it is new. The search starts at the latest kind."""
    sizes = task.rows, task.cols, task.k_end - task.k_start, phase
    traits = (
        int(task.partial != WHOLE),
        int(task.kept > 0 and task.loads_resident > 0),
        task.accumulates,
        int(launch.c.algorithm == CORE_SPLIT_K and task.k_end == launch.shape.k),
    )
    for offset in range(walk.kinds):
        index = latest + offset - (walk.kinds if latest + offset >= walk.kinds else 0)
        kind = kinds[index]
        same_sizes = (kind.rows, kind.cols, kind.length, kind.phase) == sizes
        if same_sizes and (kind.is_partial, kind.loads_resident, kind.accumulates, kind.converts) == traits:
            return index
    index = walk.kinds
    kind, walk.kinds = kinds[index], min(index + 1, _UNKNOWN)
    kind.rows, kind.cols, kind.length, kind.phase = sizes
    kind.is_partial, kind.loads_resident, kind.accumulates, kind.converts = traits
    kind.state = _START
    return index


@compiled
def _drain(core: Record) -> float:
    return finish_time(core) - core.pipe[CUBE]


@inlined
def _known_move(memory: Memory, walk: Record, latest: int, state: int, kind: int) -> int:
    """Its index, or `walk.moves` if there is none. The latest move is the likeliest, so the search starts there."""
    for offset in range(walk.moves):
        index = latest + offset - (walk.moves if latest + offset >= walk.moves else 0)
        move = memory.moves[index]
        if move.source == state and move.kind == kind:
            return index
    return walk.moves


@compiled
def _play_move(
    launch: Launch, memory: Memory, task: Record, walk: Record, state: int, kind: int, phase: int, shown: bool
) -> None:
    """Plays the task into the next free move, and remembers it and its end state while there is room."""
    if state != _PRESENT:
        memory.cores[_PRESENT], memory.buffers[_PRESENT] = memory.cores[state], memory.buffers[state]
    core, move = memory.cores[_PRESENT], memory.moves[walk.moves]
    for tally in range(TALLIES):
        core.tally[tally] = 0.0
    move.source, move.kind, move.target = state, kind, _PRESENT
    move.cycles = _play_task(launch, memory, task, walk, memory.regions[phase], shown)
    for tally in range(TALLIES):
        move.tally[tally] = core.tally[tally]
    if launch.detail.exact or shown or kind == _UNKNOWN:
        return
    for known in range(1, walk.states):
        if memory.last_kinds[known] == kind and _same_state(core, memory.cores[known], _TOLERANCE * move.cycles):
            move.target = known
            break
    if move.target == _PRESENT and walk.states < _PRESENT:
        move.target = walk.states
        memory.cores[move.target], memory.buffers[move.target] = core, memory.buffers[_PRESENT]
        memory.last_kinds[move.target] = kind
        walk.states += 1
    if move.target != _PRESENT:
        memory.kinds[kind].state = move.target
    if state != _PRESENT and move.target != _PRESENT and walk.moves < MOVES - 1:
        walk.moves += 1


@compiled
def _stance(core: Record) -> tuple[float, float, float, float, float, float]:
    """How the pipes that feed the cube stand to it: their leads, and the waits already fixed for those to come."""
    load_waits = copy_waits = 0.0
    for slot in range(A_SLOTS, L0_SLOTS):
        load_waits += max(0.0, core.free[slot] - core.pipe[MTE2])
    for slot in range(COLUMN_SLOTS, STAGED_SLOTS):
        load_waits += max(0.0, core.free[slot] - core.pipe[MTE2])
    for step in range(STEP_HISTORY):
        load_waits += max(0.0, core.step_starts[step] - core.pipe[MTE2])
    for slot in range(L0_SLOTS, COLUMN_SLOTS):
        copy_waits += max(0.0, core.free[slot] - core.pipe[MTE1])
    vector_lead = vector_waits = 0.0
    if core.fed:
        vector_lead = core.pipe[CUBE] - core.pipe[VECTOR]
        for slot in range(STAGED_SLOTS, L0C_SLOTS):
            vector_waits += max(0.0, core.free[slot] - core.pipe[VECTOR])
    load_lead, copy_lead = core.pipe[CUBE] - core.pipe[MTE2], core.pipe[CUBE] - core.pipe[MTE1]
    return load_lead, copy_lead, vector_lead, load_waits, copy_waits, vector_waits


@compiled
def _drift(stance: tuple[float, ...], other: tuple[float, ...]) -> float:
    drift = 0.0
    for index in range(len(stance)):
        drift = max(drift, abs(stance[index] - other[index]))
    return drift


@compiled
def _write_out_stance(core: Record) -> tuple[float, float, float]:
    waits = 0.0
    for slot in range(L0C_SLOTS, SLOTS):
        waits += max(0.0, core.free[slot] - core.pipe[CUBE])
    return _drain(core), core.pipe[FIXPIPE] - core.pipe[CUBE], waits


@compiled
def _same_state(core: Record, other: Record, tolerance: float) -> bool:
    if _drift(_write_out_stance(core), _write_out_stance(other)) > tolerance:
        return False
    return max(_drift(_stance(core), _stance(other)), _drift(call_stance(core), call_stance(other))) <= tolerance


@compiled
def _play_task(launch: Launch, memory: Memory, task: Record, walk: Record, regions: np.ndarray, shown: bool) -> float:
    """Gives the time by which the cube has moved on."""
    core, buffers = memory.cores[_PRESENT], memory.buffers[_PRESENT]
    spans = span_count(buffers, task)
    short_span = spans - 1 - first_span(launch.c, task, spans)
    unskipped = spans if launch.detail.exact else shown * launch.detail.shown_spans
    began = marked_at = core.pipe[CUBE]
    skipped, marked_stance = 0.0, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    marked_write_out = _write_out_stance(core)
    index, mark, patience = 0, -1, 1
    while index < spans:
        buffers.count = 0
        emit_span(launch.shape, launch.c, buffers, task, index, memory.stream)
        play(launch.chip, launch.operation, regions, core, memory.stream, buffers.count)
        if shown:
            _trace(memory, walk, buffers.count, walk.cycles + skipped - began)
        index += 1
        alike = (short_span if index <= short_span else spans - 1) - index  # regular spans ahead
        if index == short_span + 1:
            mark = -1
        if alike < 1 or index < unskipped:
            continue
        stance, elapsed = _stance(core), core.pipe[CUBE] - marked_at
        drift = _drift(stance, marked_stance)
        if buffers.adds_slices:  # every span has write-outs, so they have to keep their distance too
            drift = max(drift, _drift(_write_out_stance(core), marked_write_out))
        if mark >= 0 and drift <= _TOLERANCE * elapsed:
            times = alike // (index - mark)
            for tally in range(TALLIES):
                core.tally[tally] += times * (core.tally[tally] - walk.mark[tally])
            if buffers.adds_slices:
                core.called -= times * elapsed
            else:
                let_write_out_run(core, times * elapsed)
            skipped += times * elapsed
            index += times * (index - mark)
            mark = -1
        if mark < 0 or index - mark >= patience:  # a longer pattern needs an older mark
            patience = 1 if mark < 0 else 2 * patience
            mark, marked_at, marked_stance = index, core.pipe[CUBE], stance
            if buffers.adds_slices:
                marked_write_out = _write_out_stance(core)
            for tally in range(TALLIES):
                walk.mark[tally] = core.tally[tally]
    return core.pipe[CUBE] - began + skipped


@compiled
def _trace(memory: Memory, walk: Record, count: int, offset: float) -> None:
    for index in range(min(count, len(memory.trace) - walk.traced)):
        memory.trace[walk.traced] = memory.stream[index]
        memory.trace[walk.traced].start += offset
        memory.trace[walk.traced].end += offset
        walk.traced += 1
