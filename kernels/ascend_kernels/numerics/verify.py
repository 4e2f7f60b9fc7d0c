"""Checks a config on a whole product: the executor's output against the reference."""

from dataclasses import replace
from functools import partial
from textwrap import shorten

import numpy as np

from ascend_kernels.config import Config
from ascend_kernels.emit.program import Program
from ascend_kernels.numerics.inputs import make_inputs
from ascend_kernels.numerics.launch import launch, require_memory
from ascend_kernels.numerics.reference import expected_blocks
from ascend_kernels.numerics.tolerances import VENDOR, Tally, Verdict, rule_for
from ascend_kernels.problem import Problem
from ascend_kernels.routing import trying_splits
from hwmodel.execution.buffers import Fault
from hwmodel.support.parsing import one_of

_SHOWN_CHARACTERS = 40  # of a list of groups' rows


def verify(problem: Problem, config: Config, *, data: str = "vendor", seed: int = 0) -> Verdict:
    """`data` is `vendor` or `signed`. The config is run as it is, legal or not.

    Groups whose rows are not fixed run twice: with a draw of their routing, and with uneven and empty groups.
    """
    data = one_of("data", data, ("vendor", "signed"))
    if problem.routing == "none":
        return _verify_split(problem, config, data, seed)
    tried = []
    for split in trying_splits(problem):
        tried.append(shorten(split.group_rows, _SHOWN_CHARACTERS, placeholder=" ..."))
        verdict = _verify_split(split, config, data, seed)
        if not verdict.passed:
            return replace(verdict, message=f"{verdict.message}, with group_rows {tried[-1]}")
    return replace(verdict, message=f"{verdict.message}, with group_rows {tried[-1]}; {tried[0]} passed too")


def _verify_split(problem: Problem, config: Config, data: str, seed: int) -> Verdict:
    rule = rule_for(problem, data)
    require_memory(problem, Program(problem, config).workspace_bytes)
    inputs = make_inputs(problem, data, seed)
    try:
        output = launch(problem, config, inputs)
    except Fault as fault:
        return Verdict(False, rule, f"fault: {fault}")
    tally = Tally(rule, problem.out_dtype)
    signed = data == "signed" or problem.format_b.integer
    for block in expected_blocks(problem, inputs, np.float32 if rule == VENDOR else np.float64):
        origin = block.batch, block.rows.start, block.cols.start
        tally.add(origin, output[block.place], block.values, partial(block.slack, signed=signed))
    return tally.verdict()
