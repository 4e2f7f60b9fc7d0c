"""What a sweep found."""

import json
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd

from autotune.table import Table

_SHOWN_ROWS = 40
_WITH_RANGES = ("time_us", "low_us", "high_us", "gain", "gain_low", "gain_high")


@dataclass(frozen=True, repr=False)
class SweepResult:
    out: Path
    table: Table
    summary: pd.DataFrame
    forward_pass: pd.DataFrame  # empty without a model or calls
    notes: list[str]
    computed: int  # assignments, each one m or a stretch of a range
    reused: int

    @property
    def failures(self) -> list[dict[str, str]]:
        return self.table.data["failures"]

    def to_dict(self) -> dict[str, Any]:
        return {
            "out": str(self.out),
            **{name: self.table.data[name] for name in ("complete", "failures", "loss", "max_kernels")},
            "entries": sum(len(group.entries) for group in self.table.groups),
            **{"computed": self.computed, "reused": self.reused, "notes": self.notes},
            "summary": json.loads(self.summary.to_json(orient="records")),
            "forward_pass": json.loads(self.forward_pass.to_json(orient="records")),
        }

    def __repr__(self) -> str:
        data, entries = self.table.data, sum(len(group.entries) for group in self.table.groups)
        parts = [self._shapes()] if self.table.groups else []
        if len(self.forward_pass):
            parts.append(
                "Matmul time of one forward pass, or of all calls:\n"
                + _text(self.forward_pass.drop(columns=["gain_over", "uncalibrated"]))
            )
        lines = [*self.notes, *(f"FAILED {each['problem']}: {each['error']}" for each in self.failures)]
        if (loss := data["loss"])["samples"]:
            lines.append(
                f"Against fresh searches at {loss['samples']} random m, the table loses {loss['mean']:.2%} on average "
                f"and {loss['worst']:.2%} at worst ({loss['worst_beyond_margin']:.2%} without margins)."
            )
        if cost := data["max_kernels"]:
            where = f" ({cost['worst_at']})" if cost["worst_at"] else ""
            lines.append(
                f"max_kernels {cost['limit']}: {cost['used']} used, which costs {cost['mean_cost']:.1%} on average "
                f"and {cost['worst_cost']:.1%} at worst{where}."
            )
            if over := cost.get("worst_over_default"):
                lines.append(
                    f"It leaves entries slower than the default, by {over:.1%} at {cost['worst_over_default_at']}."
                )
        lines += [*self._doubts(), *self._hazards()]
        state = "" if self.table.complete else ", INCOMPLETE"
        lines.append(
            f"Times with source model are predicted. Wrote {self.out / 'table.json'}: {_entries(entries)}{state}."
        )
        return "\n\n".join([*parts, "\n".join(lines)])

    def _doubts(self) -> list[str]:
        """Says what the gains are over, what no measurement backs, and where a device might find more."""
        entries = [entry for group in self.table.groups for entry in group.entries]
        overs = dict.fromkeys(entry["gain_over"] for entry in entries if entry["gain_over"])
        marks = dict.fromkeys(mark for entry in entries for mark in entry["uncalibrated"])
        lines = [f"Gains are over {' or '.join(overs)}. Nine in ten should fall in the likely range."] * bool(overs)
        if slower := sum(entry["time_us"][0] >= entry.get("profiled_us", inf) for entry in entries):
            lines.append(f"For {_entries(slower)} your kernel is already as fast, by the profile: keep it.")
        without = [entry for entry in entries if not entry["gain_over"]]
        if unreached := sum("profiled_op" in entry for entry in without):
            lines.append(f"No gain for {_entries(unreached)}: the profile shows an operator that reads no bank.")
        if lacking := len(without) - unreached:
            lines.append(f"There is no known default for {_entries(lacking)}, so no gain can be stated.")
        if marks:
            lines.append(f"Uncalibrated: no measurements back {', '.join(marks)}.")
        if count := self.summary["worth_measuring_us"].notna().sum():
            lines.append(f"Worth measuring: {count} of the searches found a large but unsure gain; see summary.csv.")
        return lines

    def _hazards(self) -> list[str]:
        """Names each hazard that remains in the table, with one entry's message."""
        found: dict[str, list[str]] = {}
        for group in self.table.groups:
            for text in (text for entry in group.entries for text in entry.get("hazards", ())):
                found.setdefault(text.split()[0], []).append(text)
        return [f"{_entries(len(texts))} with hazard {texts[0]}." for _, texts in sorted(found.items())]

    def _shapes(self) -> str:
        rows = self.summary[self.summary["error"].isna()]
        keys = ["name", "k", "n", "dtype", "soc"]
        is_profile = rows["profiled_us"].notna().all()
        if (len(rows) <= _SHOWN_ROWS or is_profile) and self.table.data["loss"]["samples"] == 0:
            rows = rows.assign(default_us=rows["default_us"].mask(rows["default_us"] == rows["profiled_us"]))
            shown = ["name", "m", *keys[1:], "kernel", "profiled_us", "default_us", *_WITH_RANGES, "source"]
            return _text(rows[shown].head(_SHOWN_ROWS)) + _more(len(rows))
        shapes = rows.groupby(keys, sort=False).agg(
            searched=("m", "size"),
            mean_gain=("gain", "mean"),
            gain_low=("gain_low", "mean"),
            gain_high=("gain_high", "mean"),
            best_gain=("gain", "max"),
        )
        return _text(shapes.reset_index().head(_SHOWN_ROWS)) + _more(len(shapes))


def _entries(count: int) -> str:
    return "1 entry" if count == 1 else f"{count} entries"


def _more(count: int) -> str:
    return f"\n... and {count - _SHOWN_ROWS} more in summary.csv" if count > _SHOWN_ROWS else ""


def _text(frame: pd.DataFrame) -> str:
    def cell(name: str, value: Any) -> str:
        if pd.isna(value):
            return ""
        text = f"{value:.1%}" if "gain" in name else f"{value:.1f}" if name.endswith("_us") else str(value)
        return "".join(each if each.isprintable() else "?" for each in text[:60])

    columns = {name: [cell(name, value) for value in frame[name]] for name in frame}
    for heading, low, high in (("likely_us", "low_us", "high_us"), ("likely_gain", "gain_low", "gain_high")):
        if low in columns:
            ends = zip(columns[low], columns.pop(high), strict=True)
            columns[low] = [f"{start} to {end}" if start != end else "" for start, end in ends]
            columns = {heading if name == low else name: cells for name, cells in columns.items()}
    return pd.DataFrame({name: cells for name, cells in columns.items() if any(cells)}).to_string(index=False)
