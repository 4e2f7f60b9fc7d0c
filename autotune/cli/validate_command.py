import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autotune.cli.accuracy_table import note_unused_rows, print_accuracy
from autotune.cli.options import Json
from autotune.cli.output import print_json


def command(
    measured: Annotated[
        Path | None, Argument(metavar="[MEASURED.csv]", help="Default: the published timings that we ship.")
    ] = None,
    chip: Annotated[
        str | None, Option(help="Score this chip's constants, on the rows of its family and those that name no chip.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare the model, and the plain roofline, with measured times.

    Also says how many of them the 90% ranges hold, and how many gains that would be called sure are none.

    Exit status 1 if a measured row breaks a rule.

    Example: autotune validate measured.csv
    """
    from autotune.accuracy.measurements import SHIPPED, read_measurements
    from autotune.accuracy.validate import validate
    from hwmodel.chips.loading import load_chip

    file = read_measurements(measured or SHIPPED, load_chip(chip) if chip else None)
    report = validate(file)
    note_unused_rows(file.skipped, file.illegal)
    if as_json:
        print_json(report)
    else:
        for family, figures in report["families"].items():
            print(f"{family.upper()} family: {figures['rows']} rows, {figures['timed_rows']} of them timed")
            print_accuracy({name: figures[name] for name in ("model", "roofline")})
            for place, row in enumerate(figures["model"]["worst_rows"]):
                times = f"predicted {row['time_us']:.1f} us, measured {row['kernel_us']:.1f} us"
                print(f"  {'' if place else 'worst rows':<33}{row['id']}: {row['error']:+.0%} ({times})")
        if not measured:
            print("The shipped chips were fitted to these rows. docs/model.md has the cross-validated figures.")
    if file.illegal:
        sys.exit(1)
