import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from autotune.cli.options import Json, takes_problem
from autotune.cli.output import fail, print_json
from hwmodel.support.errors import InputError

_PLAIN_FLAGS = ("bias", "relu")  # which have no --no- form


@takes_problem
def command(
    problem_options: dict[str, Any],
    table: Annotated[Path, Argument(metavar="TABLE.json", help="A sweep's table, or its folder.")],
    target: Annotated[str | None, Option(help="Needed only where the table has a shape for several targets.")] = None,
    as_json: Json = False,
) -> None:
    """Print a table's config for one shape. Exits with 1 if the table does not cover it.

    Example: autotune lookup out/table.json --shape 300 4096 6144
    """
    from autotune.table import MissError, load_table

    options: dict[str, Any] = problem_options | {
        "target": target,
        "reserve": " ".join(sorted(problem_options["reserve"] or ())) or None,
    }
    for name in _PLAIN_FLAGS:
        options[name] = options[name] or None  # a flag that is left out names nothing
    for name in ("m", "k", "n"):
        if options[name] < 1:
            raise InputError(f"{name} must be at least 1, not {options[name]}")
    try:
        entry = load_table(table).lookup(**options)
    except MissError as miss:
        fail(f"{miss}; try {_flags(miss.other_options[0])}" if miss.other_options else str(miss), 1, as_json)
    except LookupError as error:
        fail(str(error), 1, as_json)
    if as_json:
        print_json(entry.to_dict())
        return
    source = "measured" if entry.source == "measured" else "predicted"
    print("m={m} k={k} n={n}".format_map(options), f"kernel {entry.kernel}", sep=": ")
    print(f"entry:       m {entry.m_min} to {entry.m_max}, {source}")
    over = f", against {entry.default_us:.2f} us for {entry.gain_over or 'the default'}" if entry.default_us else ""
    print(f"time:        {entry.time_us:.2f} us {source}{over}")
    if entry.gain:
        ends = (entry.gain_low, entry.gain_high)
        likely = "" if None in ends else " (likely {:.1%} to {:.1%})".format(*ends)
        print(f"gain:        {entry.gain:.1%}{likely}")
    for title, fields in (("config:     ", entry.config), ("tiling_data:", entry.tiling_data)):
        if fields:
            print(title, *(f"{name}={value}" for name, value in fields.items()))
    if entry.workspace_bytes:
        print(f"workspace:   {entry.workspace_bytes} bytes")
    if entry.uncalibrated:
        print(f"no measurement backs: {', '.join(entry.uncalibrated)}")
    for hazard in entry.hazards:
        print(f"HAZARD:      {hazard}")


def _flags(options: dict[str, Any]) -> str:
    """Problem options as they are typed on the command line."""
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if value is False and name in _PLAIN_FLAGS:
            words.append(f"without --{flag}")
        elif isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words.append(f"--{flag} {shlex.quote(str(value))}")
    return " ".join(words)
