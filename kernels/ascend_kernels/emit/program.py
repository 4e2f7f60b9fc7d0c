"""The instructions of a whole launch, for readers written in Python."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ascend_kernels.config import HOLDS_A, Config, adds_slices, tile_m, tile_n, to_records
from ascend_kernels.emit.main_loop import emit_span, span_capacity, span_count
from ascend_kernels.emit.memory_map import workspace_tile_bytes
from ascend_kernels.emit.reduction import barrier_count, emit_reduction, reduction_pieces
from ascend_kernels.emit.repack import emit_repack, repack_pieces, repacked_bytes
from ascend_kernels.emit.schedule import (
    SCHEDULE,
    TASK,
    extent,
    find_task,
    partial_tiles,
    plan_schedule,
    start_core,
)
from ascend_kernels.emit.slice_order import sum_places
from ascend_kernels.emit.slots import BUFFERS, plan_buffers
from ascend_kernels.emit.ub_map import staging_bytes
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_records
from ascend_kernels.routing import drawn_rows
from hwmodel.instructions import INSTRUCTION, STAGES, A, B
from hwmodel.support.jit import entry_point

_BATCH_INSTRUCTIONS = 4096
_LAST_STEPS = 3


@entry_point
def _plan(
    shapes: np.ndarray, configs: np.ndarray, group_rows: np.ndarray, schedules: np.ndarray, buffers: np.ndarray
) -> None:
    plan_schedule(shapes[0], configs[0], group_rows, schedules[0])
    plan_buffers(shapes[0], configs[0], buffers[0])


@entry_point
def _find_tasks(
    shapes: np.ndarray,
    configs: np.ndarray,
    schedules: np.ndarray,
    cores: np.ndarray,
    steps: np.ndarray,
    tasks: np.ndarray,
) -> int:
    count = 0
    for core in cores:
        start_core(tasks[count], core)
        for step in steps:
            if find_task(shapes[0], configs[0], schedules[0], step, tasks[count]):
                count += 1
                tasks[count] = tasks[count - 1]
    return count


@entry_point
def _emit_spans(
    shapes: np.ndarray,
    configs: np.ndarray,
    buffers: np.ndarray,
    tasks: np.ndarray,
    spans: np.ndarray,
    stream: np.ndarray,
) -> None:
    for span in spans:
        emit_span(shapes[0], configs[0], buffers[0], tasks[0], span, stream)


def _named(records: np.ndarray) -> Any:
    """A copy of the first record with its fields as attributes, for marked functions that run as plain Python."""
    values = zip(records.dtype.names or (), records[0].item(), strict=True)
    return SimpleNamespace(**{name: _named(records[name]) if type(v) is tuple else v for name, v in values})


class Program:
    """A task is one tile, last-round piece or K slice. The config is not checked against any rule.

    Groups have the rows of the problem's first draw.
    """

    def __init__(self, problem: Problem, config: Config):
        self._shapes, self._configs = shape_records(problem), to_records(config)
        self._schedules, self._buffers = np.zeros(1, SCHEDULE), np.zeros(1, BUFFERS)
        _plan(self._shapes, self._configs, drawn_rows(problem, problem.m)[0], self._schedules, self._buffers)
        self._config, self.schedule = _named(self._configs), _named(self._schedules)
        self._shape, self._layout = _named(self._shapes), _named(self._buffers)
        self._capacity = span_capacity(self._shape, self._config, self._layout)
        self.cores, self.steps = int(self._config.cores), int(self.schedule.steps)

    def tasks(self, steps: np.ndarray | None = None, cores: np.ndarray | None = None) -> np.ndarray:
        """The tasks of these steps and cores, or all of them, as TASK records: by core, then in that core's order."""
        steps = np.arange(self.steps) if steps is None else np.array(steps, np.int64)
        cores = np.arange(self.cores) if cores is None else np.array(cores, np.int64)
        tasks = np.zeros(len(cores) * len(steps) + 1, TASK)
        return tasks[: _find_tasks(self._shapes, self._configs, self._schedules, cores, steps, tasks)]

    def sample_tasks(self) -> np.ndarray:
        """One task of each size, edges and pieces included; cheap on any problem."""
        tasks = self.tasks(np.arange(max(self.steps - _LAST_STEPS, 0), self.steps))
        if adds_slices(self._config):
            tasks = self._sample_slices()
        elif self._shape.groups > 1:
            tasks = self._sample_groups(tasks)
        elif self.steps > _LAST_STEPS:  # earlier steps hold whole tiles: regular, merged or last along each axis
            heights, widths = (
                [extent(axis, max(index, 0)) for index in (axis.regular - 1, axis.tiles - 2, axis.tiles - 1)]
                for axis in (self.schedule.m, self.schedule.n)
            )
            tiles = self.tasks(np.array([0]))[:1].repeat(len(heights) * len(widths))
            tiles[["row", "rows", "col", "cols"]] = [height + width for height in heights for width in widths]
            tasks = np.concatenate([tasks, tiles])
        # Of each size the furthest from the origin, where a wrong offset shows.
        tasks = np.sort(tasks, order=["batch", "col", "row", "k_start"])[::-1]
        sizes = np.column_stack([tasks["rows"], tasks["cols"], tasks["k_end"] - tasks["k_start"]])
        return tasks[np.unique(sizes, axis=0, return_index=True)[1]]

    def streams(self) -> Iterator[tuple[int, np.ndarray]]:
        """Gives all of a launch, as cores and arrays of INSTRUCTION, in an order that keeps to its barriers."""
        yield from self.repacks()
        buffers = [self._buffers.copy() for _ in range(self.cores)]
        barriers = barrier_count(self._config, self.schedule)
        for barrier, steps in enumerate(np.split(np.arange(self.steps), max(barriers, 1))):
            for core in range(self.cores):
                tasks = self.tasks(steps, np.array([core]))
                yield from ((core, stream) for stream in self._emit_tasks(buffers[core], tasks))
            if barriers:
                yield from self._reductions(barrier)

    def instructions(self, core: int) -> Iterator[np.ndarray]:
        """A core's stream, in order, as arrays of INSTRUCTION. It has none of the work behind barriers."""
        return self._emit_tasks(self._buffers.copy(), self.tasks(cores=np.array([core])))

    def repacks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Gives the REPACK instructions, each with its core."""
        for operand in (A, B):
            for piece in range(repack_pieces(self._shape, self._config, operand)):
                stream = np.zeros(1, INSTRUCTION)
                emit_repack(self._shape, operand, piece, stream.view(np.recarray))
                yield piece % self.cores, stream

    def task_instructions(self, task: np.void, *, spans: int) -> np.ndarray:
        """One task as if it were its core's first, with only the first `spans` - 1 spans of its K and the last."""
        tasks = np.array([task], TASK)
        tasks["loads_resident"] = True
        buffers = self._buffers.copy()
        buffers["l0c_turn"], buffers["tile_turn"] = buffers["l0c_slots"] - 1, 1  # the last slots overflow first
        last = span_count(self._layout, _named(tasks)) - 1
        if self._layout.adds_slices:  # each span is a part of the output
            spans = last + 1
        return self._emit(buffers, tasks, np.append(np.arange(min(spans - 1, last)), last))

    @property
    def workspace_bytes(self) -> int:
        shape, c = self._shape, self._config
        relays_sums = shape.finishes and not shape.sums_to_ub
        tiles = STAGES * self.cores if relays_sums else partial_tiles(self._config, self.schedule)
        if adds_slices(c):
            tiles = sum_places(shape, c, self.schedule.slicing)
        copies = repacked_bytes(shape, c, A) + repacked_bytes(shape, c, B)
        return int(tiles * workspace_tile_bytes(c) + self.cores * staging_bytes(shape, c) + copies)

    def _reductions(self, barrier: int) -> Iterator[tuple[int, np.ndarray]]:
        launch, task = (self._shape, self._config, self.schedule, barrier), _named(np.zeros(1, TASK))
        for piece in range(reduction_pieces(*launch, task)):
            stream = np.zeros(1, INSTRUCTION)
            if emit_reduction(*launch, piece, task, stream.view(np.recarray)):
                yield piece % self.cores, stream

    def _emit_tasks(self, buffers: np.ndarray, tasks: np.ndarray) -> Iterator[np.ndarray]:
        at_once = max(1, _BATCH_INSTRUCTIONS // self._capacity)
        for index in range(len(tasks)):
            spans = span_count(self._layout, _named(tasks[index:]))
            for first in range(0, spans, at_once):
                yield self._emit(buffers, tasks[index:], np.arange(first, min(first + at_once, spans)))

    def _sample_groups(self, last_tasks: np.ndarray) -> np.ndarray:
        """Gives tiles of each width and of the heights that any split may have, and the extreme ones of these tasks."""
        n, full = self.schedule.n, min(self._config.base_m, self._shape.m)
        widths = [extent(n, max(index, 0)) for index in (n.regular - 1, n.regular, n.tiles - 1)]
        heights = [(self._shape.m - rows, rows) for rows in (1, max(full - 1, 1), full)]
        tiles = last_tasks[:1].repeat(len(heights) * len(widths))
        tiles[["row", "rows", "col", "cols"]] = [height + width for height in heights for width in widths]
        tiles["batch"] = self._shape.groups - 1
        areas = last_tasks["rows"] * last_tasks["cols"]
        return np.concatenate([tiles, last_tasks[[areas.argmin(), areas.argmax(), last_tasks["col"].argmax()]]])

    def _sample_slices(self) -> np.ndarray:
        """Gives the first and last strips and slices of the corner tiles, each cut down to its last few L1 tiles."""
        c, slicing = self._config, self.schedule.slicing
        edges = [
            {0, slicing.tiles_m - 1, slicing.tiles - slicing.tiles_m, slicing.tiles - 1},
            {0, max(slicing.own_slices - 2, 0), slicing.own_slices - 1},
        ]
        turns = {0, slicing.own_tiles - 1, max(slicing.own_tiles - 2, 0), *(t % slicing.own_tiles for t in edges[0])}
        held_size, held_tile = (self._shape.m, tile_m(c)) if c.held == HOLDS_A else (self._shape.n, tile_n(c))
        held_rows = (self._layout.a if c.held == HOLDS_A else self._layout.b).l1_rows
        strips = {0, slicing.strips - 1, (held_size - 1) % held_tile // held_rows}
        steps = [(t * slicing.strips + s) * slicing.own_slices + k for t in turns for s in strips for k in edges[1]]
        tasks = self.tasks(np.array(steps))
        for start, size, operand in (("row", "rows", self._layout.a), ("col", "cols", self._layout.b)):
            spare = np.maximum(0, tasks[size] // operand.l1_rows - operand.depth) * operand.l1_rows
            tasks[start] += spare
            tasks[size] -= spare
        tasks["accumulates"] = False
        return tasks

    def _emit(self, buffers: np.ndarray, tasks: np.ndarray, spans: np.ndarray) -> np.ndarray:
        stream = np.zeros(len(spans) * self._capacity, INSTRUCTION)
        buffers["count"] = 0
        _emit_spans(self._shapes, self._configs, buffers, tasks, spans, stream)
        return stream[: buffers["count"][0]]
