"""Holds the timer's L2 traffic against a slow simulation of a least-recently-used cache over the real tasks.

The simulated cache has a sharp edge and the model a soft one, so no case here has a working set close to its size.
"""

from collections import OrderedDict
from itertools import groupby

import numpy as np
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from ascend_kernels.timing.predict import predict

TILE = {"base_m": 256, "base_n": 256, "base_k": 64, "k_l1_a": 256}
LARGE = {"m": 8192, "k": 8192, "n": 10240}
PARTS_OF_K = 4


def simulated_hbm_bytes(problem, config):
    """The cores of a round go along K in step. Outputs take room in L2, and reach HBM when they are evicted."""
    capacity = problem.chip.timing["l2_share"] * problem.chip.l2_bytes
    cache, moved, held = OrderedDict(), 0.0, 0.0

    def touch(key, size):
        nonlocal moved, held
        if key in cache:
            return cache.move_to_end(key)
        cache[key] = size
        held += size
        moved += size * (key[0] != "C")
        while held > capacity:
            (kind, *_), evicted = cache.popitem(last=False)
            held -= evicted
            moved += evicted * (kind == "C")

    tasks = np.sort(Program(problem, config).tasks(), order=["step", "core"])
    for _, own in groupby(tasks[["step", "batch", "row", "rows", "col", "cols"]].tolist(), lambda task: task[0]):
        own = list(own)
        for part in range(PARTS_OF_K):
            for _, batch, row, rows, col, cols in own:
                touch(("A", batch * (problem.broadcast != "a"), row, part), 2 * rows * problem.k / PARTS_OF_K)
                touch(("B", batch * (problem.broadcast != "b"), col, part), 2 * cols * problem.k / PARTS_OF_K)
        for _, batch, row, rows, col, cols in own:
            touch(("C", batch, row, col), 2 * rows * cols)
    return moved


def predicted(problem, **settings):
    config = GENERIC.complete(problem, TILE | settings)
    assert GENERIC.broken_rules(problem, config) == []
    return predict(problem, to_records(config))[0], config


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        *((LARGE, {"order": order}) for order in ("swat", "row", "column", "swizzle_m:8", "swizzle_n:3", "blocks:4x8")),
        *((LARGE, {"order": order}) for order in ("diagonal", "row_runs", "column_runs")),
        *((LARGE, {"order": order, "block_m": 4, "block_n": 5}) for order in ("diagonal", "row_runs", "column_runs")),
        ({"m": 1000, "k": 4096, "n": 3000}, {}),
        ({"m": 3000, "k": 4096, "n": 5000, "batch": 5}, {}),
        ({"m": 3000, "k": 4096, "n": 2000, "batch": 9, "broadcast": "b"}, {"order": "row"}),
        ({"m": 9000, "k": 7168, "n": 4096, "group_rows": "5000,0,30,700,3270"}, {"heights": "even_16"}),
        # Too many rounds to follow them all:
        ({"m": 16384, "k": 4096, "n": 28672}, {}),
        ({"m": 4096, "k": 4096, "n": 131072}, {}),
        ({"m": 16384, "k": 2048, "n": 16384}, {"base_m": 128, "order": "blocks:4x8"}),
        ({"m": 4096, "k": 2048, "n": 7168, "groups": 256, "routing": "skewed"}, {"base_m": 32}),
    ],
)
def test_hbm_traffic_is_close_to_that_of_an_lru_cache(options, settings):
    problem = make_problem(**options, dtype="bf16")
    prediction, config = predicted(problem, **settings)
    assert prediction["hbm_bytes"] == pytest.approx(simulated_hbm_bytes(problem, config), rel=0.1)


def test_l2_blocks_keep_a_diagonal_in_l2():
    problem = make_problem(**LARGE, dtype="bf16")
    whole, _ = predicted(problem, order="diagonal")
    blocked, _ = predicted(problem, order="diagonal", block_m=8, block_n=8)
    assert blocked["hbm_bytes"] < 0.4 * whole["hbm_bytes"]


@pytest.mark.parametrize(
    ("bypass", "m", "n", "cold_rows"),
    [("b", 16, 4000, 4000), ("both", 4000, 16, 4000), ("b", 4000, 16, 0), ("both", 512, 512, 0)],
)
def test_an_operand_that_bypasses_l2_is_never_warm(bypass, m, n, cold_rows):
    problem = make_problem(m=m, k=1000, n=n, dtype="bf16", l2="warm")
    assert predicted(problem, l2_bypass=bypass)[0]["hbm_bytes"] == pytest.approx(2 * 1000 * cold_rows, abs=1000)
