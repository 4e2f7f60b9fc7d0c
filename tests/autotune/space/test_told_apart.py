import numpy as np
import pytest

import autotune
from autotune.tuning.search import Search, split_options
from stand_ins import calls, write_bench

SHAPE = {"m": 80, "k": 512, "n": 96, "dtype": "bf16"}


def device_for(receives, seen):
    def device(problem, config):
        seen.append(tuple(config[name] for name in receives))
        return 100 + config["base_m"]

    device.receives = receives
    return device


@pytest.mark.parametrize("names", [["base_m", "base_n"], ["kernel", "base_k"], ["base_n", "cores", "k_l1_b"], []])
def test_no_command_is_lost(names):
    search = Search(*split_options(SHAPE | {"evaluator": device_for(names, [])}))

    def commands(space):
        batch = space.batch(np.arange(space.legal))
        columns = [batch.kernel_index if name == "kernel" else batch.configs[name] for name in names]
        return set(zip(np.zeros(len(batch)), *columns, strict=True))

    thinned = search.told_apart(search.space)
    assert commands(thinned) == commands(search.space) and thinned.legal < search.space.legal / 10


@pytest.mark.parametrize("sampler", ["guided", "grid", "tpe"])
def test_each_command_gets_one_trial_until_none_is_left(sampler):
    seen, names = [], ["base_m", "base_n", "cores"]
    board = autotune.search(**SHAPE, evaluator=device_for(names, seen), sampler=sampler, trials=20).leaderboard
    assert len(board) == len(set(seen)) == len(board.drop_duplicates(names)) > 20
    board = autotune.search(**SHAPE, evaluator=device_for(["base_m"], []), sampler=sampler).leaderboard
    assert sorted(board["base_m"]) == [16, 32, 48, 64, 80]


def test_the_result_promises_only_what_the_command_received(run, tmp_path):
    write_bench(tmp_path, "print(1000 - int(sys.argv[2]))")
    words = "search --shape 300 4096 2560 --evaluator command --repeats 1 --trials 6 --storage journal --command"
    text, pick = (
        run(words, "./bench {base_m} {base_n}").out,
        run(words, "./bench {base_m} {base_n}", "--json").json["recommended"],
    )
    config = pick["config"]
    assert f"\n  base_m={config['base_m']} base_n={config['base_n']}\n" in text and "Recommended: your program" in text
    assert {"kernel", "base_k", "tail_m"} <= set(pick["unreceived"]) and "base_m" not in pick["unreceived"]
    assert (config["tail_m"], config["merge_n"], config["algorithm"], config["full_load"]) == (1, 1, "plain", "none")
    assert len(calls(tmp_path)) <= 1.5 * len(set(calls(tmp_path)))
