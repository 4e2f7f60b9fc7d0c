"""Runs a whole launch through the executor."""

from collections import defaultdict

import numpy as np

from ascend_kernels.config import Config
from ascend_kernels.emit.program import Program
from ascend_kernels.numerics.inputs import Inputs
from ascend_kernels.numerics.layouts import global_memory
from ascend_kernels.numerics.reference import BLOCK
from ascend_kernels.problem import RESERVABLE, Problem
from hwmodel.chips.chip import Chip
from hwmodel.codecs import code_type
from hwmodel.execution.buffers import Fault
from hwmodel.execution.core import Core
from hwmodel.formats import FRACTAL
from hwmodel.support.errors import InputError
from hwmodel.support.free_memory import free_bytes

_BYTES_PER_BLOCK_ELEMENT = 128  # the reference and the comparison, when every element differs


def usable_chip(problem: Problem) -> Chip:
    """The chip without its reserved bytes, so that touching them faults."""
    return problem.chip.with_constants({f"{name}_bytes": problem.room(name) for name in RESERVABLE})


def launch(problem: Problem, config: Config, inputs: Inputs) -> np.ndarray:
    """The output's codes as [batch][m][n]. No rule is checked, so an illegal config may raise Fault."""
    program, chip = Program(problem, config), usable_chip(problem)
    memory = global_memory(problem, inputs, config["layout"], program.workspace_bytes)
    cores: dict[int, Core] = defaultdict(lambda: Core(chip, memory))
    for core, stream in program.streams():
        cores[core].run(stream)
    if memory.stored != memory.output.size:
        raise Fault(f"{memory.stored:,} elements were stored into an output of {memory.output.size:,}")
    return memory.output


def require_memory(problem: Problem, workspace_bytes: int = 0) -> None:
    """Refuses a product that this computer cannot hold, before anything is allocated."""
    p = problem
    batches_a, batches_b = (1 if p.broadcast == side else p.batch for side in "ab")
    values = (batches_a * p.m + batches_b * p.groups * (p.n + FRACTAL)) * p.k
    operands = 3 * values * code_type(p.dtype).itemsize  # as matrices, as stored, and while they are repacked
    output = (1 + (p.epilogue == "add")) * p.batch * p.m * p.n * code_type(p.out_dtype).itemsize
    block = _BYTES_PER_BLOCK_ELEMENT * min(BLOCK, max(p.m, p.n)) * min(BLOCK, max(p.k, min(p.m, p.n)))
    needed, free = operands + output + workspace_bytes + block, free_bytes()
    if needed > free:
        raise InputError(
            f"{p} needs {needed / 2**30:,.1f} GiB of memory on the CPU, and {free / 2**30:,.1f} GiB are free"
        )
