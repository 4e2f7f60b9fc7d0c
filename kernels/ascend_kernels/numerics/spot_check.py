"""Checks a config on one tile of each kind, in a time that does not depend on the problem's size.

Each tile runs its real instructions at their real L1 and L0 addresses, but only for some chunks of K. Their global
addresses are moved onto a small problem that holds just those chunks, and that problem's product is the reference.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from ascend_kernels.config import Config
from ascend_kernels.emit.memory_map import SUM_BYTES
from ascend_kernels.emit.program import Program
from ascend_kernels.numerics.inputs import make_inputs
from ascend_kernels.numerics.launch import usable_chip
from ascend_kernels.numerics.layouts import global_memory, stored_scales
from ascend_kernels.numerics.reference import Expected
from ascend_kernels.numerics.tolerances import Tally, Verdict, rule_for
from ascend_kernels.problem import Problem
from ascend_kernels.problem_groups import UNGROUPED
from hwmodel import instructions as isa
from hwmodel.codecs import E8M0_BIAS
from hwmodel.execution.buffers import Fault
from hwmodel.execution.core import Core
from hwmodel.execution.global_memory import Matrix
from hwmodel.formats import MX_GROUP, MX_PAIR
from hwmodel.support.compiled import ceil_div

_UNUSED_SCALE = E8M0_BIAS + 5  # of the K that is not followed: larger than any in the data
_thread_pools = cache(ThreadpoolController)


def spot_check(problem: Problem, config: Config, passed: set[Hashable] | None = None) -> Verdict:
    """`passed` remembers the tiles that came out right, for a caller with many configs that have tiles in common."""
    program, rule = Program(problem, config), rule_for(problem, "whole")
    tasks = program.sample_tasks()
    lengths = tasks["k_end"] - tasks["k_start"]
    fullest = np.lexsort((lengths, tasks["rows"] * tasks["cols"]))[-1]
    tally = Tally(rule, problem.out_dtype)
    spots = [_Spot(problem, config, program, task, thorough=index == fullest) for index, task in enumerate(tasks)]
    for spot, task in zip(spots, tasks, strict=True):
        if passed and spot.key in passed:
            continue
        try:
            with _thread_pools().limit(limits=1):  # on products this small, more BLAS threads only spin
                spot.check(tally)
        except Fault as fault:
            return Verdict(False, rule, f"fault in the tile at row {task['row']}, column {task['col']}: {fault}")
    verdict = tally.verdict()
    if verdict.passed and passed is not None:
        passed.update(spot.key for spot in spots)
    return verdict


class _Spot:
    """One task, followed through its first and last chunk or, if `thorough`, through every slot and a scale window."""

    def __init__(self, problem: Problem, config: Config, program: Program, task: np.void, *, thorough: bool):
        self._problem, self._config, self._layout, self._task = problem, config, config["layout"], task
        start, end = int(task["k_start"]), int(task["k_end"])
        chunk = max(config["k_l1_a"], config["k_l1_b"])
        per_span = max(1, config["scale_k_l1"] // chunk) if problem.format.mx else 1
        last = ceil_div(end - start, chunk) - 1
        depth = max(config["buffer_depth"], config["buffer_depth_b"])

        task = task.copy()
        task["core"] = last // per_span  # where K is shuffled, this core starts with the ragged span and wraps round
        stream = program.task_instructions(task, spans=depth + 2 if thorough else 2)
        chunks = (stream["k"] - start) // chunk
        issued = list(dict.fromkeys(chunks[stream["op"] == isa.MMAD].tolist()))
        wanted = {*issued[:1], *issued[-1:], last}
        if thorough:
            span_ends = [each for each in issued if (each + 1) % per_span == 0]
            span_starts = [each for each in issued if each % per_span == 0]
            wanted |= {*issued[:depth], *span_ends[:1], *span_starts[:2]}
        followed = np.array(sorted(wanted))

        self._stream = stream[~(_has_data(stream) | (stream["op"] == isa.MMAD)) | np.isin(chunks, followed)]
        self._k = np.concatenate([np.arange(first, min(first + chunk, end)) for first in start + followed * chunk])

        # A tile keeps its place within an NZ block or a byte, so that a misaligned one still faults.
        p = problem
        row_granule = 2 if p.format_b.bits < 8 else 1
        col_granule = max(16, p.format.c0) if self._layout == "nz" else row_granule
        self._row, self._col = int(task["row"] % row_granule), int(task["col"] % col_granule)
        sizes = {"m": self._row + int(task["rows"]), "k": len(self._k), "n": self._col + int(task["cols"])}
        if p.format_b.bits < 8:
            sizes = {name: size + size % 2 for name, size in sizes.items()}
        self._small = replace(p.with_sizes(batch=1, **sizes), bias=p.bias and start == 0, **UNGROUPED)
        self._stream, self._workspace_bytes = _in_small_workspace(self._moved_stream())

    @cached_property
    def key(self) -> Hashable:
        """All that the outcome depends on."""
        repacking = tuple(self._config.values()) if (self._stream["flags"] & isa.REPACKED).any() else ()
        place = self._row, self._col, int(self._task["rows"]), int(self._task["cols"]), self._problem.k
        stream = b"".join(self._stream[name].tobytes() for name in isa.INSTRUCTION.names or ())  # without the padding
        return self._small, self._layout, place, repacking, self._k.tobytes(), stream

    def check(self, tally: Tally) -> None:
        small, task = self._small, self._task
        inputs = make_inputs(small, "whole", seed=0)
        stream = self._stream.copy()
        memory = global_memory(small, inputs, self._layout, self._workspace_bytes)
        if inputs.scale_a is not None and inputs.scale_b is not None:
            memory.a = self._with_scale_windows(memory.a, inputs.scale_a, stream, isa.SCALE_A)
            memory.b = self._with_scale_windows(memory.b, inputs.scale_b, stream, isa.SCALE_B)
        core = Core(usable_chip(small), memory)
        if (stream["flags"] & isa.REPACKED).any():
            for _, repack in Program(small, self._config).repacks():
                core.run(repack)
        core.run(stream)
        rows, cols = slice(self._row, self._row + task["rows"]), slice(self._col, self._col + task["cols"])
        expected = Expected(small, inputs, 0, rows, cols, np.float64 if small.format.integer else np.float32)
        origin = int(task["batch"]), int(task["row"]), int(task["col"])
        tally.add(origin, memory.output[expected.place], expected.values, partial(expected.slack, signed=True))

    def _moved_stream(self) -> np.ndarray:
        task, stream = self._task, self._stream
        if task["partial"] >= 0 and isa.REDUCE not in stream["op"]:  # a reduction of this one slice brings it out
            reduction = stream[stream["op"] == isa.WRITE_OUT]
            reduction["op"], reduction["length"] = isa.REDUCE, 1
            stream = np.concatenate([stream, reduction])
        loads, stores = np.isin(stream["op"], (isa.LOAD, isa.WIDEN)), stream["operand"] == isa.C
        stores &= stream["op"] != isa.MMAD
        of_a, of_b = (loads & np.isin(stream["operand"], pair) for pair in ((isa.A, isa.SCALE_A), (isa.B, isa.SCALE_B)))
        shared = "a" if self._problem.groups > 1 else self._problem.broadcast
        for side, operand in (("a", of_a), ("b", of_b)):
            stream["batch"][operand] -= 0 if side == shared else task["batch"]
        stream["batch"][stores] -= task["batch"]
        stream["row"][of_a | stores] += self._row - task["row"]
        stream["row"][loads & ~of_a] += self._col - task["col"]
        stream["col"][stores] += self._col - task["col"]
        data = loads & _has_data(stream)
        stream["k"][data] = np.searchsorted(self._k, stream["k"][data])
        return stream

    def _with_scale_windows(self, matrix: Matrix, scales: np.ndarray, stream: np.ndarray, operand: int) -> Matrix:
        """Scale loads take whole windows, so scales get a longer K axis of their own. Moves the loads onto it."""
        loads = (stream["op"] == isa.LOAD) & (stream["operand"] == operand)
        starts, groups = stream["k"][loads], self._k[::MX_GROUP] // MX_GROUP
        ends = np.minimum(starts + stream["length"][loads], self._problem.k)
        windows = map(np.arange, starts // MX_PAIR, ceil_div(ends, MX_PAIR))
        pairs = np.unique(np.concatenate([groups // 2, *windows]))
        stream["k"][loads] = np.searchsorted(pairs, starts // MX_PAIR) * MX_PAIR + starts % MX_PAIR
        wide = np.full((*scales.shape[:2], 2 * len(pairs)), _UNUSED_SCALE, np.uint8)
        wide[..., 2 * np.searchsorted(pairs, groups // 2) + groups % 2] = scales[..., : len(groups)]
        return replace(matrix, scales=stored_scales(wide, matrix.k_major))


def _in_small_workspace(stream: np.ndarray) -> tuple[np.ndarray, int]:
    """Moves the workspace tiles that a stream uses next to each other, and gives the bytes that they need."""
    stores = (stream["operand"] == isa.C) & (stream["op"] != isa.MMAD)
    used, places = np.unique(stream["address"][stores], return_inverse=True)
    tile_bytes = SUM_BYTES * int(np.max(stream["rows"][stores] * stream["cols"][stores], initial=0))
    stream["address"][stores] = places * tile_bytes
    return stream, len(used) * tile_bytes


def _has_data(stream: np.ndarray) -> np.ndarray:
    return (stream["operand"] == isa.A) | (stream["operand"] == isa.B)
