"""What all benchmarks share: clocks, subprocesses, seeded shapes, and the printed table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

Row = tuple[str, str, str]  # work, measured, target


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The fastest of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def python(*arguments: object, folder: Path, repeats: int = 1, variables: Mapping[str, str] | None = None) -> Usage:
    """The fastest of some runs of a new interpreter, with its bytecode cached as after an installation."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | dict(variables or {})
    # A child's peak memory starts from its parent's, so a small process stands between.
    meter = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", meter, sys.executable, *map(str, arguments)]
    runs = []
    for _ in range(repeats):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{arguments} failed: {done.stderr}")
        runs.append(Usage(*map(float, done.stdout.split())))
    return min(runs)


def command(words: str, *more: object, folder: Path, repeats: int = 1) -> Usage:
    return python("-m", "autotune", *words.split(), *more, folder=folder, repeats=repeats)


def seeded_shapes(seed: int, count: int, largest_m: int = 16384, largest: int = 131072) -> list[dict[str, int]]:
    """Log-uniform sizes, of which every second shape is ragged."""
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(np.log([1, 512, 512]), np.log([largest_m, largest, largest]), (count, 3))).astype(int)
    sizes[::2] = -(-sizes[::2] // [16, 128, 128]) * [16, 128, 128]
    return [dict(zip("mkn", row, strict=True)) for row in sizes.tolist()]


def show(rows: Iterable[Row]) -> None:
    for work, measured, target in rows:
        print(f"| {work} | {measured} | {target} |", flush=True)
