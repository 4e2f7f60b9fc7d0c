"""What an exporter is asked for, and what it gives back. The caller writes the files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autotune.table import Group, Table


@dataclass(frozen=True)
class Request:
    table: Table  # the part that the user picked, with no empty group
    targets: tuple[str, ...]  # whose kernels the format can express; empty for all
    out: Path  # a file, or the folder of a format that writes several


@dataclass(frozen=True)
class Export:
    files: Mapping[Path, str]  # the whole text of each
    summary: Sequence[str] = ()  # lines for the user
    hazards: Sequence[str] = ()  # of the configs that were written, each with the entries that have it
    facts: Mapping[str, Any] = field(default_factory=dict)  # more keys for `export --json`


def hazard_lines(entries: Iterable[tuple[Group, Mapping[str, Any]]]) -> list[str]:
    """Gives one line for each different hazard of these entries, which says where it is met."""
    places: dict[str, list[str]] = {}
    for group, entry in entries:
        for hazard in entry.get("hazards", ()):
            places.setdefault(hazard, []).append(f"m {entry['m_min']} to {entry['m_max']}, {group}")
    return [
        f"{hazard} (at {first}{f', and {len(others)} more' if others else ''})"
        for hazard, (first, *others) in places.items()
    ]
