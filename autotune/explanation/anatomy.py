"""One legal config taken apart: where its time goes, what it moves, and how full its buffers are."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import Config, to_records
from ascend_kernels.emit.memory_map import occupancy
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import Problem
from ascend_kernels.routing import drawn_problems
from ascend_kernels.timing.core_walk import WALKED_STEPS
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import physical_limits
from ascend_kernels.timing.sampling import sample_size, sampled_step
from hwmodel.instructions import PIPE_NAMES

PART_LABELS = {
    "useful": "multiplying at peak",
    "launch": "launch",
    "load_wait": "waiting for loads",
    "write_out_wait": "waiting for the write-out",
    "padding": "padding",
    "uneven": "uneven last round, idle cores",
    "reduce": "adding K slices",
}


@dataclass(frozen=True)
class Anatomy:
    """Every figure is predicted. With groups it is the mean over the routing's draws, but for the first draw's core."""

    time_us: float
    pipes_us: dict[str, float]  # busy time, averaged over the launched cores
    bounding_pipe: str
    last_core: int
    breakdown_us: dict[str, float]  # the cube of the last core to finish, by PART_LABELS; adds up to time_us
    traffic_bytes: dict[str, int]
    buffers: dict[str, dict[str, int]]  # bytes used and available


def dissect(problem: Problem, config: Config) -> Anatomy:
    prediction = predict(problem, to_records(config))[0]
    breakdowns = [_breakdown(each, config) for each in drawn_problems(problem)]
    return Anatomy(
        time_us=float(prediction["time_us"]),
        pipes_us={pipe: float(prediction[f"{pipe}_us"]) for pipe in PIPE_NAMES},
        bounding_pipe=PIPE_NAMES[prediction["bounding_pipe"]],
        last_core=int(prediction["last_core"]),
        breakdown_us={part: fmean(each[part] for each in breakdowns) for part in PART_LABELS},
        traffic_bytes={level: round(prediction[f"{level}_bytes"]) for level in ("hbm", "l2")},
        buffers=buffer_use(problem, config),
    )


def buffer_use(problem: Problem, config: Config) -> dict[str, dict[str, int]]:
    filled = occupancy(problem, Columns.of(problem, to_records(config))).items()
    return {name: {"used": used.item(), "available": room} for name, (used, room) in filled if used}


def _share_of_work(problem: Problem, config: Config, core: int) -> float:
    """Of the product's multiply-adds, unpadded. It counts the tasks that the timer plays, with the same weights."""
    program = Program(problem, config)
    count = sample_size(program.schedule, 1, WALKED_STEPS)
    weights = dict(sampled_step(program.schedule, 1, WALKED_STEPS, index) for index in range(count))
    tasks = program.tasks(np.array(list(weights)), np.array([core]))
    macs = 1.0 * tasks["rows"] * tasks["cols"] * (tasks["k_end"] - tasks["k_start"])
    return macs @ [weights[step] for step in tasks["step"]] / (problem.batch * problem.m * problem.k * problem.n)


def _breakdown(problem: Problem, config: Config) -> dict[str, float]:
    """The core multiplies an even share of the product, then what it has beyond that, then padding."""
    prediction = predict(problem, to_records(config))[0]
    share = _share_of_work(problem, config, int(prediction["last_core"]))
    multiplying = prediction["multiplying_us"]
    even = physical_limits(problem)["cube"]
    useful = min(even, multiplying)
    unpadded = np.clip(even * problem.chip.cores * share, useful, multiplying)
    parts = {"useful": useful, "uneven": unpadded - useful, "padding": multiplying - unpadded}
    return {part: float(parts[part] if part in parts else prediction[f"{part}_us"]) for part in PART_LABELS}
