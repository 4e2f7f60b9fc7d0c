"""A Chrome trace, which Perfetto opens: a process for each core, and in it a thread for each pipe."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ascend_kernels.config import Config
from ascend_kernels.problem import Problem
from autotune.explanation.timelines import Timeline, timelines
from autotune.files.outputs import require_not_input
from autotune.tuning.text import PIPE_LABELS, describe_config, describe_problem
from hwmodel.instructions import PIPE_NAMES, PIPE_OF_OP
from hwmodel.support.files import write_atomically

MAX_INSTRUCTIONS = 24_000  # of all cores together
_FLOW = list(dict.fromkeys(PIPE_OF_OP))  # tracks follow the data, from loads to the vector cores
_PHASES = len(_FLOW)  # the track below the pipes
_TRACKS = (*(PIPE_LABELS[PIPE_NAMES[pipe]] for pipe in _FLOW), "phases")
_SHOWN_FIELDS = ("rows", "cols", "length", "k")


def write_trace(problem: Problem, config: Config, path: Path | str) -> None:
    require_not_input(path, [problem.chip.file])
    cores = timelines(problem, config, range(config["cores"]), MAX_INSTRUCTIONS // config["cores"])
    trace = {
        "displayTimeUnit": "ns",
        "otherData": {"times": "predicted", "problem": describe_problem(problem), "config": describe_config(config)},
        "traceEvents": [event for core in cores for event in _events(core)],
    }
    write_atomically(path, json.dumps(trace, separators=(",", ":")))


def _events(line: Timeline) -> Iterator[dict[str, Any]]:
    process = line.core + 1  # Perfetto takes number 0 for the idle task, and needs thread numbers to be unique

    def event(kind: str, name: str, track: int, **more: Any) -> dict[str, Any]:
        return {"ph": kind, "name": name, "pid": process, "tid": 100 * process + track, **more}

    def piece(name: str, track: int, start: float, end: float, **more: Any) -> dict[str, Any]:
        first, last = round(start * 1000), round(end * 1000)  # whole nanoseconds, so that neighbours never overlap
        return event("X", name, track, ts=first / 1000, dur=(last - first) / 1000, **more)

    pipes = [_FLOW.index(pipe) for pipe in line.pipes.tolist()]
    yield event("M", "process_name", 0, args={"name": f"core {line.core} (predicted)"})
    for track in sorted({*pipes, _PHASES}):
        yield event("M", "thread_name", track, args={"name": _TRACKS[track]})
    phases = [("launch", line.launch), *(("not shown", each) for each in line.left_out), ("reduce", line.reduce)]
    yield from (piece(name, _PHASES, start, end) for name, (start, end) in phases if end > start)
    rows = line.instructions[["start", "end", *_SHOWN_FIELDS]].tolist()
    for label, pipe, (start, end, *sizes) in zip(line.labels, pipes, rows, strict=True):
        yield piece(
            label, pipe, start, end, args={n: size for n, size in zip(_SHOWN_FIELDS, sizes, strict=True) if size}
        )
