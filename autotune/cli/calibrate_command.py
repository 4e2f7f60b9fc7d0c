from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autotune.cli.accuracy_table import note_unused_rows, print_accuracy
from autotune.cli.options import Json
from autotune.cli.output import print_json
from hwmodel.support.errors import InputError


def command(
    measured: Annotated[Path, Argument(metavar="MEASURED.csv", help="Rows with a tiling and kernel_us.")],
    chip: Annotated[str, Option(help="The chip to start from. Rows of other families are skipped.")],
    out: Annotated[Path, Option(metavar="CHIP.yaml", help="The chip file to write, for --chip.")],
    from_priors: Annotated[
        bool, Option("--from-priors", help="Start from the documented values, as the shipped constants did.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Fit a chip's timing constants to measured times.

    The constants change only if the fit predicts held-out rows clearly better, and ranks them no worse.
    Either way, the chip file gets error ranges that hold your rows.

    Example: autotune calibrate measured.csv --chip 910b3 --out my-910b3.yaml
    """
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{out}: --out must end in .yaml, or --chip will not take it")

    from autotune.accuracy.calibrate import calibrate
    from autotune.accuracy.measurements import read_measurements
    from autotune.files.outputs import require_not_input
    from hwmodel.chips.chip_file import write_chip_file
    from hwmodel.chips.loading import load_chip
    from hwmodel.chips.outdated import FITTED

    base = load_chip(chip)
    require_not_input(out, [measured, base.file])
    file = read_measurements(measured, base)
    note_unused_rows(file.skipped, file.illegal)
    result = calibrate(file.usable, base, from_priors=from_priors)
    constants = {name: result.chip.timing[name] for name in result.start}
    moved = [name for name, value in constants.items() if result.fitted and value != result.start[name]]
    sources = dict.fromkeys(moved, f"{FITTED} {measured.name}")
    write_chip_file(result.chip, out, sources)
    if as_json:
        rest = {"constants": constants, "skipped": file.skipped, "illegal": file.illegal}
        print_json(vars(result) | {"chip": base.name, "out": str(out)} | rest)
        return
    print(f"{base.name}: {result.rows} rows, cross-validated by {result.held_out}")
    print_accuracy({"before": result.before, "after, held out": result.after})
    if not result.fitted:
        print(f"The fit is refused, so the constants stay as they were: {result.refusal}.")
    for name in sources:
        print(f"  {name:<33}{result.start[name]:g} -> {constants[name]:g}")
    if result.fitted and result.undetermined:
        print(f"These rows could not determine, or not tell apart: {', '.join(result.undetermined)}")
    if result.ranges["coverage"] is not None:
        held, width = result.ranges["coverage"], result.ranges["median_width"]
        print(f"The chip's own ranges hold {held:.0%} of these rows, and high over low is typically {width:.2f}.")
    if result.still_uncalibrated:
        print(f"Too few shapes, or too far off, to count as calibrated: {', '.join(result.still_uncalibrated)}")
    if result.held_out == "row":
        print("With so few shapes, this says little about other shapes.")
    print(f"Wrote {out}; use it with --chip {out}")
