"""Each pipe's instructions over time, cut down to a size that can be drawn."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ascend_kernels.config import Config, to_records
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import Problem
from ascend_kernels.routing import drawn_problems
from ascend_kernels.timing.predict import predict, timeline
from hwmodel.instructions import COPY, FIRST, MMAD, OP_NAMES, OPERAND_NAMES, PIPE_OF_OP

# Rounds shown at each end, and spans of K shown in each: from the most detail to the least.
_DETAILS = ((64, 512), (16, 512), (8, 512), (4, 512), (2, 512), (1, 512), (2, 16), (2, 8), (2, 4), (1, 4), (1, 2))
_LONGEST = 200_000

Stretch = tuple[float, float]


@dataclass(frozen=True)
class Timeline:
    """One core. Times are predicted microseconds since the launch began."""

    core: int
    instructions: np.ndarray
    left_out: list[Stretch]  # the core is at work here, on more of the same
    launch: Stretch
    reduce: Stretch  # empty unless K slices are added up after the last core has finished

    @property
    def pipes(self) -> np.ndarray:
        return np.array(PIPE_OF_OP)[self.instructions["op"]]

    @property
    def labels(self) -> list[str]:
        pairs = self.instructions[["op", "operand"]].tolist()
        return [f"{OP_NAMES[op]} {OPERAND_NAMES[operand]}" if op <= COPY else OP_NAMES[op] for op, operand in pairs]


def timelines(problem: Problem, config: Config, cores: Iterable[int], limit: int) -> list[Timeline]:
    """At most `limit` instructions of each core: all of them if they fit, or else its first and last rounds.

    Groups have the rows of the routing's first draw, so the lines may end before or after the mean time.
    """
    problem = drawn_problems(problem)[0]
    prediction, rounds = predict(problem, to_records(config))[0], Program(problem, config).steps
    launch_us, end_us = float(prediction["launch_us"]), float(prediction["time_us"])

    def fits(steps: int, spans: int) -> bool:
        return len(timeline(problem, config, prediction["last_core"], steps=steps, spans=spans, limit=limit)) < limit

    steps, spans = next((detail for detail in _DETAILS if fits(*detail)), _DETAILS[-1])
    found = []
    for core in cores:
        stream = timeline(problem, config, core, steps=steps, spans=spans, limit=_LONGEST).copy()
        for stamp in ("start", "end"):
            stream[stamp] = launch_us + stream[stamp] / problem.chip.clock_mhz
        stream, left_out = _shortened(stream, limit, skips_rounds=rounds > 2 * steps)
        found.append(Timeline(core, stream, left_out, (0, launch_us), (end_us - prediction["reduce_us"], end_us)))
    return found


def _shortened(stream: np.ndarray, limit: int, *, skips_rounds: bool) -> tuple[np.ndarray, list[Stretch]]:
    """The stream without its middle if it is too long, and the stretches between MMADs that stand for work."""
    places = np.flatnonzero(stream["op"] == MMAD)
    before, after = stream[places[:-1]], stream[places[1:]]
    new_task = after["flags"] & FIRST > 0
    skips = ~new_task & (after["k"] > before["k"] + before["length"])
    if skips_rounds and new_task.any():  # no wait between two tasks is as long as the rounds between them
        skips[np.argmax(new_task * (after["start"] - before["end"]))] = True
    if len(stream) > limit:
        head, tail = limit // 2, len(stream) - limit // 2
        skips |= (places[1:] >= head) & (places[:-1] < tail)
        shown = np.flatnonzero((places < head) | (places >= tail))
        before, after, skips = stream[places[shown[:-1]]], stream[places[shown[1:]]], skips[shown[:-1]]
        stream = np.delete(stream, slice(head, tail))
    return stream, list(zip(before["end"][skips].tolist(), after["start"][skips].tolist(), strict=True))
