"""Runs the named benchmarks, or all, and prints a Markdown table for each."""

import sys
from importlib import import_module

from benchmarks.timing import show

for name in sys.argv[1:] or ("targets", "table", "screening", "breadth", "race"):
    print(f"\n## {name}\n\n| Work | Measured | Target |\n|---|---|---|", flush=True)
    show(import_module(f"benchmarks.{name}").run())
