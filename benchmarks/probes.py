"""What is measured inside either version's process. It uses only the public names that both have."""

import json
import sys
import time
from typing import Any

import pandas as pd

import autotune


def search_seconds(searches: list[dict[str, Any]]) -> list[float]:
    """Gives each search's CPU time."""
    autotune.search(m=100, k=1000, n=1000)
    times = []
    for options in searches:
        start = time.process_time()
        autotune.search(**options)
        times.append(time.process_time() - start)
    return times


def score_seconds(path: str, as_frame: bool) -> tuple[float, float]:
    """Gives the time on the clock, and the CPU time."""
    frame = pd.read_csv(path)
    frame.head().to_csv("few_rows.csv", index=False)
    autotune.score("few_rows.csv")
    start, cpu_start = time.perf_counter(), time.process_time()
    autotune.score(frame if as_frame else path)
    return time.perf_counter() - start, time.process_time() - cpu_start


def table_losses(folder: str, ms: list[list[int]]) -> list[float]:
    """Compares each group of a table with fresh searches at that group's list of m."""
    table, rows, fresh_us = autotune.load_table(folder), [], []
    for group, own_ms in zip(table.groups, ms, strict=True):
        for m in own_ms:
            entry = table.lookup(m=m, **group.problem)
            rows.append({"m": m, **group.problem, "kernel": entry.kernel, **entry.config})
            fresh_us.append(autotune.search(m=m, **group.problem).recommended.time_us)
    pd.DataFrame(rows).to_csv("entries.csv", index=False)
    return (autotune.score("entries.csv")["time_us"].astype(float) / fresh_us - 1).clip(lower=0).tolist()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
