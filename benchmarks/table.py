"""The Llama-3-8B table: the time to make it, its loss, and the time to look up in it."""

import subprocess
import sys
import tempfile
from pathlib import Path
from timeit import repeat

import numpy as np

import autotune
from ascend_kernels.config import to_records
from ascend_kernels.timing.predict import predict
from autotune.table import Table
from benchmarks.timing import Row, command

SWEEP = Path(__file__).parents[1] / "configs" / "llama-3-8b.yaml"
_SAMPLES_PER_LAYER = 12
_LOOKUPS = 100_000
_IMPORT = "import time; start = time.perf_counter(); import best_configs; print(time.perf_counter() - start)"


def _losses(table: Table) -> list[float]:
    """Against fresh searches at m drawn evenly in log m."""
    random, losses = np.random.default_rng(2024), []
    for group in table.groups:
        for m in np.exp(random.uniform(0, np.log(8192), _SAMPLES_PER_LAYER)).astype(int).tolist():
            fresh, entry = autotune.search(m=m, **group.problem), table.lookup(m=m, **group.problem)
            time_us = predict(fresh.problem, to_records(entry.config))["time_us"][0]
            losses.append(max(0.0, time_us / fresh.recommended.time_us - 1))
    return losses


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command("search --shape 64 64 64 --out warm", folder=folder)
        one, two = (command(f"sweep --jobs {jobs} --out {jobs}", SWEEP, folder=folder).seconds for jobs in (1, 2))
        asking = command("lookup 2/table.json --shape 300 4096 6144", folder=folder, repeats=5).seconds
        uncached = [sys.executable, "-B", "-c", _IMPORT]
        importing = min(float(subprocess.check_output(uncached, cwd=folder / "2")) for _ in range(5))
        table = autotune.load_table(folder / "2")
    lookup = min(repeat("lookup(m=300, k=4096, n=6144)", globals={"lookup": table.lookup}, number=_LOOKUPS)) / _LOOKUPS
    losses = _losses(table)
    return [
        ("Llama-3-8B table, every m to 8192, 2 cores", f"{two:.1f} s", "30 s"),
        ("the same, 2 cores against 1", f"{one / two:.2f} times as fast", "1.7 times"),
        (f"its loss at {len(losses)} random m", f"{np.mean(losses):.2%}, worst {max(losses):.2%}", "1.5%, worst 6%"),
        ("table lookup", f"{lookup * 1e6:.2f} us", "2 us"),
        ("`import best_configs`, without cached bytecode", f"{importing * 1e3:.1f} ms", "20 ms"),
        ("`lookup` as a command", f"{asking:.2f} s", "0.3 s"),
    ]
