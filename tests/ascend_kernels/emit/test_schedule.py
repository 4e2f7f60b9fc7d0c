import csv
from itertools import groupby
from math import lcm

import numpy as np
import pytest

from ascend_kernels.config import FIELDS
from ascend_kernels.emit.program import Program
from ascend_kernels.emit.tile_order import tile_at, tile_number
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from locations import TEST_DATA

with (TEST_DATA / "vendor" / "vendor_grouped_schedules.csv").open() as file:
    GROUPED = {case: list(rows) for case, rows in groupby(csv.DictReader(file), lambda row: row["case"])}
BAND_ORDERS = ("swat", "row", "column", "swizzle_m:3", "swizzle_n:2")


def tasks_of(problem, **settings):
    config = GENERIC.complete(problem, {"base_m": 16, "base_n": 16, "base_k": 64} | settings)
    assert GENERIC.broken_rules(problem, config) == []
    return Program(problem, config).tasks()


def times_covered(problem, tasks):
    counts = np.zeros((problem.batch, problem.m, problem.n), int)
    for batch, row, rows, col, cols in tasks[["batch", "row", "rows", "col", "cols"]].tolist():
        assert row + rows <= problem.m and col + cols <= problem.n
        counts[batch % problem.batch, row : row + rows, col : col + cols] += 1
    return counts


@pytest.mark.parametrize("case", GROUPED)
def test_grouped_schedules_equal_the_vendors(case):
    first = GROUPED[case][0]
    # One group is an ordinary matmul here. An empty group ahead of it changes nothing in the vendor's loop.
    group_rows = [0, *map(int, first["group_rows"].split(";"))]
    dtype = {"mx": "mxfp8"}.get(first["scheduler"], first["scheduler"])
    problem = make_problem(
        m=sum(group_rows), k=256, n=first["n"], dtype=dtype, trans_b=first["trans_b"], group_rows=group_rows
    )
    settings = {"cores": first["cores"], "base_m": first["baseM"], "base_n": first["baseN"]}
    if first["n_blocks"]:
        (main, _), (narrow, width), (wide, _) = (map(int, run.split("x")) for run in first["n_blocks"].split(";"))
        settings |= {"order": "row", "heights": "even", "base_n": 256, "main_cols": main}
        settings["even_cols"] = narrow + wide if main * 256 + narrow * width <= problem.n else 0
    else:
        settings |= {"order": "swat", "heights": "even_16", "split_last_group": True}
    starts = np.cumsum([0, *group_rows])
    ours = [
        (task["core"], step, task["batch"] - 1, task["row"] - starts[task["batch"]], *task[["col", "rows", "cols"]])
        for _, own in groupby(tasks_of(problem, **settings), lambda task: task["core"])
        for step, task in enumerate(own)
    ]
    names = ("core", "step", "group", "m_offset", "n_offset", "tile_m", "tile_n")
    assert ours == sorted(tuple(int(row[name]) for name in names) for row in GROUPED[case])


@pytest.mark.parametrize("seed", range(30))
def test_any_split_is_covered_once_and_no_tile_leaves_its_group(seed):
    rng = np.random.default_rng(seed)
    group_rows = rng.integers(0, 200, 6) * rng.integers(0, 2, 6) + np.eye(6, dtype=int)[seed % 6]
    problem = make_problem(m=group_rows.sum(), k=128, n=rng.integers(1, 400), dtype="bf16", group_rows=group_rows)
    tasks = tasks_of(
        problem,
        **{side: 16 * rng.integers(1, 8) for side in ("base_m", "base_n")},
        order=rng.choice([*BAND_ORDERS, "diagonal"]),
        heights=rng.choice(["base", "even_16", "even"]),
        split_last_group=seed % 3 > 0,
        block_m=rng.integers(0, 3),
        cores=rng.integers(1, 33),
    )
    ends = np.cumsum(group_rows)[tasks["batch"]]
    assert (times_covered(problem, tasks) == 1).all()
    assert ((ends - group_rows[tasks["batch"]] <= tasks["row"]) & (tasks["row"] + tasks["rows"] <= ends)).all()


def matmul_v3_tiles(rows, cols, block_rows, block_cols, order, cores):
    """Each core's tiles, by plain loops that follow the operator's description."""
    own, dealt = [[] for _ in range(cores)], 0
    for top in range(0, rows, block_rows):
        for left in range(0, cols, block_cols)[:: -1 if top // block_rows % 2 else 1]:
            p, q = min(block_rows, rows - top), min(block_cols, cols - left)
            takers = [(dealt + i) % cores for i in range(p * q)]
            tiles = {
                "diagonal": [(i % p, (i + i // lcm(p, q)) % q) for i in range(p * q)],
                "row_runs": [(row, col) for row in range(p) for col in range(q)],
                "column_runs": [(row, col) for col in range(q) for row in range(p)],
            }[order]
            for core, (row, col) in zip(takers if order == "diagonal" else sorted(takers), tiles, strict=True):
                own[core].append((core, top + row, left + col))
            dealt += p * q
    return [tile for tiles in own for tile in tiles]


@pytest.mark.parametrize("order", ["diagonal", "row_runs", "column_runs"])
def test_l2_blocks_follow_matmul_v3(order):
    rng = np.random.default_rng(0)
    for _ in range(25):
        rows, cols, cores = rng.integers(1, 20, 3).tolist()
        block_m, block_n = rng.integers(0, 9, 2).tolist()
        problem = make_problem(m=16 * rows, k=64, n=16 * cols, dtype="bf16")
        tasks = tasks_of(problem, order=order, block_m=block_m, block_n=block_n, cores=cores)
        ours = list(zip(tasks["core"], tasks["row"] // 16, tasks["col"] // 16, strict=True))
        assert ours == matmul_v3_tiles(rows, cols, block_m or rows, block_n or cols, order, cores)


@pytest.mark.parametrize("order", [*BAND_ORDERS, "diagonal", "row_runs", "column_runs"])
def test_l2_blocks_cover_a_batch_once(order):
    problem = make_problem(m=170, k=64, n=200, batch=3, dtype="bf16")
    assert (times_covered(problem, tasks_of(problem, order=order, block_m=4, block_n=5, cores=7)) == 1).all()


@pytest.mark.parametrize("order", BAND_ORDERS)
def test_tile_number_undoes_tile_at(order):
    code = FIELDS["order"].encode(order)
    for rows, cols in ((1, 5), (3, 3), (7, 4), (9, 5), (12, 1)):
        row, col = np.array([tile_at(code, rows, cols, number) for number in range(rows * cols)]).T
        assert tile_number(code, rows, cols, row, col).tolist() == list(range(rows * cols))
