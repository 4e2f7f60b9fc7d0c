"""Results go to stdout, everything else to stderr."""

import codecs
import io
import json
import sys
from typing import Annotated, Any, NoReturn

from typer import Option

Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace files in the folder that are yours, changed or another job's.")
]


def escape_what_the_console_lacks() -> None:
    """Makes a character that stdout's encoding lacks print as an escape, as it does on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_json(result: Any) -> None:
    """JSON is UTF-8, so any other console gets it in ASCII, with escapes."""
    is_utf8 = codecs.lookup(sys.stdout.encoding or "ascii").name == "utf-8"
    print(json.dumps(result, indent=2, ensure_ascii=not is_utf8, allow_nan=False))


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def fail(message: str, status: int, as_json: bool = False) -> NoReturn:
    if as_json:
        print_json({"error": message})
    note(f"autotune: {message}")
    sys.exit(status)
