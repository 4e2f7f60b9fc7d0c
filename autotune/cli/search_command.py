from pathlib import Path
from typing import Annotated, Any

from typer import Option

from autotune.cli.options import Json, takes_problem, takes_search
from autotune.cli.output import Overwrite, print_json
from autotune.options import SearchOptions


@takes_problem
@takes_search()
def command(
    problem_options: dict[str, Any],
    search_options: dict[str, Any],
    out: Annotated[Path | None, Option(help="A folder for the leaderboard, table and report.")] = None,
    measurements: Annotated[Path | None, Option(help="A CSV file whose measured rows of this shape decide.")] = None,
    overwrite: Overwrite = False,
    print_target: Annotated[bool, Option("--print-target", help="Print only the executable's name.")] = False,
    verbose: Annotated[bool, Option("--verbose", help="Also count the configs that each rule pruned.")] = False,
    as_json: Json = False,
) -> None:
    """Find, check and report the fastest legal tiling for one shape.

    Example: autotune search --shape 4096 1024 32768
    """
    from ascend_kernels.problem import make_problem

    problem = make_problem(**problem_options)
    options = SearchOptions(**search_options)
    from autotune.tuning.search import Search

    if out is None:
        result = Search(problem, options).run_with(measurements)
    else:
        from autotune.sweeps.run import search_into

        result = search_into(out, problem, options, overwrite=overwrite, measurements=measurements)
    program = result.recommended.executable or result.recommended.kernel
    if as_json:
        print_json(program if print_target else result.to_dict())
    else:
        print(program if print_target else result)
        if verbose and not print_target:
            print(result.describe_pruning())
