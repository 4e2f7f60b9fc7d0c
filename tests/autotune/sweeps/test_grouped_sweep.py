import json

import pytest

import autotune
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from autotune.report.pictures import tile_map
from autotune.table import load_table
from tests.helpers.locations import TEST_DATA

SWEEP = """
dtype: bf16
chip: 910b3
shapes:
  - {m: {from: 1, to: 24}, k: 256, n: 256, groups: 4}
  - {m: 24, k: 256, n: 256, group_rows: [20, 0, 4]}
  - {m: 24, k: 256, n: 256}
"""


def test_a_table_tells_groups_apart(run, tmp_path):
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    assert run("sweep", tmp_path / "sweep.yaml", "--out", tmp_path / "out", "--jobs", "1").status == 0
    table, sizes = load_table(tmp_path / "out"), {"m": 24, "k": 256, "n": 256}
    assert table.lookup(**sizes | {"m": 7}, groups=4, routing="uniform").kernel == "grouped_matmul"
    assert table.lookup(**sizes, group_rows=[20, 0, 4]) == table.lookup(**sizes, groups=3, group_rows="20,0,4")
    assert table.lookup(**sizes, groups=1).kernel != "grouped_matmul"
    for other in ({"groups": 8}, {"groups": 4, "routing": "skewed"}, {"group_rows": [2, 0, 22]}):
        with pytest.raises(LookupError):
            table.lookup(**sizes, **other)


def test_a_table_from_before_groups_has_only_one():
    path = TEST_DATA / "format-1" / "table.json"
    group = json.loads(path.read_text())["groups"][0]
    options = group["problem"] | {"m": group["entries"][0]["m_min"]}
    assert load_table(path).lookup(**options, groups=1) == load_table(path).lookup(**options)
    assert load_table(path).lookup(**options, groups=2, default=None) is None


def test_the_reports_tile_map_keeps_groups_within_m():
    problem = make_problem(m=100, k=64, n=64, group_rows="70,0,30", dtype="bf16")
    tasks = tile_map(problem, GENERIC.complete(problem, {"base_m": 64, "base_n": 64, "base_k": 64}), 100)["tasks"]
    assert sorted((row, rows) for _, _, row, _, rows, *_ in tasks) == [(0, 64), (64, 6), (70, 30)]


def test_max_kernels_counts_each_kind_of_quantised_layer_apart(run):
    result = autotune.sweep(shapes=["16x256x256"], dtype=["w8a8", "w4a8"], chip="910b3", max_kernels=1, jobs=1)
    assert list(result.summary["kernel"]) == ["quant_matmul", "w4a8_matmul"]
