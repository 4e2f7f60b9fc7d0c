from typing import Annotated, Any

from typer import Option

from autotune.cli.options import Json, takes_problem, takes_search
from autotune.cli.output import print_json
from hwmodel.support.errors import InputError


@takes_problem
@takes_search("target", "space", "rules", "deterministic", "allow_nz")
def command(
    problem_options: dict[str, Any],
    search_options: dict[str, Any],
    top: Annotated[int, Option(help="How many configs to list.")] = 8,
    vary: Annotated[
        str, Option(metavar="FIELD,...", help="The fields that your kernel has. No two configs agree in all of them.")
    ] = "base_m,base_n,base_k",
    as_python: Annotated[bool, Option("--python", help="Print a Python list of just those fields.")] = False,
    as_json: Json = False,
) -> None:
    """List the model's fastest configs that differ in the fields that your kernel has.

    Example: autotune shortlist --shape 512 4096 4096 --dtype bf16 --top 8 --vary base_m,base_n
    """
    if as_python and as_json:
        raise InputError("give --python or --json, not both")
    from autotune.shortlisting import shortlist, varied_names
    from autotune.tuning.text import describe_value, microseconds, wrapped

    names, listed = varied_names(vary), shortlist(top=top, vary=vary, **problem_options, **search_options)
    rows = [{name: ({"kernel": each["kernel"]} | each["config"])[name] for name in names} for each in listed]
    if as_json:
        print_json(listed)
    elif as_python:
        lines = (
            f"    {row!r},  # predicted {microseconds(each['time_us'])} us"
            for row, each in zip(rows, listed, strict=True)
        )
        print("\n".join(["[", *lines, "]"]))
    else:
        cells = [
            row | {"kernel": each["kernel"], "predicted us": microseconds(each["time_us"])}
            for row, each in zip(rows, listed, strict=True)
        ]
        table = [list(cells[0]), *([describe_value(value) for value in row.values()] for row in cells)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        print("\n".join("  ".join(map(str.rjust, line, widths)) for line in table))
        few = f"Only {len(listed)} such configs were found. " * (len(listed) < top)
        print(f"\n{wrapped(few + _OTHER_FIELDS)}")


_OTHER_FIELDS = (
    "Each time is with the best values of the other fields, which --json shows. Fix with --set those that your "
    "kernel cannot change."
)
