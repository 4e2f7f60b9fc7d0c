from pathlib import Path
from typing import Annotated, Any

from typer import Option

from autotune.cli.options import Json, Settings, Target, parse_baseline, parse_settings, takes_problem
from autotune.cli.output import Overwrite, print_json


@takes_problem
def command(
    problem_options: dict[str, Any],
    target: Target = None,
    settings: Settings = None,
    rule: Annotated[list[str] | None, Option(metavar="MODULE:NAME", help="A rule of your own. Repeatable.")] = None,
    deterministic: Annotated[bool, Option("--deterministic", help="Keep the order of summation.")] = False,
    sampler: Annotated[str, Option(help="guided, tpe, random, qmc, nsga2, grid, or MODULE:NAME.")] = "guided",
    trials: Annotated[int | None, Option(help="Distinct legal configs to try, beside the defaults.")] = None,
    jobs: Annotated[int, Option(help="Threads for the model; -1 for all cores.")] = 1,
    seed: Annotated[int, Option(help="The same seed gives the same leaderboard.")] = 0,
    evaluator: Annotated[str, Option(help="model; or, to measure, msprof, command or MODULE:NAME.")] = "model",
    launchers: Annotated[Path | None, Option(metavar="DIR", help="For msprof: the vendor's executables.")] = None,
    command: Annotated[str | None, Option(help="For command: 'prog {m} {base_m} ...', which prints its us.")] = None,
    build_command: Annotated[str | None, Option(help="Compiles a candidate into the folder {build}.")] = None,
    repeats: Annotated[int | None, Option(help="Runs of each trial, of which the median counts. Default: 3.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds for one run or build. Default: 300.")] = None,
    devices: Annotated[str | None, Option(metavar="0,1,...", help="Run one trial on each at a time.")] = None,
    storage: Annotated[str | None, Option(help="A journal file or database URL. Default: a journal in --out.")] = None,
    min_gain: Annotated[str, Option(help="The gain that a config must show to replace the default.")] = "3%",
    allow_nz: Annotated[bool, Option("--allow-nz", help="Allow recommending weights repacked as NZ.")] = False,
    baseline: Annotated[list[str] | None, Option(metavar="NAME=V,...", help="Your own config to beat.")] = None,
    out: Annotated[Path | None, Option(help="A folder for the leaderboard, table and report.")] = None,
    overwrite: Overwrite = False,
    print_target: Annotated[bool, Option("--print-target", help="Print only the executable's name.")] = False,
    as_json: Json = False,
) -> None:
    """Find, check and report the fastest legal tiling for one shape.

    Example: autotune search --shape 4096 1024 32768
    """
    from ascend_kernels.problem import make_problem
    from autotune.options import SearchOptions

    problem = make_problem(**problem_options)
    options = SearchOptions(
        target=target,
        space=parse_settings(settings),
        rules=rule or (),
        deterministic=deterministic,
        sampler=sampler,
        trials=trials,
        jobs=jobs,
        seed=seed,
        evaluator=evaluator,
        launchers=launchers,
        command=command,
        build_command=build_command,
        repeats=repeats,
        timeout=timeout,
        devices=devices,
        storage=storage,
        min_gain=min_gain,
        allow_nz=allow_nz,
        baseline=parse_baseline(baseline),
    )
    from autotune.tuning.search import Search

    if out is None:
        result = Search(problem, options).run()
    else:
        from autotune.sweeps.run import search_into

        result = search_into(out, problem, options, overwrite=overwrite)
    program = result.recommended.executable or result.recommended.kernel
    if as_json:
        print_json(program if print_target else result.to_dict())
    else:
        print(program if print_target else result)
