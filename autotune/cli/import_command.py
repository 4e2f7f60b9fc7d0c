from pathlib import Path
from typing import Annotated

from typer import Option

from autotune.cli.options import Json, parse_settings
from autotune.cli.output import note, print_json
from autotune.cli.profile_options import NameFilter, OpenTranspose, ProfiledChip, Profiles, ShapeFilter, UnrecordedType
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import parse_shape


def command(
    profiles: Profiles,
    out: Annotated[Path, Option(metavar="MEASURED.csv", help="The measurement CSV to write.")],
    chip: ProfiledChip = None,
    name: NameFilter = None,
    shape: ShapeFilter = None,
    dtype: UnrecordedType = None,
    out_dtype: UnrecordedType = None,
    trans_a: OpenTranspose = None,
    trans_b: OpenTranspose = None,
    l2: Annotated[str | None, Option(help="cold or warm, if you know.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=V", help="The tiling that ran --shape. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn op_summary, kernel_details, `msprof op` and mstuner_catlass files into a measurement CSV.

    Example: autotune import PROF_000001 --chip 910b3 --out measured.csv
    """
    from autotune.files.csv import write_csv
    from autotune.files.outputs import require_not_input
    from autotune.profiles import import_profiles

    tiling = parse_settings(settings)
    if several := [setting for setting, values in tiling.items() if len(values) > 1]:
        raise InputError(f"--set {several[0]} takes the one value that ran")
    stated = {"chip": chip, "dtype": dtype, "out_dtype": out_dtype, "trans_a": trans_a, "trans_b": trans_b, "l2": l2}
    sizes = parse_shape(shape) if shape else {}
    imported = import_profiles(profiles, stated | sizes, {each: values[0] for each, values in tiling.items()}, name)
    frame = imported.measurements
    require_not_input(out, [chip, *imported.inputs])
    if frame.empty:
        raise InputError("\n".join(str(report.refused) for report in imported.files))
    write_csv(frame, out)
    assumed = frame["assumed"].str.split(";").explode().value_counts().drop("", errors="ignore").to_dict()
    for report in imported.files:
        if report.refused:
            note(f"refused {report.refused}")
            continue
        details = [*(f"{count} skipped: {reason}" for reason, count in report.skipped.items()), *report.notes]
        note("\n  ".join([f"{report.file}: {report.used} launches read", *details]))
    if as_json:
        files = [vars(report) for report in imported.files]
        print_json(
            {"out": str(out), "rows": len(frame), "assumed": assumed, "files": files, "device_us": imported.device_us}
        )
        return
    print(f"Wrote {len(frame)} rows to {out}")
    if assumed:
        print("Assumed, not recorded: " + ", ".join(f"{cell} in {rows}" for cell, rows in assumed.items()))
