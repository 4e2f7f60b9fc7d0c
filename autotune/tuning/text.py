"""The phrases that all printed results share, 80 columns wide."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, Protocol

from ascend_kernels.config import FIELDS, Config, fields_with
from ascend_kernels.field import Role
from ascend_kernels.problem import PROBLEM_FIELDS, SIZES, Problem, make_problem
from ascend_kernels.routing import draw_count
from ascend_kernels.timing.roofline import highest_limit
from autotune.table.sources import MODEL

WIDTH = 80
PIPE_LABELS = {"mac": "mac", "mte1": "MTE1", "mte2": "MTE2", "fixpipe": "FIXPIPE", "vector": "vector"}
_ALWAYS_SAID = (*SIZES, "groups", "dtype", "out_dtype", "chip")
_ALWAYS_SHOWN = ("base_m", "base_n", "base_k", "k_l1_a", "buffer_depth", "l0c_buffers", "cores")
_UNBROKEN = "\xa0"  # a space at which lines do not wrap


class TimedConfig(Protocol):
    """What a search's picks and an explanation's subjects have in common."""

    @property
    def kernel(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def time_us(self) -> float: ...
    @property
    def range_us(self) -> list[float] | None: ...
    @property
    def hazards(self) -> list[str]: ...
    @property
    def uncalibrated(self) -> list[str]: ...


def microseconds(time_us: float) -> str:
    return f"{time_us:.2f}" if time_us < 100 else f"{time_us:.1f}" if time_us < 1e5 else f"{time_us:.0f}"


def describe_problem(problem: Problem) -> str:
    """The labelled shape, the types, the chip, and the options that are not the usual ones."""
    usual = make_problem(m=1, k=1, n=1, chip=problem.chip, dtype=problem.dtype_label).to_dict()
    others = (name for name in PROBLEM_FIELDS if name not in _ALWAYS_SAID)
    options = [
        f"{name}={describe_value(getattr(problem, name))}" for name in others if getattr(problem, name) != usual[name]
    ]
    chip = f"on {problem.chip.name} ({problem.chip.cores} cores)"
    return " ".join([f"{problem} -> {problem.out_dtype}", *options, chip])


def shown_fields(config: Config) -> list[str]:
    """Names the fields that are worth printing: the main ones, and those that are not neutral."""
    neutral = {name: field.decode(field.neutral) for name, field in FIELDS.items() if isinstance(field.neutral, int)}
    neutral |= {"k_l1_b": config.get("k_l1_a", 0), "scale_k_l1": 0}
    quirks = set(fields_with(Role.QUIRK))
    shown = (name for name in config if name in _ALWAYS_SHOWN or config[name] != neutral.get(name))
    return [name for name in shown if name not in quirks]


def describe_config(config: Config) -> str:
    """The fields that are not neutral, as `--set` takes them."""
    return describe_fields({name: config[name] for name in shown_fields(config)})


def describe_fields(values: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={describe_value(value)}" for name, value in values.items())


def describe_changes(changes: Mapping[str, Sequence[Any]]) -> str:
    return ", ".join(
        unbroken(f"{name} {describe_value(old)} -> {describe_value(new)}") for name, (old, new) in changes.items()
    )


def describe_time(pick: TimedConfig) -> str:
    likely = f" (likely {' to '.join(map(microseconds, pick.range_us))})" if pick.range_us else ""
    return (
        f"{pick.kernel} ({pick.target}), {source_label(pick.source)} {microseconds(pick.time_us)} us{unbroken(likely)}"
    )


def describe_gain(gain: float, gain_range: Iterable[float] | None) -> str:
    likely = "" if gain_range is None else " (likely {:.1%} to {:.1%})".format(*gain_range)
    return f"{gain:.1%}{unbroken(likely)}"


def source_label(source: str) -> str:
    return "predicted" if source == MODEL else "measured"


def describe_limit(problem: Problem, time_us: float, bounding_pipe: str, *, pipe_is_guess: bool = False) -> str:
    kind, limit_us = highest_limit(problem)
    limit = f"the {'HBM' if kind == 'hbm' else kind} limit of {microseconds(limit_us)} us"
    verb = "is predicted to be" if pipe_is_guess else "is"
    said = f"It reaches {limit_us / time_us:.0%} of {limit}; {PIPE_LABELS[bounding_pipe]} {verb} the bounding pipe."
    if (draws := draw_count(problem)) > 1:
        said += f" Predictions are means over {draws} draws of the routing."
    return said


def warnings(pick: TimedConfig) -> list[str]:
    found = [f"Hazard {hazard}." for hazard in pick.hazards]
    if pick.target == "any":
        found.append("The chip could run this, but no known kernel does.")
    if pick.uncalibrated:
        found.append(f"Uncalibrated: no measurements back {', '.join(pick.uncalibrated)}.")
    return found


def describe_value(value: object) -> str:
    """Writes a field's value as `--set` takes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def unbroken(words: str) -> str:
    """Words that stay on one line. A leading space may still break."""
    return words[:1] + words[1:].replace(" ", _UNBROKEN)


def wrapped(text: str, first: str = "") -> str:
    lines = textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False)
    return lines.replace(_UNBROKEN, " ")


def as_html(text: str) -> str:
    return f'<pre style="line-height: 1.3">{escape(text)}</pre>'
