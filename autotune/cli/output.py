"""Results go to stdout, everything else to stderr."""

import json
import sys
from typing import Any, NoReturn


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, ensure_ascii=False, allow_nan=False))


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def fail(message: str, status: int, as_json: bool = False) -> NoReturn:
    if as_json:
        print_json({"error": message})
    note(f"autotune: {message}")
    sys.exit(status)
