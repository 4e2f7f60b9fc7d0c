"""Results go to stdout, everything else to stderr."""

import json
import sys
from typing import Annotated, Any, NoReturn

from typer import Option

Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace files in the folder that are yours, changed or another job's.")
]


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, ensure_ascii=False, allow_nan=False))


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def fail(message: str, status: int, as_json: bool = False) -> NoReturn:
    if as_json:
        print_json({"error": message})
    note(f"autotune: {message}")
    sys.exit(status)
