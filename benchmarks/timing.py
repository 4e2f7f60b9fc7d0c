"""What all benchmarks share: a clock, seeded shapes, and the printed table."""

import time
from collections.abc import Callable, Iterable

import numpy as np

Row = tuple[str, str, str]  # work, measured, target


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The fastest of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def seeded_shapes(seed: int, count: int, largest_m: int = 16384, largest: int = 131072) -> list[dict[str, int]]:
    """Log-uniform sizes, of which every second shape is ragged."""
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(np.log([1, 512, 512]), np.log([largest_m, largest, largest]), (count, 3))).astype(int)
    sizes[::2] = -(-sizes[::2] // [16, 128, 128]) * [16, 128, 128]
    return [dict(zip("mkn", row, strict=True)) for row in sizes.tolist()]


def show(rows: Iterable[Row]) -> None:
    for work, measured, target in rows:
        print(f"| {work} | {measured} | {target} |", flush=True)
