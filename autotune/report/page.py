"""Puts the page together. The answer is plain HTML; page.js draws the rest from one block of JSON."""

from collections.abc import Sequence
from importlib.resources import files
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from autotune.explanation.anatomy import PART_LABELS
from autotune.files.outputs import output_folder
from autotune.report.folder import Folder, Row, clipped, read_folder
from autotune.report.layers import GAINS, NOTICEABLE, STAYS, Outcome, thinned
from autotune.report.shapes import describe_shape
from autotune.tuning.text import microseconds, source_label
from autotune.version import __version__

# These keep any report under 10 MB, of which Plotly takes nearly half.
MAX_DETAILED = 20
MAX_LAYERS = 500
MAX_POINTS = 16_000
MAX_RANGES = 1500
MAX_SHAPES = 3000
MAX_LISTED = 200
_SCRIPTS = ("common.js", "layers.js", "shape.js", "page.js")


def write_report(folder: Path | str, *, overwrite: bool = False) -> Path:
    """Writes report.html from the files that a sweep or `search --out` left in the folder."""
    page = report_page(folder)  # first, so that a folder with no table is left as it is
    with output_folder(folder, ["report.html"], overwrite=overwrite) as output:
        output.write({"report.html": page})
    return Path(folder, "report.html")


def report_page(folder: Path | str) -> str:
    """The text of the folder's report."""
    found = read_folder(Path(folder))
    every = [Outcome(layer) for layer in found.layers]
    most_gaining = set(sorted(every, key=lambda each: -(each.best_gain or 0))[:MAX_LAYERS])
    outcomes = [each for each in every if each in most_gaining]
    assets = files(__name__.rpartition(".")[0]) / "assets"
    return _template().render(
        version=__version__,
        table=found.table.data,
        every=every,
        gaining=[each for each in every if each.share(GAINS)],
        outcomes=outcomes,
        failures=found.table.data["failures"][:MAX_LISTED],
        forward_pass=_by_variant(thinned(found.forward_pass, MAX_LISTED)),
        stays=sum(each.share(STAYS) for each in every) / len(every)
        if any(len(each.points) > 1 for each in every)
        else 0,
        noticeable=NOTICEABLE,
        most_ranges=MAX_RANGES // max(len(outcomes), 1),
        data=_data(found, outcomes),
        style=(assets / "page.css").read_text(encoding="utf-8"),
        scripts=[
            path.read_text(encoding="utf-8")
            for path in (files("plotly") / "package_data" / "plotly.min.js", *(assets / name for name in _SCRIPTS))
        ],
    )


def _template() -> Any:
    environment = Environment(
        loader=PackageLoader("autotune.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"us": microseconds, "clipped": clipped, "source": source_label, "percent": "{:.1%}".format}
    return environment.get_template("page.html")


def _by_variant(passes: Sequence[Row]) -> dict[tuple[str, ...], list[Row]]:
    variants: dict[tuple[str, ...], list[Row]] = {}
    for row in passes:
        variants.setdefault((row["dtype"], row["chip"], row["source"], row.get("note", "")), []).append(row)
    return variants


def _data(folder: Folder, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    searched = [[(place, row) for row in _by_interest(each.layer.searched)] for place, each in enumerate(outcomes)]
    searched.sort(key=lambda rows: -(rows[0][1]["gain"] or 0) if rows else 0)
    in_turns = list(islice(filter(None, chain(*zip_longest(*searched))), MAX_SHAPES))
    detailed = in_turns[:MAX_DETAILED]
    shapes = [
        _shape_row(place, row)
        | ({"detail": describe_shape(folder, outcomes[place].layer, row, len(detailed))} if rank < MAX_DETAILED else {})
        for rank, (place, row) in enumerate(in_turns)
    ]
    layers = [
        {"name": each.layer.name, "label": each.layer.label, "soc": clipped(each.layer.group.soc)}
        | each.plotted(MAX_POINTS // len(outcomes))
        for each in outcomes
    ]
    return {"layers": layers, "shapes": shapes, "searched": sum(map(len, searched)), "parts": PART_LABELS}


def _by_interest(searched: Sequence[Row]) -> list[Row]:
    """The largest gain, the largest and the smallest m, then powers of two, then the rest by gain."""
    by_gain = sorted(searched, key=lambda row: -(row["gain"] or 0))
    round_sizes = [row for row in by_gain if row["m"].bit_count() == 1]
    return list(
        {row["m"]: row for row in (*by_gain[:1], *searched[-1:], *searched[:1], *round_sizes, *by_gain)}.values()
    )


def _shape_row(layer: int, row: Row) -> dict[str, Any]:
    return {
        "layer": layer,
        "m": row["m"],
        "kernel": clipped(row.get("kernel")),
        "tile": clipped("x".join(row.get(name, "") for name in ("base_m", "base_n", "base_k"))),
        "source": source_label(row["source"]),
        "times": [time and round(time, 3) for time in (row["default_us"], row["time_us"], row["best_us"])],
    }
