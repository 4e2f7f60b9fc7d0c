from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from autotune.cli.options import Json, takes_search
from autotune.cli.output import Overwrite, print_json


@takes_search("command", "build_command", "repeats", "timeout")
def command(
    file: Annotated[Path, Argument(metavar="SWEEP.yaml", help="A sweep file, or a CSV file of shapes.")],
    search_options: dict[str, Any],
    out: Annotated[Path, Option(help="The folder for the kit.")] = Path("kit"),
    evaluator: Annotated[str, Option(help="command, or torch for CANN's own operators.")] = "command",
    top: Annotated[int, Option(help="Configs for each shape, beside the defaults.")] = 8,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a small folder that measures a shortlist for each shape, on a machine without autotune.

    Example: autotune kit sweep.yaml --command './bench {m} {k} {n} {base_m} {base_n} {base_k}' --out kit
    """
    from autotune.kits.folder import write_kit
    from autotune.options import SearchOptions

    kit = write_kit(file, out, SearchOptions(evaluator=evaluator, **search_options), top, overwrite=overwrite)
    if as_json:
        print_json(kit.to_dict())
    else:
        print(kit)
