"""autotune explain"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from autotune.cli.options import Json, Settings, Target, parse_baseline, parse_settings, takes_problem
from autotune.cli.output import note, print_json


@takes_problem
def command(
    problem_options: dict[str, Any],
    target: Target = None,
    settings: Settings = None,
    deterministic: Annotated[bool, Option("--deterministic", help="As in search.")] = False,
    min_gain: Annotated[str | None, Option(help="As in search.")] = None,
    allow_nz: Annotated[bool, Option("--allow-nz", help="As in search.")] = False,
    baseline: Annotated[list[str] | None, Option(metavar="NAME=V,...", help="Your own config to compare with.")] = None,
    trace: Annotated[Path | None, Option(metavar="FILE", help="Write a Chrome trace, which Perfetto opens.")] = None,
    as_json: Json = False,
) -> None:
    """Show where the time of the recommendation, or of your config, goes; or why a config is illegal.

    Example: autotune explain --shape 384 29568 8192 --trace trace.json
    """
    from autotune.explanation.explainer import explain

    result = explain(
        **problem_options,
        target=target,
        config=parse_settings(settings),
        deterministic=deterministic,
        min_gain=min_gain,
        allow_nz=allow_nz,
        baseline=parse_baseline(baseline),
        trace=trace,
    )
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
    if not result.legal:
        raise typer.Exit(1)
    if trace is not None:
        note(f"autotune: wrote {trace}")
