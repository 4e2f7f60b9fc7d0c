"""Puts the page together. The answer is plain HTML; page.js draws the rest from one block of JSON."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from autotune.explanation.anatomy import PART_LABELS
from autotune.files.outputs import output_folder
from autotune.report.choice import detailed_points, listed_rows
from autotune.report.folder import Folder, Row, clipped, items_of, read_folder, sentence
from autotune.report.layers import FIGURES, GAINS, NO_DEFAULT, NOTICEABLE, STAYS, Outcome, rounded, thinned
from autotune.report.lookups import packed_lookups
from autotune.report.passes import passes_of
from autotune.report.shapes import describe_shape
from autotune.table import Table
from autotune.tuning.text import microseconds, source_label
from autotune.version import __version__

# These keep any report under 10 MB, of which Plotly takes nearly half.
MAX_DETAILED = 12  # drawing these is most of the time that a page takes to write
MAX_LAYERS = 300
MAX_POINTS = 8000
MAX_RANGES = 1000
MAX_SHAPES = 1000
MAX_LISTED = 100
MAX_LOOKUP_BYTES = 1_600_000  # about 6,000 entries
_SCRIPTS = ("common.js", "plots.js", "layers.js", "config.js", "shape.js", "page.js")


def write_report(folder: Path | str, *, overwrite: bool = False) -> Path:
    """Writes report.html from the files that a sweep or `search --out` left in the folder."""
    page = report_page(folder)  # first, so that a folder with no table is left as it is
    with output_folder(folder, ["report.html"], overwrite=overwrite) as output:
        output.write({"report.html": page})
    return Path(folder, "report.html")


def report_page(folder: Path | str, table: Table | None = None) -> str:
    """Gives the text of the folder's report. A caller that has just written its `table` spares reading that back."""
    found = read_folder(Path(folder), table)
    every = [Outcome(layer) for layer in found.layers]
    most_gaining = set(sorted(every, key=lambda each: -each.best_gain)[:MAX_LAYERS])
    outcomes = [each for each in every if each in most_gaining]
    assets = files(__name__.rpartition(".")[0]) / "assets"
    return _template().render(
        version=__version__,
        table=found.table.data,
        every=every,
        gaining=[each for each in every if each.count(GAINS)],
        outcomes=outcomes,
        passes=passes_of(thinned(found.forward_pass, MAX_LISTED)),
        trains=any(name.endswith((".dgrad", ".wgrad")) for layer in found.layers for name in layer.group.names),
        counts={verdict: sum(each.count(verdict) for each in every) for verdict in (STAYS, NO_DEFAULT)},
        hazards=_hazards(found),
        noticeable=NOTICEABLE,
        most_listed=MAX_LISTED,
        most_ranges=MAX_RANGES // max(len(outcomes), 1),
        data=_data(found, outcomes),
        style=(assets / "page.css").read_text(encoding="utf-8"),
        scripts=[
            path.read_text(encoding="utf-8")
            for path in (files("plotly") / "package_data" / "plotly.min.js", *(assets / name for name in _SCRIPTS))
        ],
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("autotune.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"us": microseconds, "percent": _percent, "source": source_label}
    environment.filters |= {"clipped": clipped, "sentence": sentence}
    return environment.get_template("page.html")


def _percent(share: float) -> str:
    return f"{share:z.1%}"


def _hazards(folder: Folder) -> list[list[str]]:
    """Gives, for each hazard that remains in the table, its message for each entry that has it."""
    found: dict[str, list[str]] = {}
    for entry in (entry for layer in folder.layers for entry in layer.group.entries):
        for text in entry.get("hazards", ()):
            found.setdefault(text.partition(" ")[0], []).append(text)
    return [found[name] for name in sorted(found)]


def _data(folder: Folder, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    points = detailed_points(outcomes, MAX_DETAILED)
    details = [
        {"layer": place} | describe_shape(folder, outcomes[place].layer, point, len(points)) for place, point in points
    ]
    layers = [
        {"name": each.layer.name, "label": each.layer.label, "soc": clipped(each.layer.group.soc)}
        | {"gain_over": clipped(" or ".join(each.gain_over)), "uncalibrated": clipped(", ".join(each.uncalibrated))}
        | each.plotted(MAX_POINTS // len(outcomes))
        for each in outcomes
    ]
    return {
        "layers": layers,
        "lookups": packed_lookups(folder.table, [each.layer for each in outcomes], MAX_LOOKUP_BYTES),
        "details": details,
        "shapes": [_shape_row(place, row) for place, row in listed_rows(outcomes, MAX_SHAPES)],
        "searched": sum(len(each.layer.searched) for each in outcomes),
        "parts": PART_LABELS,
    }


def _shape_row(layer: int, row: Row) -> dict[str, Any]:
    return {
        "layer": layer,
        "m": row["m"],
        "kernel": clipped(row.get("kernel")),
        "tile": clipped("x".join(row.get(name, "") for name in ("base_m", "base_n", "base_k"))),
        "source": source_label(row["source"]),
        **{name: rounded(row[name]) for name in (*FIGURES, "gain")},
        "gain_over": clipped(row.get("gain_over", "")),
        "worth_measuring": row["worth_measuring_us"] is not None,
        "uncalibrated": clipped(", ".join(items_of(row.get("uncalibrated")))),
    }
