"""autotune verify"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from autotune.cli.options import Json, takes_problem, takes_search
from autotune.cli.output import Overwrite, note, print_json

_RULE_NAMES = {"exact": "exact equality", "vendor": "the vendor's rule", "bound": "the rounding bound"}


@takes_problem
@takes_search("target", "space")
def command(
    problem_options: dict[str, Any],
    search_options: dict[str, Any],
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write the vendor's .bin files there, or check its output/npu_out.bin."),
    ] = None,
    signed: Annotated[bool, Option("--signed", help="Use signed data with zeros, not the vendor's ranges.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run the recommended or given config on the CPU, and compare the whole product with a reference.

    Example: autotune verify --shape 300 1024 500 --set base_m=128
    """
    from ascend_kernels.numerics.launch import require_memory
    from ascend_kernels.numerics.verify import verify
    from ascend_kernels.problem import make_problem
    from ascend_kernels.targets.cann_samples.data_files import NPU_OUTPUT, check_output, data_files, require_program
    from autotune.files.outputs import output_folder
    from autotune.options import SearchOptions
    from autotune.tuning.search import Search
    from autotune.tuning.selection import choose

    problem = make_problem(**problem_options)
    if data is not None:
        require_program(problem)
    require_memory(problem)
    choice = choose(Search(problem, SearchOptions(**search_options)))
    if (as_run := choice.kernel.as_run(problem)) != problem:
        problem = as_run
        note(f"autotune: {choice.kernel.target} has rounding {problem.rounding} built in, so that is what runs")
    result: dict[str, Any] = {
        "problem": problem.to_dict(),
        "kernel": choice.kernel.name,
        "config": choice.config,
        "broken_rules": choice.broken_rules,
        "hazards": [] if choice.broken_rules else choice.kernel.met_hazards(problem, choice.config),
        "data": "signed" if signed else "vendor",
        "verdict": None,
        "npu_verdict": None,
        "files": [],
    }
    if not choice.broken_rules:
        if data is not None and (data / NPU_OUTPUT).exists():  # the files beside it are what it was made from
            result["npu_verdict"] = check_output(problem, data).to_dict()
        writes = data is not None and not result["npu_verdict"]
        files = data_files(problem, choice.config["layout"]) if writes else {}
        with output_folder(data, files, overwrite=overwrite) if data and files else nullcontext() as folder:
            note(f"autotune: running {problem} on the CPU")
            verdict = verify(problem, choice.config, data=result["data"])
            result["verdict"] = verdict.to_dict()
            if folder and verdict.passed:
                folder.write(files)
                result["files"] = [str(folder.path / name) for name in files]
    verdicts = [result[name] for name in ("verdict", "npu_verdict") if result[name]]
    result["passed"] = not choice.broken_rules and all(each["passed"] for each in verdicts)

    if as_json:
        print_json(result)
    else:
        print(f"{problem} on {problem.chip.name} ({problem.chip.cores} cores)")
        _print_result(result)
    if not result["passed"]:
        raise typer.Exit(1)


def _print_result(result: dict[str, Any]) -> None:
    from autotune.tuning.text import describe_config

    print(f"{result['kernel']}: {describe_config(result['config'])}")
    for rule in result["broken_rules"]:
        print(f"ILLEGAL  {rule}")
    for source, verdict in ((f"CPU, {result['data']} data", result["verdict"]), ("NPU", result["npu_verdict"])):
        if verdict is None:
            continue
        outcome = "PASS" if verdict["passed"] else "FAIL"
        print(f"{outcome}  {source}, by {_RULE_NAMES[verdict['rule']]}: {verdict['message']}")
        if verdict["statistics"] and not verdict["passed"]:
            print(
                "      {different:,} differ, {not_finite:,} not finite; largest error {max_error:.4g}, "
                "mean {mean_error:.4g}, largest relative {max_relative_error:.4g}".format_map(verdict["statistics"])
            )
    for hazard in result["hazards"]:
        print(f"HAZARD  {hazard}; a run on the CPU cannot show it")
    for path in result["files"]:
        print(f"wrote {path}")
