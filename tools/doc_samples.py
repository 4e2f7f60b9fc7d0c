"""Rewrites the sample output in README.md and docs/. Run it after a refit: python -m tools.doc_samples

A sample is a `console` block: one `$ autotune ...` line, and what that prints when run at the root of the repository.
One that ends in a line of `...` shows only the first paragraphs, as many as it has now.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = re.compile(r"^```console\n\$ autotune (?P<arguments>[^\n]*)\n(?P<shown>.*?)^```", re.MULTILINE | re.DOTALL)
_CUT = "\n...\n"


def to_show(printed: str, shown: str) -> str:
    """Gives the part of a command's output that belongs in a sample which now holds `shown`."""
    if not shown.endswith(_CUT):
        return printed
    return "\n\n".join(printed.split("\n\n")[: shown.count("\n\n") + 1]).rstrip("\n") + _CUT


def _rewritten(sample: re.Match[str]) -> str:
    command = [sys.executable, "-m", "autotune", *shlex.split(sample["arguments"])]
    printed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return f"```console\n$ autotune {sample['arguments']}\n{to_show(printed, sample['shown'])}```"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(SAMPLE.sub(_rewritten, page.read_text()))
