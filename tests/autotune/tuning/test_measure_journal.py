import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import numpy as np
import optuna
import pytest

import autotune
from ascend_kernels.config import to_records
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import make_problem
from ascend_kernels.timing.predict import predict
from autotune.files.storage import open_storage
from autotune.options import SearchOptions
from autotune.space.numbering import number_of
from autotune.tuning.journal import Journal
from autotune.tuning.search import Search
from stand_ins import calls, has_ended, wait_until, write_bench

SHAPE = {"m": 64, "k": 512, "n": 256}
WHOLE_CONFIG = "{kernel} {base_m} {base_n} {base_k} {k_l1_a} {scale_k_l1} {l0c_buffers} {cores} {tail_m} {tail_n}"


def search(evaluator, storage, **options):
    return autotune.search(**SHAPE | {"trials": 4, "sampler": "grid"} | options, evaluator=evaluator, storage=storage)


def recording(seen, factor=1):
    def evaluator(problem, config):
        seen.append(tuple(config.values()))
        return factor * config["base_n"]

    return evaluator


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_resumes(run, tmp_path, ending):
    body = """
if len(open(LOG).readlines()) == 6:
    import subprocess
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    print(os.getpid(), child.pid, file=open("pid", "w"), flush=True)
    time.sleep(600)
print(sys.argv[3])
"""
    write_bench(tmp_path, body)
    words = "search --shape 64 512 256 --trials 4 --repeats 1 --storage journal --evaluator command --json --command"
    command = f"./bench {WHOLE_CONFIG} {{merge_m}} {{merge_n}}"
    with subprocess.Popen([sys.executable, "-m", "autotune", *words.split(), command]) as first:
        wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().endswith("\n"))
        first.send_signal(ending)
    wait_until(lambda: all(has_ended(int(pid)) for pid in (tmp_path / "pid").read_text().split()))
    with (tmp_path / "journal").open("a") as journal:
        journal.write('{"op_code":4,"wor')
    result = run(words, command).json
    _, *finished = calls(tmp_path)[:5]  # each run starts with a warm-up
    resumed = calls(tmp_path)[7:][: len(result["defaults"])]
    assert result["trials"] == 4 and len({*finished, *resumed}) == len(result["defaults"]) + 4


@pytest.mark.parametrize(("sampler", "storage"), [("tpe", "{}/journal"), ("random", "sqlite:///{}/trials.db")])
def test_a_finished_run_is_not_repeated_and_can_be_extended(tmp_path, sampler, storage):
    seen = []
    again = partial(search, recording(seen), storage.format(tmp_path), sampler=sampler)
    first, count, runs = again(), len(set(seen)), len(seen)
    assert again().leaderboard.equals(first.leaderboard) and len(seen) == runs
    assert again(trials=6).trials == 6 and len(set(seen)) == count + 2
    assert first.study.best_value == min(again(trials=6).leaderboard["time_us"])
    assert not first.notes
    assert again().notes == [f"{count + 2} of the {count + 2} measurements come from an earlier run's journal."]


def test_stored_trials_serve_another_space_by_their_config(tmp_path):
    seen = []
    search(recording(seen), tmp_path / "journal", trials=12)
    board = search(recording(seen), tmp_path / "journal", trials=12, space={"base_n": [32, 64]}).leaderboard
    measured = [
        each.user_attrs["config"]
        for each in optuna.load_study(study_name=None, storage=open_storage(tmp_path / "journal")).trials
    ]
    assert len(measured) == len(set(seen)) and list(board["time_us"]) == list(board["base_n"])
    assert set(board["base_n"][~board["vendor_tiling"]]) <= {32, 64}


def test_problems_evaluators_and_predictions_never_mix(tmp_path):
    journal = tmp_path / "journal"
    search(recording([]), journal)
    search(recording([]), journal, l2="warm")
    search(recording([]), journal, repeats=2)
    for evaluator, time_us in ((lambda p, c: 1, 1), (lambda p, c: 2, 2)):
        assert search(evaluator, journal).best.time_us == time_us
    search("model", journal)
    board = search(recording([], factor=3), journal).leaderboard
    assert list(board["time_us"]) == list(3 * board["base_n"]) and set(board["source"]) == {"measured"}
    assert len(optuna.get_all_study_names(open_storage(journal))) == 7


def test_a_run_in_which_nothing_worked_is_tried_again(tmp_path):
    time_us = []
    evaluator = lambda problem, config: time_us[0]  # noqa: E731
    with pytest.raises(autotune.NoConfigError, match="IndexError"):
        search(evaluator, tmp_path / "journal")
    time_us.append(5)
    assert set(search(evaluator, tmp_path / "journal").leaderboard["time_us"]) == {5}


def test_searches_that_share_a_journal_share_the_work(tmp_path):
    seen, both_measure = [], Barrier(2, timeout=60)

    def evaluator(problem, config):
        seen.append(tuple(config.values()))
        if len(seen) <= 4:  # each search's warm-up, and then its first trial
            both_measure.wait()
        return config["base_n"]

    evaluator.identity = "shared"
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: search(evaluator, tmp_path / "journal", trials=10), range(2)))
    measured = results[0].study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    assert len(measured) == len(set(seen)) and all(each.trials in (10, 11) for each in results)
    assert all(set(each.leaderboard["reason"]) == {""} for each in results)


@pytest.mark.parametrize(("silent_seconds", "still_claimed"), [(0, True), (3600, False)])
def test_another_machines_claim_lasts_while_it_is_heard_from(silent_seconds, still_claimed):
    job = Search(make_problem(**SHAPE), SearchOptions(evaluator=recording([])))
    journal = Journal(open_storage(None), job.problem, job.target, job.evaluator)
    kernel, config = job.contenders()[0]
    claim = {"target": kernel.target, "kernel": kernel.name, "config": config, "host": "another machine"}
    claim["seen"] = time.time() - silent_seconds
    journal.study.add_trial(optuna.create_trial(state=optuna.trial.TrialState.RUNNING, user_attrs=claim))
    journal.run(job.contenders()[:1])
    assert (bool(journal.running), bool(journal.finished)) == (still_claimed, not still_claimed)


def test_a_journal_that_is_cut_off_is_completed_and_a_damaged_one_refused(tmp_path):
    path = tmp_path / "journal"
    times = list(search(recording([]), path).leaderboard["time_us"])
    whole = path.read_bytes()
    for cut in [3, len(whole) - 1, *np.random.default_rng(0).integers(len(whole), size=3)]:
        path.write_bytes(whole[:cut].replace(b'"process":[', b'"process":[99'))  # as if this process had died
        assert list(search(recording([]), path).leaderboard["time_us"]) == times
    path.write_bytes(whole.replace(b"step", b"stop"))
    with pytest.raises(autotune.InputError, match="damaged journal"):
        search(recording([]), path)


def test_a_later_format_is_refused(tmp_path):
    search(recording([]), tmp_path / "journal").study.set_user_attr("about", {"format": 2})
    with pytest.raises(autotune.InputError, match="format 2"):
        search(recording([]), tmp_path / "journal")


@pytest.mark.parametrize("options", [{}, {"dtype": "fp16", "chip": "910b3"}, {"dtype": "bf16"}])
def test_a_config_gives_its_number_back(options):
    job = Search(make_problem(**SHAPE, **options), SearchOptions(evaluator=recording([]), space={"unroll": [1, 2]}))
    numbers = np.random.default_rng(0).integers(job.space.legal, size=30)
    proposals = job.space.proposals(numbers)
    assert [number_of(job.space, each) for each in proposals] == list(numbers)
    assert number_of(job.space, Proposal(proposals[0].kernel, proposals[0].config | {"unroll": 3})) is None


def test_guided_follows_the_measurements_and_spends_no_trial_on_what_cannot_be_recommended():
    def device(problem, config):
        slowdown = (1.0 if config["unroll"] == 3 else 1.3) * (1.0 if config["l0c_buffers"] == 1 else 1.15)
        return predict(problem, to_records(config))["time_us"][0] * slowdown

    result = search(device, None, k=2048, n=4096, sampler="guided", trials=16, space={"unroll": [1, 2, 3, 4]})
    tried = result.leaderboard[~result.leaderboard["vendor_tiling"]].sort_values("trial")
    assert tried["admitted"].all() and len(tried[:8].drop_duplicates(["kernel", "base_m", "base_n"])) > 1
    assert (tried["unroll"][8:] == 3).all() and result.recommended.config["l0c_buffers"] == 1
