"""autotune explain"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from autotune.cli.options import Json, takes_problem, takes_search
from autotune.cli.output import note, print_json


@takes_problem
@takes_search("target", "space", "deterministic", "min_gain", "allow_nz", "baseline")
def command(
    problem_options: dict[str, Any],
    search_options: dict[str, Any],
    trace: Annotated[Path | None, Option(metavar="FILE", help="Write a Chrome trace, which Perfetto opens.")] = None,
    as_json: Json = False,
) -> None:
    """Show where the time of the recommendation, or of your config, goes; or why a config is illegal.

    Example: autotune explain --shape 384 29568 8192 --trace trace.json
    """
    from autotune.explanation.explainer import explain

    config = search_options.pop("space")
    result = explain(**problem_options, **search_options, config=config, trace=trace)
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
    if not result.legal:
        raise typer.Exit(1)
    if trace is not None:
        note(f"autotune: wrote {trace}")
