"""The data behind one shape's pictures. The model draws them all, whatever the source of the shape's times."""

from typing import Any

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import FIELDS, Config, encode
from ascend_kernels.emit.memory_map import row_granule
from ascend_kernels.emit.program import Program
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import LEGAL, first_broken
from ascend_kernels.timing.predict import predict
from autotune.explanation.timelines import timelines
from autotune.space.ladders import LADDERS
from autotune.tuning.text import PIPE_LABELS
from hwmodel.instructions import PIPE_NAMES
from hwmodel.support.compiled import ceil_div, round_up

_SIDES = 16  # of the heat map, along each axis
_USUAL_SIDES = (128, 512)  # the axis ends between these, unless a marked tile lies beyond
_FITTED_TO_THE_TILE = ("tail_m", "tail_n", "merge_m", "merge_m_size", "merge_n", "merge_n_size")


def timeline_picture(problem: Problem, config: Config, core: int, limit: int) -> dict[str, Any]:
    """For each kind of instruction, the nanoseconds from one start to the next, and the lengths."""
    (line,) = timelines(problem, config, [core], limit)
    labels, pipes = np.array(line.labels), line.pipes
    starts, ends = ((line.instructions[stamp] * 1000).round().astype(int) for stamp in ("start", "end"))
    kinds = []
    for label in np.unique(labels).tolist():
        own = labels == label
        pipe = PIPE_LABELS[PIPE_NAMES[pipes[own][0]]]
        steps, lengths = np.diff(starts[own], prepend=0), (ends - starts)[own]
        kinds.append({"label": label, "pipe": pipe, "steps": steps.tolist(), "lengths": lengths.tolist()})
    stretches = [("launch", line.launch), ("reduce", line.reduce), *(("not shown", each) for each in line.left_out)]
    shaded = [[name, round(start, 3), round(end, 3)] for name, (start, end) in stretches if end > start]
    return {"core": core, "kinds": kinds, "shaded": shaded}


def tile_map(problem: Problem, config: Config, limit: int) -> dict[str, Any]:
    """At most `limit` tasks, or two rounds: all of them, or the first and last rounds. A batch is stacked along M."""
    program = Program(problem, config)
    each_end = max(limit // program.cores // 2, 1)
    shown = np.union1d(
        np.arange(min(each_end, program.steps)), np.arange(max(program.steps - each_end, 0), program.steps)
    )
    tasks = program.tasks(shown)
    if problem.groups == 1:  # groups lie along M as it is
        tasks["row"] += tasks["batch"] * problem.m
    return {
        "k": problem.k,
        "cores": program.cores,
        "rounds": program.steps,
        "shown": len(shown),
        "tasks": tasks[["core", "step", "row", "col", "rows", "cols", "k_start", "k_end"]].tolist(),
    }


def heat_map(problem: Problem, tuned: Proposal, marked: list[Config]) -> dict[str, Any]:
    """The tuned config with every other tile. A cell holds its time, or the rule that it breaks as -1, -2, ..."""
    kernel, shape = tuned.kernel, shape_of(problem)
    heights = _sides(problem.m, row_granule(shape, shape.a_k_major), [each["base_m"] for each in marked])
    widths = _sides(problem.n, row_granule(shape, shape.b_k_major), [each["base_n"] for each in marked])
    tiles = {"base_m": heights.repeat(len(widths)), "base_n": np.tile(widths, len(heights))}
    times = np.full(len(heights) * len(widths), np.inf)
    for configs in _variants(problem, tuned, tiles):
        broken = first_broken(kernel.rules, problem, configs)
        legal = broken == LEGAL
        times[legal] = np.minimum(times[legal], predict(problem, configs[legal])["time_us"])
    illegal = np.isinf(times)
    rules, codes = np.unique([kernel.rules[index].name for index in broken[illegal]], return_inverse=True)
    times[illegal] = -1 - codes
    cells = times.round(2).reshape(len(heights), -1).tolist()
    return {"base_m": heights.tolist(), "base_n": widths.tolist(), "cells": cells, "rules": rules.tolist()}


def _sides(size: int, granule: int, marked: list[int]) -> np.ndarray:
    longest = max(np.clip(round_up(size, granule), *_USUAL_SIDES), *marked)
    step = granule * ceil_div(longest, granule * _SIDES)
    return np.union1d(np.arange(step, longest + 1, step), marked)


def _variants(problem: Problem, tuned: Proposal, tiles: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The tuned config on its own tile; a last round split among the idle cores; and last, the most lenient."""
    kernel, own = tuned.kernel, encode(tuned.config)
    own = {name: own[name] for name in kernel.tunes}
    plain = own | tiles | {name: FIELDS[name].neutral for name in (*_FITTED_TO_THE_TILE, "l0c_buffers") if name in own}

    def records(codes: dict[str, Any]) -> np.ndarray:
        tunable = {name: np.broadcast_to(codes[name], len(tiles["base_m"])) for name in {*own, *tiles}}
        return Columns(problem, tunable, kernel.derived).records(len(tiles["base_m"]))

    with np.errstate(all="ignore"):
        lenient = records(plain)
        split = plain | {"tail_n": LADDERS["tail_n"](problem, Columns.of(problem, lenient))[0].max(axis=0)}
        split |= {name: own[name] for name in own.keys() & {"l0c_buffers"}}
        is_own = (tiles["base_m"] == tuned.config["base_m"]) & (tiles["base_n"] == tuned.config["base_n"])
        return [np.where(is_own, records(own | tiles), records(split)), lenient]
