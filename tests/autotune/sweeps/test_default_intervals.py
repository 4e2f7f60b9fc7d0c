import numpy as np
import pytest

import autotune
from ascend_kernels.problem import make_problem
from autotune.options import SearchOptions
from autotune.sweeps.run import search_into
from autotune.tuning.search import Search


@pytest.mark.parametrize("options", [{"dtype": "bf16"}, {"dtype": "fp16", "chip": "910b3", "target": "cann"}])
def test_the_table_knows_the_default_at_every_m(tmp_path, options):
    shapes = [{"m": {"from": 230, "to": 290}, "k": 512, "n": 1536}]
    (group,) = autotune.sweep(shapes=shapes, out=tmp_path, jobs=1, **options).table.groups
    search = Search(make_problem(m=290, **group.problem), SearchOptions(target=group.target))
    rows = search.defaults.at(np.arange(230, 291))
    expected = {m: (each.kernel.name, each.config) for m, each in enumerate(rows.proposals(), 230)}
    intervals = group.data["defaults"]
    stored = {
        m: (each["kernel"], each["config"]) for each in intervals for m in range(each["m_min"], each["m_max"] + 1)
    }
    assert stored == expected and len(intervals) < 30


def test_a_measured_entry_keeps_the_default_that_ran_fastest_and_the_searchs_remarks(tmp_path):
    def device(problem, config):
        return 100.0 + config["base_m"] / 16 - 20 * (config["buffer_depth"] == 4)

    problem, options = make_problem(m=256, k=2048, n=512), SearchOptions(evaluator=device, trials=3)
    result = search_into(tmp_path, problem, options, overwrite=False)
    (group,) = autotune.load_table(tmp_path).groups
    default = {"m_min": 256, "m_max": 256, "kernel": result.default.kernel, "config": result.default.config}
    assert group.data["defaults"] == [default]
    (remarks,) = group.data["remarks"]
    assert remarks["sentences"] and all(each in " ".join(str(result).split()) for each in remarks["sentences"])
