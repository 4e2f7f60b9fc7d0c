"""One shape in detail: the default and the table's config side by side, and the leaderboard if it was searched."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import find_kernel
from autotune.explanation.differences import differences
from autotune.explanation.findings import Subject
from autotune.report.board import describe_board, describe_progress, has_config, is_set
from autotune.report.folder import Folder, Layer, Row, clipped, config_of, sentence
from autotune.report.layers import Point, ends_of
from autotune.report.pictures import heat_map, tile_map, timeline_picture
from autotune.table.sources import MODEL
from autotune.tuning.text import describe_changes, describe_config, describe_limit, source_label
from hwmodel.support.errors import InputError

# For all shapes together, and at most for one.
_INSTRUCTIONS = (60_000, 6000)
_TASKS = (12_000, 4096)
_BOARD_ROWS = (900, 500)
_TRIALS = (6000, 2000)
_SAME_MODEL = 1e-3


class _Side(NamedTuple):
    """A config to draw, with the time that the folder has for it."""

    kernel: str
    config: Row
    time_us: float | None
    source: str


def describe_shape(folder: Folder, layer: Layer, point: Point, shapes: int) -> dict[str, Any]:
    """`shapes` of them share the page."""
    instructions, tasks, board_rows, trials = (
        min(most, total // shapes) for total, most in (_INSTRUCTIONS, _TASKS, _BOARD_ROWS, _TRIALS)
    )
    board, entry = folder.leaderboard(layer, point.m), layer.entry_at(point.m) or {}
    detail: dict[str, Any] = {"m": point.m, "notes": []}
    detail["point"] = point._asdict() | {"gain": point.gain, "source": source_label(point.source)}
    detail["point"] |= {
        "gain_over": clipped(entry.get("gain_over") or ""),
        "profiled_us": ends_of(entry, "profiled_us")[0],
    }
    if board:
        detail |= {"board": describe_board(board, entry, point, board_rows)}
        detail |= {"progress": describe_progress(board, trials)}
    elif any(row["m"] == point.m and row.get("leaderboard") for row in layer.searched):
        detail["notes"].append("The folder has no leaderboard for this m.")
    if layer.problem is None:
        detail["notes"].append("Its chip file can no longer be read, so the model draws no pictures.")
        return detail
    problem, sides = layer.problem.with_sizes(m=point.m), _sides(layer, board, entry, point)
    if (proposals := _proposals(problem, layer.group.target, sides)) is None:
        detail["notes"].append("Its configs are not legal on the chip as it is now described, so it has no pictures.")
        return detail
    detail |= _pictures(problem, proposals, instructions // 2, tasks // 2)
    pairs = list(zip(detail["sides"], sides.values(), strict=True))
    for drawn, side in pairs:
        drawn["measured_us"] = None if side.source == MODEL else side.time_us
        extras = {name: value for name, value in side.config.items() if name in entry["config"]}
        drawn["settings"] = sentence(describe_config(extras | drawn["config"]))
        drawn["config"] = {name: drawn["config"][name] for name in ("base_m", "base_n")}
    if any(s.source == MODEL and s.time_us and abs(d["time_us"] / s.time_us - 1) > _SAME_MODEL for d, s in pairs):
        detail["notes"].append("The model or the chip file has changed since the sweep. Pictures are redrawn.")
    return detail


def _sides(layer: Layer, board: Sequence[Row], entry: Row, point: Point) -> dict[str, _Side]:
    """Gives the configs to draw, by role. Where the default stays, it is shown against the best that could have won."""
    tuned = _Side(entry["kernel"], entry["config"], point.time_us, point.source)
    if stored := layer.default_at(point.m):
        default_us = None if entry.get("profiled_us") else point.default_us  # a profile's time is of an unknown config
        default = _Side(stored["kernel"], stored["config"], default_us, point.source)
        stays = default[:2] == tuned[:2]
    elif "defaults" not in layer.group.data and (row := next((r for r in board if is_set(r, "default")), None)):
        default, stays = _side_of(row), has_config(row, entry)
    else:
        return {"tuned": tuned}
    if not stays:
        return {"default": default, "tuned": tuned}
    rivals = (row for row in board if is_set(row, "allowed") and is_set(row, "admitted") and not row.get("reason"))
    rival = next((row for row in rivals if not has_config(row, entry)), None)
    return {"default": tuned} | ({"best rival": _side_of(rival)} if rival else {})


def _side_of(row: Row) -> _Side:
    return _Side(row["kernel"], row, row["time_us"], row["source"])


def _proposals(problem: Problem, target: str, sides: dict[str, _Side]) -> dict[str, Proposal] | None:
    """None unless all are legal: the timer takes no others, and a chip file may have been edited."""
    try:
        found = {role: _proposal(problem, side, target) for role, side in sides.items()}
    except InputError:
        return None
    return None if any(kernel.broken_rules(problem, config) for kernel, config in found.values()) else found


def _proposal(problem: Problem, side: _Side, target: str) -> Proposal:
    kernel = find_kernel(problem, side.kernel, target)
    return Proposal(kernel, config_of(problem, side.config, kernel))


def _pictures(problem: Problem, proposals: dict[str, Proposal], instructions: int, tasks: int) -> dict[str, Any]:
    first, last = (list(proposals.values())[end] for end in (0, -1))
    steps = differences(problem, first, last)
    sides = []
    for role, proposal in proposals.items():
        subject = Subject.of(problem, proposal)
        sides.append(
            vars(subject)
            | {
                "role": role,
                "limit": describe_limit(problem, subject.time_us, subject.bounding_pipe),
                "timeline": timeline_picture(problem, proposal.config, subject.last_core, instructions),
                "tiles": tile_map(problem, proposal.config, tasks),
            }
        )
    return {
        "sides": sides,
        "differences": [[describe_changes(each.changes), each.gain_us, each.gain] for each in steps],
        "heat": heat_map(problem, proposals.get("tuned", first), [each.config for each in proposals.values()]),
    }
