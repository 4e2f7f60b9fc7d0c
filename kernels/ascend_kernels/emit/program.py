"""The instructions of a whole launch, for readers written in Python."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ascend_kernels.config import Config, to_records
from ascend_kernels.emit.main_loop import emit_reduction, emit_span, span_capacity, span_count, workspace_tile_bytes
from ascend_kernels.emit.slots import BUFFERS, plan_buffers
from ascend_kernels.emit.tile_order import (
    SCHEDULE,
    TASK,
    extent,
    find_reduction,
    find_task,
    partial_tiles,
    plan_schedule,
    sliced_tiles,
    start_core,
)
from ascend_kernels.emit.ub_map import staging_bytes
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_records
from hwmodel.instructions import INSTRUCTION, STAGES
from hwmodel.support.jit import entry_point

_BATCH_INSTRUCTIONS = 4096
_LAST_STEPS = 3


@entry_point
def _plan(shapes: np.ndarray, configs: np.ndarray, schedules: np.ndarray, buffers: np.ndarray) -> None:
    plan_schedule(shapes[0], configs[0], schedules[0])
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
    """A task is one tile, last-round piece or K slice. The config is not checked against any rule."""

    def __init__(self, problem: Problem, config: Config):
        self._shapes, self._configs = shape_records(problem), to_records(config)
        self._schedules, self._buffers = np.zeros(1, SCHEDULE), np.zeros(1, BUFFERS)
        _plan(self._shapes, self._configs, self._schedules, self._buffers)
        self._config, self._schedule = _named(self._configs), _named(self._schedules)
        self._layout = _named(self._buffers)
        self._capacity = span_capacity(_named(self._shapes), self._config, self._layout)
        self.cores, self.steps = int(self._config.cores), int(self._schedule.steps)

    def tasks(self, steps: np.ndarray | None = None, cores: np.ndarray | None = None) -> np.ndarray:
        """The tasks of these steps and cores, or all of them, as TASK records: by core, then in that core's order."""
        steps = np.arange(self.steps) if steps is None else np.array(steps, np.int64)
        cores = np.arange(self.cores) if cores is None else np.array(cores, np.int64)
        tasks = np.zeros(len(cores) * len(steps) + 1, TASK)
        return tasks[: _find_tasks(self._shapes, self._configs, self._schedules, cores, steps, tasks)]

    def sample_tasks(self) -> np.ndarray:
        """One task of each size, edges and pieces included; cheap on any problem."""
        tasks = self.tasks(np.arange(max(self.steps - _LAST_STEPS, 0), self.steps))
        if self.steps > _LAST_STEPS:  # earlier steps hold whole tiles: regular, merged or last along each axis
            heights, widths = (
                [extent(axis, max(index, 0)) for index in (axis.regular - 1, axis.tiles - 2, axis.tiles - 1)]
                for axis in (self._schedule.m, self._schedule.n)
            )
            tiles = self.tasks(np.array([0]))[:1].repeat(len(heights) * len(widths))
            tiles[["row", "rows", "col", "cols"]] = [height + width for height in heights for width in widths]
            tasks = np.concatenate([tasks, tiles])
        # Of each size the furthest from the origin, where a wrong offset shows.
        tasks = np.sort(tasks, order=["batch", "col", "row", "k_start"])[::-1]
        size = (tasks["rows"] << 12 | tasks["cols"]) << 33 | tasks["k_end"] - tasks["k_start"]
        return tasks[np.unique(size, return_index=True)[1]]

    def instructions(self, core: int) -> Iterator[np.ndarray]:
        """A core's stream, in order, as arrays of INSTRUCTION."""
        buffers = self._buffers.copy()
        tasks = self.tasks(cores=np.array([core]))
        at_once = max(1, _BATCH_INSTRUCTIONS // self._capacity)
        for index in range(len(tasks)):
            spans = span_count(self._layout, _named(tasks[index:]))
            for first in range(0, spans, at_once):
                yield self._emit(buffers, tasks[index:], np.arange(first, min(first + at_once, spans)))

    def task_instructions(self, task: np.void, *, spans: int) -> np.ndarray:
        """One task as if it were its core's first, with only the first `spans` - 1 spans of its K and the last."""
        tasks = np.array([task], TASK)
        tasks["loads_resident"] = True
        buffers = self._buffers.copy()
        buffers["l0c_turn"], buffers["tile_turn"] = buffers["l0c_slots"] - 1, 1  # the last slots overflow first
        last = span_count(self._layout, _named(tasks)) - 1
        return self._emit(buffers, tasks, np.append(np.arange(min(spans - 1, last)), last))

    def reductions(self) -> Iterator[np.ndarray]:
        """The REDUCE instructions that follow all cores' streams."""
        task = _named(np.zeros(1, TASK))
        for index in range(sliced_tiles(self._config, self._schedule)):
            stream = np.zeros(1, INSTRUCTION)
            partials = find_reduction(self._config, self._schedule, index, task)
            emit_reduction(self._config, _named(self._buffers), task, partials, stream.view(np.recarray))
            yield stream

    @property
    def workspace_bytes(self) -> int:
        shape = _named(self._shapes)
        relays_sums = shape.finishes and not shape.sums_to_ub
        tiles = STAGES * self.cores if relays_sums else partial_tiles(self._config, self._schedule)
        return int(tiles * workspace_tile_bytes(self._config) + self.cores * staging_bytes(shape, self._config))

    def _emit(self, buffers: np.ndarray, tasks: np.ndarray, spans: np.ndarray) -> np.ndarray:
        stream = np.zeros(len(spans) * self._capacity, INSTRUCTION)
        buffers["count"] = 0
        _emit_spans(self._shapes, self._configs, buffers, tasks, spans, stream)
        return stream[: buffers["count"][0]]
