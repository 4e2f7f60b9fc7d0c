import ast

import pytest

import autotune

PROBLEM = {"m": 512, "k": 4096, "n": 4096, "dtype": "bf16"}
COMMAND = "shortlist --shape 512 4096 4096 --dtype bf16"


def test_it_lists_the_best_of_each_tile_with_the_models_times():
    listed = autotune.shortlist(**PROBLEM, top=6, vary="baseM,baseN")
    tiles, times = [(c["config"]["base_m"], c["config"]["base_n"]) for c in listed], [c["time_us"] for c in listed]
    assert len(set(tiles)) == 6 and times == pytest.approx(sorted(times))
    for each in listed[0], listed[-1]:
        config = each["config"] | {"kernel": each["kernel"]}
        assert autotune.predict(**PROBLEM, config=config).time_us == pytest.approx(each["time_us"], abs=1e-3)
    board = autotune.search(**PROBLEM).leaderboard
    assert times[0] <= board["time_us"][board["admitted"]].min() * 1.005


def test_the_three_forms_agree_and_a_short_list_says_so(run):
    words = f"{COMMAND} --set base_m=64,128 --vary base_m --top 5"
    heights = [each["config"]["base_m"] for each in run(f"{words} --json").json]
    assert sorted(heights) == [64, 128] and ast.literal_eval(run(f"{words} --python").out) == [
        {"base_m": h} for h in heights
    ]
    text = run(words).out
    assert [int(line.split()[0]) for line in text.splitlines()[1:3]] == heights and "Only 2" in text


@pytest.mark.parametrize(
    ("words", "message"), [("--top 0", "between 1"), ("--vary base_mm", "did you mean"), ("--vary ,", "at least one")]
)
def test_bad_input_is_refused(run, words, message):
    done = run(f"{COMMAND} {words}")
    assert done.status == 2 and message in done.err
