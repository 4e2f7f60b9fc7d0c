"""Runs this version or the released one in a process of its own, and says what that took."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

_PROJECT = Path(__file__).parents[1]
# A child's peak memory starts from its parent's, so a small process stands between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


@dataclass(frozen=True)
class Version:
    root: Path

    def python(self, *arguments: object, folder: Path, repeats: int = 1, **variables: str) -> Usage:
        """Gives the fastest of some runs of a new interpreter, with its bytecode cached as after an installation."""
        outputs = (self._output(("-c", _METER, sys.executable, *arguments), folder, variables) for _ in range(repeats))
        return min(Usage(*map(float, output.split())) for output in outputs)

    def command(self, words: str, *more: object, folder: Path, repeats: int = 1, **variables: str) -> Usage:
        return self.python("-m", "autotune", *words.split(), *more, folder=folder, repeats=repeats, **variables)

    def call(self, probe: Callable[..., Any], *arguments: Any, folder: Path) -> Any:
        """Runs a function of `probes`. Its arguments and its result pass as JSON."""
        script = _PROJECT / "benchmarks" / "probes.py"
        return json.loads(self._output((script, probe.__name__, json.dumps(arguments)), folder, {}))

    def _output(self, arguments: tuple[object, ...], folder: Path, variables: Mapping[str, str]) -> str:
        if not (self.root / "autotune").is_dir():
            raise SystemExit(f"{self.root} is no checkout of autotune; `make bench` makes one")
        paths = os.pathsep.join(map(str, (self.root, self.root / "kernels")))
        environment = os.environ | {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "", **variables}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr}")
        return done.stdout


CURRENT = Version(_PROJECT)
RELEASED = Version(Path(os.environ.get("RELEASED", _PROJECT.parent / "autotune-0.1.0")).resolve())
BOTH = (CURRENT, RELEASED)


def compared(now: float, released: float, unit: str = "s") -> str:
    return f"{now:.3g} {unit} against {released:.3g}: {now / released:.2f} x"
