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
    from autotune.files.configs_csv import TILE, read_candidates
    from autotune.files.csv import write_csv
    from autotune.files.outputs import require_not_input
    from autotune.scoring import with_scores

    require_not_input(out, [candidates])
    read = read_candidates(candidates, target, required=TILE)
    require_not_input(out, (group.problem.chip.file for group in read.groups))
    scored, notes = with_scores(read.frame, read)  # the cells stay text, so that they are written as they came
    write_csv(scored, out)
    rows, legal = len(scored), int(scored["legal"].sum())
    if as_json:
        counts = {"rows": rows, "legal": legal, "illegal": rows - legal}
        print_json(counts | {"source": "model", "out": str(out), "notes": notes})
    else:
        print(*notes, f"{legal:,} of {rows:,} rows are legal. Their predicted times are in {out}.", sep="\n")
