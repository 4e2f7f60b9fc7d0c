"""A search's result as one screen of text, 80 columns wide, and the phrases that other outputs share with it."""

import textwrap
from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from ascend_kernels.config import FIELDS, Config, fields_with
from ascend_kernels.field import Role
from ascend_kernels.problem import PROBLEM_FIELDS, SIZES, Problem, make_problem
from ascend_kernels.timing.predict import PIPE_COLUMNS
from ascend_kernels.timing.roofline import highest_limit
from autotune.table.sources import MODEL

if TYPE_CHECKING:
    from autotune.explanation.result import Subject
    from autotune.tuning.result import Pick, SearchResult

WIDTH = 80
PIPE_LABELS = {"mac": "mac", "mte1": "MTE1", "mte2": "MTE2", "fixpipe": "FIXPIPE", "vector": "vector"}
_ALWAYS_SAID = (*SIZES, "groups", "dtype", "out_dtype", "chip")
_ALWAYS_SHOWN = ("base_m", "base_n", "base_k", "k_l1_a", "buffer_depth", "l0c_buffers", "cores")
_SHOWN_KERNELS = _SHOWN_RULES = 8
_UNBROKEN = "\xa0"  # a space at which lines do not wrap


def microseconds(time_us: float) -> str:
    return f"{time_us:.2f}" if time_us < 100 else f"{time_us:.1f}" if time_us < 1e5 else f"{time_us:.0f}"


def describe_problem(problem: Problem) -> str:
    """The labelled shape, the types, the chip, and the options that are not the usual ones."""
    usual = make_problem(m=1, k=1, n=1, chip=problem.chip, dtype=problem.dtype).to_dict()
    others = (name for name in PROBLEM_FIELDS if name not in _ALWAYS_SAID)
    options = [f"{name}={_text(getattr(problem, name))}" for name in others if getattr(problem, name) != usual[name]]
    chip = f"on {problem.chip.name} ({problem.chip.cores} cores)"
    return " ".join([f"{problem} -> {problem.out_dtype}", *options, chip])


def describe_config(config: Config) -> str:
    """The fields that are not neutral, as `--set` takes them."""
    neutral = {name: field.decode(field.neutral) for name, field in FIELDS.items() if isinstance(field.neutral, int)}
    neutral |= {"k_l1_b": config["k_l1_a"], "scale_k_l1": 0} | {name: config[name] for name in fields_with(Role.QUIRK)}
    shown = (name for name in config if name in _ALWAYS_SHOWN or config[name] != neutral.get(name))
    return " ".join(f"{name}={_text(config[name])}" for name in shown)


def describe_changes(changes: Mapping[str, Sequence[Any]]) -> str:
    return ", ".join(_whole(f"{name} {_text(old)} -> {_text(new)}") for name, (old, new) in changes.items())


def describe_time(pick: "Pick | Subject") -> str:
    likely = f" (likely {' to '.join(map(microseconds, pick.range_us))})" if pick.range_us else ""
    return f"{pick.kernel} ({pick.target}), {source_label(pick.source)} {microseconds(pick.time_us)} us{_whole(likely)}"


def source_label(source: str) -> str:
    return "predicted" if source == MODEL else "measured"


def describe_limit(problem: Problem, time_us: float, bounding_pipe: str) -> str:
    kind, limit_us = highest_limit(problem)
    limit = f"the {'HBM' if kind == 'hbm' else kind} limit of {microseconds(limit_us)} us"
    return f"It reaches {limit_us / time_us:.0%} of {limit}; {PIPE_LABELS[bounding_pipe]} is the bounding pipe."


def warnings(pick: "Pick | Subject") -> list[str]:
    found = [f"Hazard {hazard}." for hazard in pick.hazards]
    if pick.target == "any":
        found.append("The chip could run this, but no known kernel does.")
    if pick.uncalibrated:
        found.append(f"Uncalibrated: no measurements back {', '.join(pick.uncalibrated)}.")
    return found


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _whole(words: str) -> str:
    """Words that stay on one line. A leading space may still break."""
    return words[:1] + words[1:].replace(" ", _UNBROKEN)


def wrapped(text: str, first: str = "") -> str:
    lines = textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False)
    return lines.replace(_UNBROKEN, " ")


def as_html(text: str) -> str:
    return f'<pre style="line-height: 1.3">{escape(text)}</pre>'


def describe_search(result: "SearchResult") -> str:
    heads, *rows = _kernel_table(result)
    table = (
        f"{name:<26}{tile:>14}" + "".join(f" {cell:>7}" for cell in times) for name, tile, *times in (heads, *rows)
    )
    return "\n".join([_headline(result), "", *table, "", wrapped(_space(result))])


def search_as_html(result: "SearchResult") -> str:
    heads, *rows = _kernel_table(result)
    table = pd.DataFrame(rows, columns=heads).to_html(index=False, border=0)
    return as_html(_headline(result)) + table + as_html(wrapped(_space(result)))


def _headline(result: "SearchResult") -> str:
    pick = result.recommended
    limit = describe_limit(result.problem, pick.time_us, result.bounding_pipe)
    details = (describe_config(pick.config), _verdict(result), limit, *warnings(pick), *_remarks(result))
    heading = (wrapped(describe_problem(result.problem)), "", wrapped(describe_time(pick), "Recommended: "))
    return "\n".join([*heading, *(wrapped(detail, "  ") for detail in details)])


def _verdict(result: "SearchResult") -> str:
    if result.default is None or result.gain is None:
        return "No vendor tiling fits these settings, so there is no default to compare with."
    board = result.leaderboard
    name = "the vendor's default" if board["vendor_tiling"][board["default"]].all() else "your baseline"
    if result.gain > 0:
        default = f"{result.default.kernel}, {microseconds(result.default.time_us)} us"
        return f"It takes {result.gain:.1%} less time than {name} ({default})."
    rivals = board[board["admitted"] & board["allowed"] & (board["gain"] >= 0.0005) & (board["reason"] == "")]
    if rivals.empty:
        return f"Keep {name}: no tiling gains on it."
    gain, margin = rivals["gain"].iloc[0], rivals["margin"].iloc[0]
    doubt = f"within its {margin:.0%} margin" if margin < 1 else "through a setting that no measurement backs"
    return f"Keep {name}: the best other tiling gains {gain:.1%}, {doubt}."


def _remarks(result: "SearchResult") -> list[str]:
    pick, board = result.recommended, result.leaderboard
    sound = board[board["allowed"] & (board["reason"] == "")]
    remarks = []
    fastest = sound.groupby("layout")["time_us"].min()
    if pick.config["layout"] == "nd" and len(fastest) == 2 and (saved := 1 - fastest["nz"] / fastest["nd"]) >= 0.001:
        total, own = f"{1 - fastest['nz'] / pick.time_us:.1%}", f"{saved:.1%}"
        beyond_nd = "" if own == total else f" ({own} less than any ND tiling)"
        remarks.append(f"NZ weights would take {total} less time{beyond_nd}; see --allow-nz.")
    if board["reorders_sums"][board["recommended"]].any():
        remarks.append("It changes the order of summation; --deterministic excludes that.")
    if failed := (board["reason"] != "").sum():
        remarks.append(f"{failed} of the trials failed; the first: {board['reason'][board['reason'] != ''].iloc[0]}")
    return remarks + result.notes


def _kernel_table(result: "SearchResult") -> list[list[str]]:
    """The heads, the best of each kernel, and the default."""
    sound = result.leaderboard[result.leaderboard["reason"] == ""]
    best = sound[sound["allowed"]].drop_duplicates("kernel").head(_SHOWN_KERNELS)
    title = f"Best of each, {source_label(result.recommended.source)} us"
    table = [[title, "tile MxNxK", "time", *(PIPE_LABELS[pipe] for pipe in PIPE_COLUMNS)]]
    for row in pd.concat([best, sound[sound["default"]].assign(kernel="(the default)")]).to_dict("records"):
        times = (row["time_us"], *(row[f"time_{pipe}_us"] for pipe in PIPE_COLUMNS))
        cells = ("-" if pd.isna(time) else microseconds(time) for time in times)
        table.append([row["kernel"], "{base_m}x{base_n}x{base_k}".format(**row), *cells])
    return table


def _space(result: "SearchResult") -> str:
    space = result.space
    rules = list(space["rejected"].items())
    if len(rest := rules[_SHOWN_RULES - 1 :]) > 1:
        rules[_SHOWN_RULES - 1 :] = [(f"{len(rest)} others", sum(count for _, count in rest))]
    pruned = ", ".join(_whole(f"{rule} ({count:,})") for rule, count in rules)
    counts = f"{result.trials:,} trials among {space['legal']:,} legal configs of {space['total']:,}"
    return f"{counts}. The winner's tiles passed verification." + (f" Pruned by rule: {pruned}." if pruned else "")
