"""The table's literal entries: within one, nothing changes in the tiling data but m itself."""

from collections.abc import Iterable, Iterator, Sequence
from math import isfinite
from typing import Any, NamedTuple

from ascend_kernels.emit.program import Program
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from autotune.space.settings import Settings
from autotune.table.sources import MODEL
from autotune.tuning.findings import Findings, Pick
from hwmodel.support.compiled import ceil_div

EntryData = dict[str, Any]
FIGURES = ("time_us", "default_us", "low_us", "high_us", "gain_low", "gain_high")  # an entry has them at both ends
_VARYING = ("m_min", "m_max", "tiling_data", *FIGURES)


class Pin(NamedTuple):
    """The choice for one m alone."""

    proposal: Proposal
    source: str
    time_us: float
    default_us: float | None
    checked: bool = False  # whether a device's output was compared with a reference
    gain_range: Sequence[float] | None = None
    default: Proposal | None = None  # whose time default_us is, if that is known

    @classmethod
    def of(cls, findings: Findings, settings: Settings) -> "Pin":
        def proposal(of: Pick) -> Proposal:
            return Proposal(settings.kernel(of.target, of.kernel), of.config)

        pick, default = findings.recommended, proposal(findings.default) if findings.default else None
        figures = (pick.time_us, findings.default_us, pick.checked, pick.gain_range)
        return cls(proposal(pick), pick.source, *figures, default)


def rounded(time_us: float | None) -> float | None:
    return round(float(time_us), 4) if time_us is not None and isfinite(time_us) else None


def entries_of(problem: Problem, proposal: Proposal, source: str, low: int, high: int) -> Iterator[EntryData]:
    """The entries, still without their times, that give one config to every m from low to high."""
    kernel, config = proposal
    entry: EntryData = {}
    workspace = tile_rows = 0
    for m in range(low, high + 1):
        at_m = problem.with_sizes(m=m)
        tiling_data = kernel.tiling_data(at_m, config)
        if ceil_div(m, config["base_m"]) != tile_rows:
            tile_rows, workspace = ceil_div(m, config["base_m"]), Program(at_m, config).workspace_bytes
        if entry and entry["workspace_bytes"] == workspace and tiling_data_at(entry, m) == tiling_data:
            entry["m_max"] = m
            continue
        if entry:
            yield entry
        following = kernel.tiling_data(problem.with_sizes(m=m + 1), config)
        entry = {
            **{"m_min": m, "m_max": m, "target": kernel.target, "kernel": kernel.name},
            **{"source": source, "config": config},
            "tiling_data": tiling_data,
            "m_fields": [name for name, value in tiling_data.items() if (value, following.get(name)) == (m, m + 1)],
            "workspace_bytes": workspace,
        }
    yield entry


def tiling_data_at(entry: EntryData, m: int) -> dict[str, Any]:
    return entry["tiling_data"] | dict.fromkeys(entry["m_fields"], m)


def joined_entries(entries: Iterable[EntryData]) -> list[EntryData]:
    """In order of m, with each predicted entry that just goes on from the one before made part of it."""
    joined: list[EntryData] = []
    for entry in sorted(entries, key=lambda each: each["m_min"]):
        last = joined[-1] if joined else None
        if (
            last
            and last["m_max"] + 1 == entry["m_min"]
            and last["source"] == MODEL
            and "profiled_us" not in last | entry
            and all(last[name] == value for name, value in entry.items() if name not in _VARYING)
            and tiling_data_at(last, entry["m_min"]) == entry["tiling_data"]
        ):
            ends = {name: [last[name][0], entry[name][1]] for name in FIGURES}
            joined[-1] = last | {"m_max": entry["m_max"]} | ends
        else:
            joined.append(entry)
    return joined
