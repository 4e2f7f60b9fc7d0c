"""Small profiles, written as msprof writes them."""

import csv
from pathlib import Path

HEADER = (
    *("Op Name", "OP Type", "Task Duration(us)", "Input Shapes", "Input Data Types", "Output Shapes"),
    *("Output Data Types", "Block Dim", "aicore_time(us)", "aic_total_cycles"),
)


def matmul(m, k, n, time_us, op="MatMulV2", calls=1, clock_mhz=1800):
    """The launches of a bf16 linear layer on 20 cores."""
    counters = (20, time_us, round(20 * time_us * clock_mhz))
    return [("layer", op, time_us, f"{m},{k};{n},{k}", "DT_BF16;DT_BF16", f"{m},{n}", "DT_BF16", *counters)] * calls


def other(time_us):
    return [("add", "Add", time_us, "8;8", "FLOAT;FLOAT", "8", "FLOAT", 40, 0, 0)]


def write_profile(path, *groups):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([HEADER, *(row for group in groups for row in group)])
    return Path(path)
