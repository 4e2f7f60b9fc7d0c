"""Rewrites the tables and the plot of docs/model.md."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from autotune.accuracy.error_model import ErrorModel
from autotune.accuracy.held_out import HeldOut
from autotune.accuracy.measurements import Measurements, read_measurements
from autotune.cli.accuracy_table import LINES
from hwmodel.support.files import write_atomically
from tools.accuracy_plot import accuracy_svg
from tools.copy_benchmarks import timed_copies
from tools.set_aside import SET_ASIDE
from tools.shipped_fit import FamilyFit, figures_of

DOCS = Path(__file__).parent.parent / "docs"

Scored = tuple[Measurements, HeldOut]


def write_figures(fits: Mapping[str, FamilyFit], models: Mapping[str, ErrorModel]) -> None:
    aside, points = read_measurements(SET_ASIDE).usable.by_family(), {}
    for family, each in fits.items():
        errors, rows, constants = models[family], aside[family], each.fit.constants
        ways = {
            "Sources left out": (each.rows, each.by_source),
            "Shapes left out": (each.rows, each.by_shape),
            "Set aside": (rows, HeldOut(rows.predicted(constants), rows.exposure(errors, constants), [])),
        }
        _write_accuracy(family, ways, errors, with_slices=False)
        if each.rows.rows["adds_slices"].any():
            _write_accuracy(f"{family} with split-K", ways, errors, with_slices=True)
        plotted = (each.rows.rows["timed"] & ~each.rows.rows["adds_slices"]).to_numpy()
        points[family] = each.rows.measured["time_us"][plotted], each.by_source.times["time_us"][plotted]

    write_atomically(DOCS / "accuracy.svg", accuracy_svg(points))
    _write_table(
        "sources",
        ["Source", "Chips", "Timed rows", "Mean error", "Median error", "In range"],
        (row for family, each in fits.items() for row in _source_rows(family, each, models[family])),
    )
    copies = timed_copies({family: each.fit.constants for family, each in fits.items()})
    _write_table(
        "copies",
        ["Copy", "Chip", "Measured us", "Model us", "Error"],
        (
            [c.name, c.chip, f"{c.measured_us:.0f}", f"{c.time_us:.0f}", f"{c.time_us / c.measured_us - 1:+.0%}"]
            for c in copies.itertuples()
        ),
    )


def _write_accuracy(name: str, ways: Mapping[str, Scored], errors: ErrorModel, *, with_slices: bool) -> None:
    row_counts, shape_counts, columns = [], [], []
    for rows, held in ways.values():
        chosen = (with_slices | ~rows.rows["adds_slices"]).to_numpy()
        timed = rows.rows[chosen & rows.rows["timed"]]
        row_counts.append(str(len(timed)))
        shape_counts.append(str(timed["shape"].nunique()))
        columns.append(figures_of(rows, held, errors, chosen))
    lines = [[label, *map(cell, columns)] for label, cell in LINES.items()]
    _write_table(name, ["", *ways], [["timed rows", *row_counts], ["shapes", *shape_counts], *lines])


def _source_rows(family: str, each: FamilyFit, errors: ErrorModel) -> Iterator[list[str]]:
    rows = each.rows.rows
    for (source, adds_slices), own in rows[rows["timed"]].groupby(["source", "adds_slices"]):
        figures = figures_of(each.rows, each.by_source, errors, np.isin(rows.index, own.index))
        cells = f"{figures['mean_error']:.1%}", f"{figures['median_error']:.1%}", f"{figures['coverage']:.0%}"
        yield [f"{source}, split-K" if adds_slices else str(source), family.upper(), str(len(own)), *cells]


def _write_table(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Replaces the table that follows the comment `<!-- make calibrate: NAME -->`."""
    path, mark = DOCS / "model.md", f"<!-- make calibrate: {name} -->\n"
    table = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    write_atomically(path, re.sub(rf"{mark}(\|.*\n)*", mark + table, path.read_text(encoding="utf-8")))
    print(f"{name}\n{table}")
