"""The vector cores' part of the main loop: they widen B ahead of the cube, and finish its sums behind it."""

import numpy as np

from ascend_kernels.emit.ub_map import finishing_stage, finishing_stages, finishing_start, widening_stage
from hwmodel.instructions import IN_UB, NO_SLOT, RESULT_SLOTS, STAGED_SLOTS, STAGES, WIDEN
from hwmodel.support.compiled import Record, compiled, fields

_STAGES_IN_UB = np.dtype(fields(np.int64, "flags address pitch block_rows"))
VECTOR_WORK = np.dtype(
    [
        ("widening", _STAGES_IN_UB),
        ("finishing", _STAGES_IN_UB),
        *fields(np.int64, "result_slots staged_turn"),
    ]
)


@compiled
def plan_vector_work(shape: Record, c: Record, work: Record) -> None:
    widening, finishing = work.widening, work.finishing
    widening.flags, widening.address = IN_UB * shape.ub_linked, 0
    widening.block_rows, widening.pitch = widening_stage(shape, c)
    finishing.flags, finishing.address = IN_UB * shape.sums_to_ub, finishing_start(shape, c)
    finishing.block_rows, finishing.pitch = finishing_stage(shape, c)
    work.result_slots = finishing_stages(shape, c) if shape.sums_to_ub else STAGES
    work.staged_turn = 0


@compiled
def result_slot(work: Record, turn: int) -> int:
    return RESULT_SLOTS + turn % work.result_slots


@compiled
def use_stages(instruction: Record, stages: Record) -> None:
    instruction.flags |= stages.flags
    instruction.ub, instruction.ub_pitch, instruction.block_rows = stages.address, stages.pitch, stages.block_rows


@compiled
def widen_before_load(work: Record, stream: np.ndarray, index: int) -> None:
    """Turns the load of B at `index` into two instructions: a WIDEN, and a load of its result."""
    use_stages(stream[index], work.widening)
    stream[index + 1] = stream[index]
    widen, load = stream[index], stream[index + 1]
    widen.op, widen.flags, widen.reads = WIDEN, work.widening.flags, NO_SLOT
    widen.writes = load.reads = STAGED_SLOTS + work.staged_turn
    work.staged_turn = (work.staged_turn + 1) % STAGES
