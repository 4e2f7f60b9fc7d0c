"""What `validate` and `calibrate` print."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autotune.cli.output import note

_ILLEGAL_SHOWN = 10


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _share(figures: Mapping[str, Any], part: str, whole: str) -> str:
    if not figures.get(whole):
        return "-"
    return f"{figures[part]} of {figures[whole]} ({figures[part] / figures[whole]:.0%})"


LINES: dict[str, Callable[[Mapping[str, Any]], str]] = {
    "mean error": lambda f: _number(f["mean_error"], ".1%"),
    "median error": lambda f: _number(f["median_error"], ".1%"),
    "worst error": lambda f: _number(f["worst_error"], ".1%"),
    "mean error, each shape once": lambda f: _number(f["mean_error_by_shape"], ".1%"),
    "pairs in order": lambda f: _share(f, "pairs_in_order", "pairs"),
    "mean selection": lambda f: _number(f["selection_mean"], ".3f"),
    "worst selection": lambda f: _number(f["selection_worst"], ".3f"),
    "error of mac": lambda f: _number(f["pipe_error"]["mac"], ".0%"),
    "error of MTE1": lambda f: _number(f["pipe_error"]["mte1"], ".0%"),
    "error of MTE2": lambda f: _number(f["pipe_error"]["mte2"], ".0%"),
    "times inside their 90% range": lambda f: _number(f.get("coverage"), ".0%"),
    "gains inside their 90% range": lambda f: _number(f.get("gain_coverage"), ".0%"),
    "median width of a range": lambda f: _number(f.get("median_width"), ".2f"),
    "sure gains that lose over 2%": lambda f: _share(f, "false_gains", "sure_gains"),
    "pairs 10% apart found sure": lambda f: _share(f, "far_pairs_sure", "far_pairs"),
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
