from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autotune.cli.options import Json
from autotune.cli.output import print_json


def command(
    candidates: Annotated[Path, Argument(help="A CSV with problem columns and config columns.")],
    out: Annotated[Path, Option(help="The CSV to write.")],
    target: Annotated[str | None, Option(help="Judge the rows by this target's kernels. Default: any.")] = None,
    as_json: Json = False,
) -> None:
    """Say for each row of a CSV whether it is legal, and predict its time.

    Example: autotune score candidates.csv --out scored.csv
    """
    from autotune.files.csv import write_csv
    from autotune.files.outputs import require_not_input
    from autotune.scoring import score

    require_not_input(out, [candidates])
    scored = score(candidates, target=target)
    require_not_input(out, (candidates.parent / chip for chip in set(scored.get("chip", ())) if chip))
    write_csv(scored, out)
    rows, legal = len(scored), int(scored["legal"].sum())
    if as_json:
        print_json({"rows": rows, "legal": legal, "illegal": rows - legal, "source": "model", "out": str(out)})
    else:
        print(f"{legal:,} of {rows:,} rows are legal. Their predicted times are in {out}.")
