"""A search's result as one screen of text, 80 columns wide."""

import textwrap
from typing import TYPE_CHECKING

import pandas as pd

from ascend_kernels.config import FIELDS, Config
from ascend_kernels.predict import PIPE_COLUMNS
from ascend_kernels.problem import Problem, make_problem
from autotune.evaluators import MODEL

if TYPE_CHECKING:
    from autotune.result import SearchResult

WIDTH = 80
PIPE_LABELS = {"mac": "mac", "mte1": "MTE1", "mte2": "MTE2", "fixpipe": "FIXPIPE", "vector": "vector"}
_ALWAYS_SHOWN = ("base_m", "base_n", "base_k", "k_l1_a", "buffer_depth", "l0c_buffers", "cores")
_QUIRKS = ("split_flags", "tail_fit", "merge_k_major", "l2_hint")
_SHOWN_KERNELS = 8
_UNBROKEN = "\xa0"  # a space at which lines do not wrap


def microseconds(time_us: float) -> str:
    return f"{time_us:.2f}" if time_us < 100 else f"{time_us:.1f}" if time_us < 1e5 else f"{time_us:.0f}"


def describe_problem(problem: Problem) -> str:
    """The labelled shape, the types, the chip, and the options that are not the usual ones."""
    usual = make_problem(m=1, k=1, n=1, chip=problem.chip, dtype=problem.dtype).to_dict()
    others = (
        "dtype_b",
        "trans_a",
        "trans_b",
        "l2",
        "bias",
        "relu",
        "scale",
        "epilogue",
        "broadcast",
        "rounding",
        "reserve",
    )
    options = [f"{name}={_text(getattr(problem, name))}" for name in others if getattr(problem, name) != usual[name]]
    chip = f"on {problem.chip.name} ({problem.chip.cores} cores)"
    return " ".join([f"{problem} -> {problem.out_dtype}", *options, chip])


def describe_config(config: Config) -> str:
    """The fields that are not neutral, as `--set` takes them."""
    neutral = {name: field.decode(field.neutral) for name, field in FIELDS.items() if field.neutral is not None}
    neutral |= {"k_l1_b": config["k_l1_a"], "scale_k_l1": 0} | {name: config[name] for name in _QUIRKS}
    shown = (name for name in config if name in _ALWAYS_SHOWN or config[name] != neutral.get(name))
    return " ".join(f"{name}={_text(config[name])}" for name in shown)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _wrapped(text: str, first: str = "", rest: str | None = None) -> str:
    indent = " " * len(first) if rest is None else rest
    return textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False).replace(
        _UNBROKEN, " "
    )


def describe_search(result: "SearchResult") -> str:
    pick = result.recommended
    kind = "predicted" if pick.source == MODEL else "measured"
    likely = f" (likely {' to '.join(map(microseconds, pick.range_us))})" if pick.range_us else ""
    limit, limit_us = result.limit
    share = f"{limit_us / pick.time_us:.0%} of the {'HBM' if limit == 'hbm' else limit} limit of {microseconds(limit_us)} us"
    lines = [
        _wrapped(describe_problem(result.problem)),
        "",
        _wrapped(f"{pick.kernel} ({pick.target}), {kind} {microseconds(pick.time_us)} us{likely}", "Recommended: "),
        _wrapped(describe_config(pick.config), "  "),
        _wrapped(_verdict(result), "  "),
        _wrapped(f"It reaches {share}; {PIPE_LABELS[result.bounding_pipe]} is the bounding pipe.", "  "),
        *(_wrapped(remark, "  ") for remark in _remarks(result)),
        "",
        *_kernel_table(result.leaderboard, kind),
        "",
        _wrapped(_space(result)),
    ]
    return "\n".join(lines)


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
    return f"Keep {name}: the best other tiling gains {rivals['gain'].iloc[0]:.1%}, within its {rivals['margin'].iloc[0]:.0%} margin."


def _remarks(result: "SearchResult") -> list[str]:
    pick, board = result.recommended, result.leaderboard
    sound = board[board["allowed"] & (board["reason"] == "")]
    remarks = [f"Hazard {hazard}." for hazard in pick.hazards]
    fastest = sound.groupby("layout")["time_us"].min()
    if pick.config["layout"] == "nd" and len(fastest) == 2 and (saved := 1 - fastest["nz"] / fastest["nd"]) >= 0.001:
        total = 1 - fastest["nz"] / pick.time_us
        remarks.append(
            f"NZ weights would take {total:.1%} less time ({saved:.1%} less than any ND tiling); see --allow-nz."
        )
    if board["reorders_sums"][board["recommended"]].any():
        remarks.append("It changes the order of summation; --deterministic excludes that.")
    if pick.target == "any":
        remarks.append("The chip could run this, but no known kernel does.")
    if pick.uncalibrated:
        remarks.append(f"Uncalibrated: no measurements back {', '.join(pick.uncalibrated)}.")
    if failed := (board["reason"] != "").sum():
        remarks.append(f"{failed} of the trials failed; the first: {board['reason'][board['reason'] != ''].iloc[0]}")
    return remarks + result.notes


def _kernel_table(board: pd.DataFrame, kind: str) -> list[str]:
    sound = board[board["reason"] == ""]
    best = sound[sound["allowed"]].drop_duplicates("kernel").head(_SHOWN_KERNELS)
    heads = ("time", *(PIPE_LABELS[pipe] for pipe in PIPE_COLUMNS))
    lines = [f"{'Best of each, ' + kind + ' us':<27}{'tile':>13}" + "".join(f"{head:>8}" for head in heads)]
    for row in pd.concat([best, sound[sound["default"]].assign(kernel="(the default)")]).to_dict("records"):
        times = (row["time_us"], *(row[f"time_{pipe}_us"] for pipe in PIPE_COLUMNS))
        cells = "".join(f" {'-' if pd.isna(time) else microseconds(time):>7}" for time in times)
        lines.append(f"{row['kernel']:<27}{'{base_m}x{base_n}x{base_k}'.format(**row):>13}{cells}")
    return lines


def _space(result: "SearchResult") -> str:
    space = result.space
    pruned = ", ".join(
        f"{rule.replace(' ', _UNBROKEN)}{_UNBROKEN}{count:,}" for rule, count in space["rejected"].items()
    )
    counts = f"{result.trials:,} trials among {space['legal']:,} legal configs of {space['total']:,}."
    return f"{counts} The winner's tiles passed verification." + (f" Pruned by rule: {pruned}." if pruned else "")
