"""`make calibrate`: refits the shipped constants from their priors, and rewrites the figures that follow."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from autotune.accuracy import uncertainty
from autotune.accuracy.calibrate import calibrate
from autotune.accuracy.fit import cross_validated, documented_priors
from autotune.accuracy.measurements import SHIPPED, read_measurements
from autotune.accuracy.validate import accuracy
from autotune.cli.accuracy_table import LINES
from hwmodel.chips.chip import CHIP_FOLDER, load_chip
from hwmodel.support.files import write_atomically
from tools.accuracy_plot import accuracy_svg
from tools.copy_benchmarks import timed_copies
from tools.margins import NEVER, margins

DOCS = Path(__file__).parent.parent / "docs"
_CHIPS = ("950pr", "910b3")  # one of each family
_SHUFFLES = 3


def main() -> None:
    figures, constants, points, accuracy_rows, moves = {}, {}, {}, [], {}
    for chip in map(load_chip, _CHIPS):
        family, measurements = chip.family, read_measurements(SHIPPED, chip).usable
        priors, shapes = documented_priors(family), measurements.rows["shape"].to_numpy()
        chip = calibrate(measurements, chip, from_priors=True).chip
        constants[family] = {name: chip.timing[name] for name in priors}
        _write_constants(family, constants[family])

        held_out = [cross_validated(measurements, priors, shapes, seed) for seed in range(_SHUFFLES)]
        timed = measurements.rows["timed"].to_numpy()
        real = measurements.measured["time_us"][timed]
        points[family] = real, held_out[0]["time_us"][timed]
        factors = [real / times["time_us"][timed] for times in held_out]
        own_margins, moves[family] = margins(measurements, chip)
        figures[family] = {
            "error_range": np.quantile(factors, (0.05, 0.95)).round(2).tolist(),
            "margins": own_margins,
            "measured": measurements.traits(),
        }
        methods = {f"held out, shuffle {number}": times for number, times in enumerate(held_out, 1)}
        methods |= {
            "fitted to all rows": measurements.predicted(constants[family]),
            "roofline": measurements.roofline(),
        }
        for method, times in methods.items():
            scores = accuracy(measurements, times)
            accuracy_rows.append([f"{family.upper()}, {method}", *(cell(scores) for cell in LINES.values())])

    write_atomically(uncertainty.FIGURES, json.dumps(figures, indent=2) + "\n")
    write_atomically(DOCS / "accuracy.svg", accuracy_svg(points))
    _write_table("accuracy", ["", *LINES], accuracy_rows)
    _write_trust_table(figures, moves)
    _write_table(
        "copies",
        ["Copy", "Chip", "Measured us", "Model us", "Error"],
        (
            [c.name, c.chip, f"{c.measured_us:.0f}", f"{c.time_us:.0f}", f"{c.time_us / c.measured_us - 1:+.0%}"]
            for c in timed_copies(constants).itertuples()
        ),
    )


def _write_constants(family: str, constants: dict[str, float]) -> None:
    """Edits the values in place, which keeps the file's comments."""
    path = CHIP_FOLDER / f"{family}.yaml"
    text = path.read_text(encoding="utf-8")
    for name, value in constants.items():
        text = re.sub(rf"(?m)^(  {name}: {{value: )[^,]+", rf"\g<1>{value:g}", text)
    write_atomically(path, text)


def _write_trust_table(figures: dict[str, Any], moves: dict[str, dict[str, float]]) -> None:
    def cell(family: str, name: str) -> str:
        margin, moved = figures[family]["margins"][name], moves[family].get(name)
        return ("never" if margin == NEVER else f"{margin:.0%}") + ("" if moved is None else f" ({moved:.0%})")

    families = [family.upper() for family in figures]
    rows = [[f"`{name}`", *(cell(family, name) for family in figures)] for name in uncertainty.DEPARTURES]
    _write_table("margins", ["Departure", *families], rows)
    ranges = ["{:.2f} to {:.2f}".format(*each["error_range"]) for each in figures.values()]
    _write_table("ranges", ["", *families], [["measured over predicted", *ranges]])


def _write_table(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Replaces the table that follows the comment `<!-- make calibrate: NAME -->` in the model's page."""
    path, mark = DOCS / "model.md", f"<!-- make calibrate: {name} -->\n"
    table = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    write_atomically(path, re.sub(rf"{mark}(\|.*\n)*", mark + table, path.read_text(encoding="utf-8")))
    print(table)


if __name__ == "__main__":
    main()
