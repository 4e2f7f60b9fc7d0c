"""A search's result, which prints as one screen of text, 80 columns wide."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from autotune.accuracy.uncertainty import MIN_GAIN
from autotune.table.sources import MODEL
from autotune.tuning.findings import Findings, Pick
from autotune.tuning.leaderboard import SEPARATOR, sound_rows
from autotune.tuning.text import (
    PIPE_LABELS,
    WIDTH,
    as_html,
    describe_changes,
    describe_config,
    describe_fields,
    describe_gain,
    describe_limit,
    describe_problem,
    describe_time,
    microseconds,
    source_label,
    unbroken,
    warnings,
    wrapped,
)
from hwmodel.instructions import PIPE_NAMES

_SHOWN_KERNELS = 8
_SELDOM_BINDING = ("mte1", "fixpipe")
_VISIBLE_GAIN = 0.0005  # a smaller one prints as 0.0%


class SearchResult(Findings):
    def __repr__(self) -> str:
        return "\n".join([_headline(self), "", *_aligned(_kernel_table(self)), "", wrapped(_effort(self))])

    def _repr_html_(self) -> str:
        heads, *rows = _kernel_table(self)
        table = pd.DataFrame(rows, columns=heads).to_html(index=False, border=0)
        return as_html(_headline(self)) + table + as_html(wrapped(_effort(self)))

    def remarks(self) -> list[str]:
        """Gives the printed sentences on why the recommendation was made, and on what to beware of."""
        return [" ".join(each.split()) for each in (_verdict(self), *_remarks(self))]

    def describe_pruning(self) -> str:
        """Says how many configs each rule was the first to reject."""
        counts = (unbroken(f"{rule} ({count:,})") for rule, count in self.space["rejected"].items())
        return wrapped(f"Pruned by rule: {', '.join(counts) or 'none'}.")


def _headline(result: Findings) -> str:
    pick = result.recommended
    is_guess = result.bounding_pipe_source != pick.source
    limit = describe_limit(result.problem, pick.time_us, result.bounding_pipe, pipe_is_guess=is_guess)
    details = (_settings(pick), _verdict(result), limit, *warnings(pick), *_remarks(result))
    heading = (wrapped(describe_problem(result.problem)), "", wrapped(_named_time(pick), "Recommended: "))
    return "\n".join([*heading, *(wrapped(detail, "  ") for detail in details)])


def _named_time(pick: Pick) -> str:
    return (
        f"your program, measured {microseconds(pick.time_us)} us"
        if "kernel" in pick.unreceived
        else describe_time(pick)
    )


def _settings(pick: Pick) -> str:
    """Shows only what reached the program, since the other fields had no part in its time."""
    if not pick.unreceived:
        return describe_config(pick.config)
    received = {name: value for name, value in pick.config.items() if name not in pick.unreceived}
    return describe_fields(received) or "(the program receives no field)"


def _verdict(result: Findings) -> str:
    """Compares the recommendation with the default."""
    if result.default_us is None or result.gain is None:
        return f"{result.no_default}. No gain can be stated."
    default, board = result.default, result.leaderboard
    if default and (board["default"] & board["recommended"]).any():
        why = _why_no_other(_admitting_likes_of_default(sound_rows(board)), default.config["layout"])
        return f"Keep the default, which is {result.gain_over}: {why}."
    named = f"{result.gain_over} ({f'{default.kernel}, ' if default else ''}{microseconds(result.default_us)} us)"
    if result.gain <= 0:
        comparison = f"It takes {-result.gain:.1%} more time than {named}"
    else:
        comparison = f"It takes {describe_gain(result.gain, result.gain_range)} less time than {named}"
    if default and not board["admitted"][board["default"]].all():
        kept = tuple(filter(None, board["hazards"][board["recommended"]].iloc[0].split(SEPARATOR)))
        avoided = [each for each in default.hazards if not each.startswith(kept)]
        return f"{comparison}, which may give wrong numbers through hazard {'; '.join(avoided)}."
    is_unsure = result.gain_range is not None and result.gain_range[0] <= 0
    if not default and (is_unsure or result.gain < board["margin"][board["recommended"]].iloc[0]):
        return f"{comparison}, which is no gain: leave this shape as it is."
    if result.gain_range is None and result.recommended.source != MODEL:
        return f"{comparison}. Nothing ran twice, so this may be noise; measure with more trials or repeats."
    return f"{comparison}."


def _admitting_likes_of_default(sound: pd.DataFrame) -> pd.DataFrame:
    """Where the default is kept for want of anything safer, its hazards are no obstacle to the rows that share them."""
    default = sound[sound["default"]].iloc[0]
    is_alike = (sound["hazards"] == default["hazards"]) & (sound["layout"] == default["layout"])
    return sound if default["admitted"] else sound.assign(admitted=sound["admitted"] | is_alike)


def _obstacle(row: Mapping[str, Any], default_layout: str) -> str:
    """Says why a leaderboard's row is not admitted."""
    if row["layout"] == "nz" != default_layout:
        return "need NZ weights"
    return f"have hazard {row['hazards']}" if row["hazards"] else "cannot be given to the kernel for this shape"


def _why_no_other(sound: pd.DataFrame, default_layout: str) -> str:
    finalists = sound[
        (sound["source"] != MODEL) & sound["gain_low"].notna() & ~sound["vendor_tiling"] & ~sound["default"]
    ]
    if len(finalists := finalists[finalists["admitted"]]) and (sound["gain"] >= _VISIBLE_GAIN).any():
        rival = finalists.iloc[0]
        why = "which may be noise" if rival["gain_low"] <= 0 else f"within its {rival['margin']:.0%} margin"
        gain = describe_gain(rival["gain"], rival[["gain_low", "gain_high"]])
        return (
            f"in repeated runs, the best other tiling gains {gain}, {why if rival['gain'] > 0 else 'which is no gain'}"
        )
    faster = sound[sound["gain"] >= _VISIBLE_GAIN]
    if faster.empty:
        return f"none of the {len(sound) - 1} other configs that were tried is faster"
    if not faster["admitted"].any():
        obstacles = dict.fromkeys(_obstacle(row, default_layout) for row in faster.to_dict("records"))
        return f"the faster configs that were tried {' or '.join(obstacles)}"
    rival = faster[faster["admitted"]].iloc[0]
    if rival["worth_measuring"]:  # a remark of its own gives its figures
        return "no other gain is sure"
    if rival["gain_low"] <= 0 and rival["gain"] >= MIN_GAIN:
        gain = describe_gain(rival["gain"], rival[["gain_low", "gain_high"]])
        return f"the best other tiling gains {gain}, so it may lose"
    return f"the best other tiling gains {rival['gain']:.1%}, within its {rival['margin']:.0%} margin"


def _remarks(result: Findings) -> list[str]:
    pick, board = result.recommended, result.leaderboard
    remarks = []
    if (unsure := result.worth_measuring) and result.default_us and unsure.source == MODEL:
        gain = describe_gain(1 - unsure.time_us / result.default_us, unsure.gain_range)
        changes = {name: (pick.config[name], new) for name, new in unsure.config.items() if new != pick.config[name]}
        remarks.append(f"Worth measuring: {unsure.kernel} with {describe_changes(changes)} may gain {gain}.")
    fastest = sound_rows(board).groupby("layout")["time_us"].min()
    if pick.config["layout"] == "nd" and len(fastest) == 2 and (saved := 1 - fastest["nz"] / fastest["nd"]) >= 0.001:
        total, own = f"{1 - fastest['nz'] / pick.time_us:.1%}", f"{saved:.1%}"
        beyond_nd = "" if own == total else f" ({own} less than any ND tiling)"
        remarks.append(f"NZ weights would take {total} less time{beyond_nd}; see --allow-nz.")
    if board["reorders_sums"][board["recommended"]].any() and not {"kernel", "algorithm"} <= {*pick.unreceived}:
        remarks.append("It changes the order of summation; --deterministic excludes that.")
    if failed := (board["reason"] != "").sum():
        remarks.append(f"{failed} of the trials failed; the first: {board['reason'][board['reason'] != ''].iloc[0]}")
    return remarks + result.notes


def _short(hazard: str) -> str:
    """Gives the code of a hazard that has one, such as H3."""
    return code if (code := hazard.split()[0])[1:].isdigit() else "hazard"


def _kernel_table(result: Findings) -> list[list[str]]:
    """Gives the heads, the best of each kernel, and the default."""
    board = result.leaderboard
    best = sound_rows(board)
    best = best.assign(target="", kernel="your program") if "kernel" in result.recommended.unreceived else best
    best = best.drop_duplicates(["target", "kernel"]).head(_SHOWN_KERNELS)
    rows = pd.concat([best, board[board["default"]].assign(kernel="(the default)")])
    pipes = [pipe for pipe in PIPE_NAMES if pipe != "vector" or rows["time_vector_us"].gt(0).any()]
    title = f"Best of each, {source_label(result.recommended.source)} us"
    table = [[title, "tile MxNxK", "time", *(PIPE_LABELS[pipe] for pipe in pipes)]]
    for row in rows.to_dict("records"):
        marks = ["NZ"] * (row["layout"] == "nz") + [_short(each) for each in row["hazards"].split(SEPARATOR) if each]
        name = row["kernel"] + (f" [{' '.join(marks)}]" if marks else "")
        times = (row["time_us"], *(row[f"time_{pipe}_us"] for pipe in pipes))
        cells = ("-" if pd.isna(time) else microseconds(time) for time in times)
        table.append([name, "{base_m}x{base_n}x{base_k}".format(**row), *cells])
    return table


def _aligned(table: list[list[str]]) -> list[str]:
    """Lays a table out within WIDTH. If it is too wide, the pipes that seldom bind give way."""
    columns = {column[0]: column for column in zip(*table, strict=True)}
    for pipe in _SELDOM_BINDING:
        if sum(max(map(len, column)) + 2 for column in columns.values()) - 2 > WIDTH:
            del columns[PIPE_LABELS[pipe]]
    names, *others = ([cell.ljust(max(map(len, column))) for cell in column] for column in columns.values())
    return [
        "  ".join([name, *(cell.strip().rjust(len(cell)) for cell in cells)])
        for name, *cells in zip(names, *others, strict=True)
    ]


def _effort(result: Findings) -> str:
    return f"{result.trials:,} trials among {result.space['legal']:,} legal configs. The winner passed verification."
