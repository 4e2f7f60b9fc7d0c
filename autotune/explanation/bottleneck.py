"""Names the one thing that most holds a config back."""

from dataclasses import dataclass

import numpy as np

from ascend_kernels.config import Config
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import Problem
from autotune.explanation.anatomy import Anatomy
from hwmodel.timing.transfers import constants_of, shared_cycles

# These shares are our judgement of when a reader would blame a cause.
_MAIN_PART = 0.4  # of the time, for the launch or the reduction
_AT_PEAK = 0.85  # of the time after the launch, for the cubes: then it hardly matters what else is full
_SATURATED = 0.75  # of that time, for the cubes, HBM or L2
_FEW_CORES = 0.75  # of the chip's cores have work
_UNEVEN = 0.2  # of the time after the launch is the last core's work beyond an even share

_CAUSES = {
    "launch": "launch cost: only fewer, larger calls help",
    "reduction": "adding up the slices of K",
    "cube": "the cube's peak rate",
    "hbm": "HBM bandwidth",
    "l2": "L2 bandwidth",
    "tiles": "too few tiles to keep all cores busy",
    "padding": "padding: the cube multiplies whole fractals of 16 rows",
    "loads": "the pace of each core's loads (MTE2), below the bandwidth of HBM and L2",
    "l0_copies": "the copies from L1 to L0 (MTE1)",
    "write_out": "the write-out (FIXPIPE)",
    "vector": "the vector pipe",
}
_BY_PIPE = {"mac": "cube", "mte1": "l0_copies", "mte2": "loads", "fixpipe": "write_out", "vector": "vector"}


@dataclass(frozen=True)
class Bottleneck:
    kind: str
    text: str  # completes "It is bound by ..."


def find_bottleneck(problem: Problem, config: Config, anatomy: Anatomy) -> Bottleneck:
    kind = _kind(problem, config, anatomy)
    return Bottleneck(kind, _CAUSES[kind])


def _kind(problem: Problem, config: Config, anatomy: Anatomy) -> str:
    """Looks at fixed costs first, then at what the whole chip shares, and last at the busiest core."""
    parts, pipe, chip = anatomy.breakdown_us, anatomy.bounding_pipe, problem.chip
    if parts["launch"] >= _MAIN_PART * anatomy.time_us:
        return "launch"
    if parts["reduce"] >= _MAIN_PART * anatomy.time_us:
        return "reduction"
    running_us, constants = anatomy.time_us - parts["launch"] - parts["reduce"], constants_of(chip).view(np.recarray)[0]
    if parts["useful"] >= _AT_PEAK * running_us:
        return "cube"
    shared_us = {
        "cube": parts["useful"],
        "hbm": shared_cycles(constants, float(anatomy.traffic_bytes["hbm"]), 0.0) / chip.clock_mhz,
        "l2": shared_cycles(constants, 0.0, float(anatomy.traffic_bytes["l2"])) / chip.clock_mhz,
    }
    fullest = max(shared_us, key=shared_us.__getitem__)
    if shared_us[fullest] >= _SATURATED * running_us and pipe != "vector":
        return fullest
    working_cores = len(Program(problem, config).tasks(steps=np.array([0])))
    if working_cores <= _FEW_CORES * chip.cores or parts["uneven"] >= _UNEVEN * running_us:
        return "tiles"
    return "padding" if pipe == "mac" and parts["padding"] > parts["useful"] else _BY_PIPE[pipe]
