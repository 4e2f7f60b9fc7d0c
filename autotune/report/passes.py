"""The matmul time of a whole pass through the model, which the page leads with."""

from collections.abc import Sequence
from dataclasses import dataclass

from autotune.report.folder import Row, items_of
from autotune.report.layers import NOTICEABLE
from autotune.table.sources import MEASURED

_SHORTEST_BAR = 0.05  # so that a tiny gain looks tiny


@dataclass(frozen=True)
class Passes:
    """The rows of forward_pass.csv for one dtype and chip: one for each count of tokens, or one for all calls."""

    dtype: str
    chip: str
    rows: list[Row]

    @property
    def by_gain(self) -> list[Row]:
        """The rows that have a gain, the least first."""
        return sorted((row for row in self.rows if row["gain"] is not None), key=lambda row: row["gain"])

    @property
    def is_measured(self) -> bool:
        return all(row["source"] == MEASURED for row in self.rows)

    def distinct(self, column: str) -> list[str]:
        """Gives the different items in a column of text."""
        return list(dict.fromkeys(item for row in self.rows for item in items_of(row.get(column))))

    @property
    def may_lose(self) -> bool:
        """Whether a gain that is worth noticing has a range that reaches below zero."""
        return any(row["gain"] >= NOTICEABLE and (row["gain_low"] or 0) < 0 for row in self.by_gain)

    def place_on_bar(self, gain: float) -> float:
        """Gives a gain's place, from 0 to 1, on a scale that holds all the ranges."""
        gains = [0, _SHORTEST_BAR, *(row[name] or 0 for row in self.rows for name in ("gain", "gain_low", "gain_high"))]
        return (gain - min(gains)) / (max(gains) - min(gains))


def passes_of(rows: Sequence[Row]) -> list[Passes]:
    """Puts a model's passes before the sums of all calls."""
    found: dict[tuple[bool, str, str], list[Row]] = {}
    for row in sorted(rows, key=lambda row: not row["tokens"]):
        found.setdefault((not row["tokens"], row["dtype"], row["chip"]), []).append(row)
    return [Passes(dtype, chip, own) for (_, dtype, chip), own in found.items()]
