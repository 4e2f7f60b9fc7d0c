"""Brings the constants of a chip file that release 0.1.0 wrote up to today's timer."""

from collections.abc import Mapping
from dataclasses import dataclass

from hwmodel.chips.chip import Chip

# How a chip file gives the source of a constant that it only repeats, and begins that of a fitted one.
COPIED, FITTED = "base chip", "fitted to"

# Constants that the timer no longer has, with what took their place.
RETIRED = {"odd_pitch_rate": "request_cycles"}

# What 0.1.0 shipped, and so copied into every chip file that it wrote.
_RELEASED = {
    "950": {
        **{"launch_us": 3.13, "core_launch_us": 0, "flag_cycles": 61.4, "step_cycles": 100, "tile_cycles": 300},
        **{"hbm_share": 0.978, "l2_rate": 2870, "l2_share": 0.728, "hit_rate": 118, "miss_rate": 95.9},
        **{"shared_miss_wait": 0.75, "same_address_cycles": 0.29, "load_cycles": 74.2, "load_latency": 316},
        **{"row_cost": 0.0861, "miss_row_cost": 0.1, "l2_row_cost": 0.101, "odd_pitch_store": 2.82},
        **{"store_rate": 91.7, "reduce_us": 4, "reduce_rate": 2048, "vector_rate": 64, "l2_write_cost": 0.5},
    },
    "910b": {
        **{"launch_us": 3.35, "core_launch_us": 0.114, "flag_cycles": 0, "step_cycles": 125, "tile_cycles": 300},
        **{"hbm_share": 0.934, "l2_rate": 2090, "l2_share": 1, "hit_rate": 163, "miss_rate": 41.4},
        **{"shared_miss_wait": 0.685, "same_address_cycles": 0.29, "load_cycles": 45, "load_latency": 60},
        **{"row_cost": 0.652, "miss_row_cost": 0.213, "l2_row_cost": 0.458, "odd_pitch_store": 2.15},
        **{"store_rate": 116, "reduce_us": 10.3, "reduce_rate": 107, "vector_rate": 64, "l2_write_cost": 0.5},
        **{"even_pitch_cost": 1.87},
    },
}


@dataclass(frozen=True)
class Outdated:
    retired: list[str]
    refitted: list[str]  # copies of a shipped value that has changed since
    measured: bool  # whether the file lists rows as covered although their fit was not taken

    def __contains__(self, name: str) -> bool:
        return name in self.retired or name in self.refitted

    def notes(self) -> list[str]:
        notes = [f"{name} no longer applies; the model now has {RETIRED[name]}" for name in self.retired]
        if self.refitted:
            notes.append(
                f"{', '.join(self.refitted)}: these copies of release 0.1.0's values no longer apply, and today's are "
                "used. Your own values are kept, but the model has changed: run `autotune calibrate` again"
            )
        if self.measured:
            notes.append(
                "`measured` no longer applies: release 0.1.0 wrote it even where a calibration failed. "
                "Run `autotune calibrate` again"
            )
        return notes


def find_outdated(
    base: Chip, values: Mapping[str, float], sources: Mapping[str, str], *, claims_rows: bool
) -> Outdated:
    """Finds what to leave out of a file. It `claims_rows` if it says what was measured, but not how well it fits."""
    released = _RELEASED.get(base.family, {})
    copies = [name for name, value in values.items() if sources[name] == COPIED and value == released.get(name)]
    return Outdated(
        retired=[name for name in values if name in RETIRED],
        refitted=[name for name in copies if name in base.timing and values[name] != base.timing[name]],
        measured=claims_rows and bool(copies) and not any(source.startswith(FITTED) for source in sources.values()),
    )
