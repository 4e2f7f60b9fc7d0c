"""One searched shape in detail: its leaderboard, the sampler's progress, and default and tuned side by side."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate
from typing import Any

from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import find_kernel
from autotune.explanation.differences import differences
from autotune.explanation.findings import Subject
from autotune.report.folder import Folder, Layer, Row, clipped, config_of
from autotune.report.layers import thinned
from autotune.report.pictures import heat_map, tile_map, timeline_picture
from autotune.table.sources import MODEL
from autotune.tuning.text import PIPE_LABELS, describe_changes, describe_config, describe_limit, source_label, warnings
from hwmodel.instructions import PIPE_NAMES
from hwmodel.support.errors import InputError

# For all shapes together, and at most for one.
_INSTRUCTIONS = (120_000, 6000)
_TASKS = (24_000, 4096)
_BOARD_ROWS = (2400, 500)
_TRIALS = (12_000, 2000)
_SAME_MODEL = 1e-3


def describe_shape(folder: Folder, layer: Layer, searched: Row, shapes: int) -> dict[str, Any]:
    """`shapes` of them share the page."""
    instructions, tasks, board_rows, trials = (
        min(most, total // shapes) for total, most in (_INSTRUCTIONS, _TASKS, _BOARD_ROWS, _TRIALS)
    )
    board = folder.leaderboard(searched)
    default = next((row for row in board if _is(row, "default")), None)
    detail: dict[str, Any] = {
        "board": _board(board, board_rows),
        "progress": _progress(board, default, trials),
        "notes": [] if board else ["The folder has no leaderboard for this m."],
    }
    rows = _compared(board, default, searched)
    problem = layer.problem and layer.problem.with_sizes(m=searched["m"])
    if problem is None:
        detail["notes"].append("Its chip file can no longer be read, so the model draws no pictures.")
    elif (proposals := _proposals(problem, layer.group.target, rows)) is None:
        detail["notes"].append("Its configs are not legal on the chip as it is now described, so it has no pictures.")
    else:
        detail |= _pictures(problem, proposals, instructions // 2, tasks // 2)
        for side, row in zip(detail["sides"], rows.values(), strict=True):
            side["measured_us"] = None if row["source"] == MODEL else row["time_us"]
            if board and row["source"] == MODEL and abs(side["time_us"] / row["time_us"] - 1) > _SAME_MODEL:
                detail["notes"] = ["The model or the chip file has changed since the sweep. Pictures are redrawn."]
    return detail


def _compared(board: Sequence[Row], default: Row | None, tuned: Row) -> dict[str, Row]:
    """The rows to draw, by role. Where the default stays, it is shown against the fastest that could have won."""

    def is_default(row: Row) -> bool:
        return default is not None and all(row[name] == default[name] for name in ("kernel", *FIELDS))

    if default is None:
        return {"tuned": tuned}
    if not is_default(tuned):
        return {"default": default, "tuned": tuned}
    rivals = (row for row in board if _is(row, "allowed") and _is(row, "admitted") and not row.get("reason"))
    rival = next((row for row in rivals if not is_default(row)), None)
    return {"default": tuned} | ({"best rival": rival} if rival else {})


def _is(row: Row, flag: str) -> bool:
    return row.get(flag, "").lower() == "true"


def _roles(row: Row) -> list[str]:
    return [flag.removesuffix("_tiling") for flag in ("recommended", "default", "vendor_tiling") if _is(row, flag)]


def _board(board: Sequence[Row], most: int) -> dict[str, Any]:
    """The fastest rows and those with a role. Of the config, only the fields in which they differ."""
    shown = [row for place, row in enumerate(board) if place < most or _roles(row)]
    fields = [name for name in FIELDS if len({row[name] for row in shown}) > 1]
    pipes = [pipe for pipe in PIPE_NAMES if any(row.get(f"time_{pipe}_us") for row in shown)]
    rows = [_board_row(row, pipes, fields) for row in shown]
    return {"size": len(board), "pipes": [PIPE_LABELS[pipe] for pipe in pipes], "fields": fields, "rows": rows}


def _board_row(row: Row, pipes: Sequence[str], fields: Sequence[str]) -> list[Any]:
    figures = ("time_us", "gain", "margin", *(f"time_{pipe}_us" for pipe in pipes))
    remarks = [row.get("reason"), row.get("hazards")]
    if not _is(row, "allowed"):
        remarks.append("outside the settings")
    elif not _is(row, "admitted") and row["layout"] == "nz":
        remarks.append("needs NZ weights")
    return [
        clipped(row["kernel"]),
        ", ".join(_roles(row)),
        source_label(row["source"]),
        *(row[name] and round(row[name], 4) for name in figures),
        *(clipped(row[name]).lower() for name in fields),
        clipped("; ".join(filter(None, remarks))),
    ]


def _progress(board: Sequence[Row], default: Row | None, most: int) -> dict[str, Any]:
    """Each trial's number and time, and the best time so far."""
    trials = sorted((row["trial"], round(row["time_us"], 3)) for row in board if row["time_us"])
    bests = accumulate((time for _, time in trials), min)
    return {
        "trials": thinned([(*trial, best) for trial, best in zip(trials, bests, strict=True)], most),
        "default_us": default and default["time_us"],
        "source": source_label(board[0]["source"]) if board else "",
    }


def _proposals(problem: Problem, target: str, rows: dict[str, Row]) -> dict[str, Proposal] | None:
    """None unless all are legal: the timer takes no others, and a chip file may have been edited."""
    try:
        found = {role: _proposal(problem, row, target) for role, row in rows.items()}
    except InputError:
        return None
    return None if any(kernel.broken_rules(problem, config) for kernel, config in found.values()) else found


def _pictures(problem: Problem, proposals: dict[str, Proposal], instructions: int, tasks: int) -> dict[str, Any]:
    first, last = (list(proposals.values())[end] for end in (0, -1))
    steps = differences(problem, first, last)
    sides = []
    for role, proposal in proposals.items():
        subject = Subject.of(problem, proposal)
        sides.append(
            asdict(subject)
            | {
                "role": role,
                "settings": describe_config(proposal.config),
                "remarks": [describe_limit(problem, subject.time_us, subject.bounding_pipe), *warnings(subject)],
                "timeline": timeline_picture(problem, proposal.config, subject.last_core, instructions),
                "tiles": tile_map(problem, proposal.config, tasks),
            }
        )
    return {
        "sides": sides,
        "differences": [[describe_changes(each.changes), each.gain_us, each.gain] for each in steps],
        "heat": heat_map(problem, proposals.get("tuned", first), [each.config for each in proposals.values()]),
    }


def _proposal(problem: Problem, row: Row, target: str) -> Proposal:
    kernel = find_kernel(problem, row["kernel"], target)
    return Proposal(kernel, config_of(problem, row, kernel))
