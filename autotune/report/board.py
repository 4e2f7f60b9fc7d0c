"""One search's leaderboard as the page shows it, with the table's config marked as the one to use."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from ascend_kernels.config import FIELDS
from autotune.report.folder import Row, clipped, items_of
from autotune.report.layers import Point, rounded, thinned
from autotune.tuning.text import PIPE_LABELS, describe_value, source_label
from hwmodel.instructions import PIPE_NAMES

_USE = "use this"
_FIGURES = ("time_us", "low_us", "high_us", "gain", "gain_low", "gain_high", "margin")


def is_set(row: Row, flag: str) -> bool:
    return row.get(flag, "").lower() == "true"


def has_config(row: Row, entry: Row) -> bool:
    """Says whether a leaderboard's row has the kernel and config of an entry."""
    cells = {"kernel": entry["kernel"], **entry["config"]}
    same_target = not row.get("target") or row["target"] == entry.get("target", row["target"])
    return same_target and all(_is_value(row.get(name, ""), value) for name, value in cells.items())


def _is_value(cell: str, value: Any) -> bool:
    """A column that mixes whole numbers and fractions holds 2 as 2.0."""
    return cell.lower() == str(value).lower() if isinstance(value, bool) else cell in (str(value), f"{value}.0")


def describe_board(board: Sequence[Row], entry: Row, point: Point, most: int) -> dict[str, Any]:
    """Gives the table's config, the rows with a role and the fastest rows, with the fields in which they differ."""
    used = next((row for row in board if has_config(row, entry)), None) or _row_of(entry, point)
    others = [row for place, row in enumerate(board) if row is not used and (place < most or _roles(row))]
    shown = [used, *sorted(others, key=lambda row: not is_set(row, "default"))]
    extras = [name for name in entry["config"] if name not in FIELDS]
    varying = [name for name in FIELDS if len({row.get(name, "").lower() for row in shown}) > 1]
    pipes = [pipe for pipe in PIPE_NAMES if any(row.get(f"time_{pipe}_us") for row in shown)]
    rows = [
        {
            "roles": [_USE] * (row is used) + _roles(row),
            "kernel": clipped(row["kernel"]),
            "source": source_label(row["source"]),
            **{name: rounded(row.get(name)) for name in _FIGURES},
            "pipes": [rounded(row.get(f"time_{pipe}_us")) for pipe in pipes],
            "values": [_shown(row.get(name, "")) for name in (*extras, *varying)],
            "remarks": clipped("; ".join(_remarks(row, row is used))),
        }
        for row in shown
    ]
    fields = list(map(clipped, (*extras, *varying)))
    return {"size": len(board), "pipes": [PIPE_LABELS[pipe] for pipe in pipes], "fields": fields, "rows": rows}


def _row_of(entry: Row, point: Point) -> Row:
    """Makes a row for a config that the table took from another m, and that this search did not try."""
    cells = {name: describe_value(value) for name, value in entry["config"].items()}
    marks = {"uncalibrated": ", ".join(entry.get("uncalibrated", ())), "reason": "not among this search's trials"}
    marks["hazards"] = "; ".join(entry.get("hazards", ()))
    return cells | point._asdict() | marks | {"kernel": entry["kernel"], "gain": point.gain}


def _shown(cell: str) -> str:
    return cell.lower() if cell in ("True", "False") else clipped(cell)


def _roles(row: Row) -> list[str]:
    return ["default"] if is_set(row, "default") else ["vendor"] * is_set(row, "vendor_tiling")


def _remarks(row: Row, is_used: bool) -> list[str]:
    remarks = [row.get("reason"), row.get("hazards"), is_set(row, "worth_measuring") and "worth measuring"]
    if not is_used:
        if is_set(row, "recommended"):
            remarks.append("a search of this m alone would pick it")
        if not is_set(row, "allowed"):
            remarks.append("outside the settings")
        elif not is_set(row, "admitted") and row["layout"] == "nz":
            remarks.append("needs NZ weights")
    if marks := items_of(row.get("uncalibrated")):
        remarks.append(f"uncalibrated: {', '.join(marks)}")
    return [each for each in remarks if isinstance(each, str) and each]


def describe_progress(board: Sequence[Row], most: int) -> dict[str, Any]:
    """Gives each trial's number and time, and the best time so far."""
    trials = sorted((row["trial"] or 0, round(row["time_us"], 3)) for row in board if row["time_us"])
    bests = accumulate((time for _, time in trials), min)
    return {
        "trials": thinned([(*trial, best) for trial, best in zip(trials, bests, strict=True)], most),
        "default_us": next((row["time_us"] for row in board if is_set(row, "default")), None),
        "source": source_label(board[0]["source"]),
    }
