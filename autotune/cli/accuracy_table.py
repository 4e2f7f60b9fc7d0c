"""What `validate` and `calibrate` print."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autotune.cli.output import note

_ILLEGAL_SHOWN = 10


def _joined(values: Sequence[float | None], style: str) -> str:
    return " / ".join("-" if value is None else format(value, style) for value in values)


def _share(figures: Mapping[str, Any], part: str, whole: str) -> str:
    if not figures.get(whole):
        return "-"
    return f"{figures[part]} of {figures[whole]} ({figures[part] / figures[whole]:.0%})"


LINES: dict[str, Callable[[Mapping[str, Any]], str]] = {
    "error: mean / median / worst": lambda f: _joined([f["mean_error"], f["median_error"], f["worst_error"]], ".1%"),
    "mean error, each shape once": lambda f: _joined([f["mean_error_by_shape"]], ".1%"),
    "pairs in order": lambda f: _share(f, "pairs_in_order", "pairs"),
    "selection: mean / worst": lambda f: _joined([f["selection_mean"], f["selection_worst"]], ".3f"),
    "error: mac / MTE1 / MTE2": lambda f: _joined(list(f["pipe_error"].values()), ".0%"),
    "90% ranges hold: times / gains": lambda f: _joined([f.get("coverage"), f.get("gain_coverage")], ".0%"),
    "high over low, median": lambda f: _joined([f.get("median_width")], ".2f"),
    "sure gains that lose over 2%": lambda f: _share(f, "false_gains", "sure_gains"),
    "sure of pairs 10% apart": lambda f: _share(f, "far_pairs_sure", "far_pairs"),
    "slower, yet worth measuring": lambda f: _share(f, "slower_worth_measuring", "slower_configs"),
}


def print_accuracy(columns: Mapping[str, Mapping[str, Any]]) -> None:
    """Prints sets of figures side by side, under their titles."""
    lines = {"": list(columns)} | {label: list(map(cell, columns.values())) for label, cell in LINES.items()}
    for label, cells in lines.items():
        print(f"  {label:<33}" + "".join(f"{cell:<24} " for cell in cells).rstrip())


def note_unused_rows(skipped: Mapping[str, int], illegal: Sequence[Mapping[str, Any]]) -> None:
    for reason, count in skipped.items():
        note(f"{count} skipped: {reason}")
    for row in illegal[:_ILLEGAL_SHOWN]:
        note(f"line {row['line']} is illegal and was left out: {row['reason']}")
    if len(illegal) > _ILLEGAL_SHOWN:
        note(f"{len(illegal) - _ILLEGAL_SHOWN} more rows are illegal; --json lists them all")
