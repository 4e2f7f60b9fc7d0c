import pytest

import autotune
from autotune.evaluators.named import make_evaluator
from autotune.options import SearchOptions
from stand_ins import calls, has_ended, wait_until, write_bench

SHAPE = {"m": 64, "k": 512, "n": 256}
SEARCH = "search --shape 64 512 256 --set kernel=swat --sampler grid --evaluator command"


def search(command, **options):
    usual = {"evaluator": "command", "command": command, "repeats": 1, "trials": 4, "sampler": "grid"}
    return autotune.search(**SHAPE | usual | options)


def test_the_last_line_decides_and_values_stay_single_arguments(run, tmp_path):
    write_bench(tmp_path, "print('warming up'); print(1000 - int(sys.argv[1]), 'us')")
    text = "two words; $(touch made) {m}"
    words = "./bench {base_n} {label} {trans_b} '{{k}} = {k}'"
    done = run(f"{SEARCH} --trials 4 --repeats 1 --json --command", words, "--set", f"label={text}")
    best = done.json["recommended"]
    assert best["source"] == "measured" and best["time_us"] == 1000 - best["config"]["base_n"]
    assert {call[1:] for call in calls(tmp_path)} == {(text, "true", "{k} = 512")} and not (tmp_path / "made").exists()
    assert best["config"]["label"] == text and "does not receive" in done.json["notes"][0]


def test_repeats_give_their_median(tmp_path):
    bench = write_bench(tmp_path, "print([90, 1, 7][len(open(LOG).readlines()) % 3])")
    assert set(search([bench, "{base_m}"], repeats=None, trials=1).leaderboard["time_us"]) == {7}


def test_failures_are_recorded_and_a_hang_takes_its_children_along(tmp_path):
    body = """
fault = len(open(LOG).readlines()) - 1  # after the warm-up
if fault == 1: sys.exit("no such device")
if fault == 2: os.kill(os.getpid(), 9)
if fault == 3:
    import subprocess
    children = [subprocess.Popen(["sleep", "600"], start_new_session=own).pid for own in (False, True)]
    print(*children, file=open(LOG + ".pids", "w"), flush=True)
    time.sleep(600)
print({4: "nan", 5: "PASS", 6: "0"}.get(fault, 5))
"""
    result = search([write_bench(tmp_path, body), "{kernel}", "{base_m}", "{base_n}"], timeout=2)
    reasons = result.leaderboard.sort_values("trial")["reason"]
    expected = ("status 1: no such device", "crashed", "timed out after 2 s", "nan", "not a number", "returned 0")
    assert all(words in reason for words, reason in zip(expected, reasons[:6], strict=True))
    assert result.recommended.time_us == 5
    wait_until(lambda: all(has_ended(int(pid)) for pid in (tmp_path / "bench.log.pids").read_text().split()))


@pytest.mark.parametrize("devices", [None, [1, 3]])
def test_a_device_runs_one_trial_at_a_time(tmp_path, monkeypatch, devices):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "0")
    body = """
assert os.environ["ASCEND_RT_VISIBLE_DEVICES"] == sys.argv[1]
os.mkdir(LOG + sys.argv[1])
while len(open(LOG).readlines()) < int(sys.argv[2]): time.sleep(0.01)  # until every device is busy
time.sleep(0.02)
os.rmdir(LOG + sys.argv[1])
print(5)
"""
    result = search([write_bench(tmp_path, body), "{device}", len(devices or [0]), "{base_n}"], devices=devices, jobs=4)
    assert set(result.leaderboard["reason"]) == {""}
    assert {int(call[0]) for call in calls(tmp_path)} == set(devices or [0])


def test_each_build_is_made_once_and_outlasts_the_run(tmp_path):
    build = write_bench(tmp_path, "open(sys.argv[2] + '/us', 'w').write(sys.argv[1])", "build")
    options = {"build_command": [build, "{base_m}", "{build}"], "storage": tmp_path / "journal", "devices": "0,1"}
    for k in (512, 1024):
        board = search("cat {build}/us", k=k, repeats=2, **options).leaderboard
        assert list(board["time_us"]) == list(board["base_m"])
    assert len(calls(tmp_path, "build")) == len({call[0] for call in calls(tmp_path, "build")}) > 1


def test_a_build_in_place_is_never_stale(tmp_path):
    build = write_bench(tmp_path, "assert sys.argv[1] != '64'; open(LOG + '.us', 'w').write(sys.argv[1])", "build")
    board = search(["cat", tmp_path / "build.log.us"], build_command=[build, "{base_m}"], devices="0,1").leaderboard
    built = board["base_m"] != 64
    assert list(board["time_us"][built]) == list(board["base_m"][built])
    assert set(board["reason"][~built]) == {"the build exited with status 1: AssertionError"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["./bench {base_mm}"], "did you mean 'base_m'"),
        (["./bench {m.real}"], "unknown command placeholder"),
        (["./bench {m"], "command: "),
        (["./bench 'open"], "closing quotation"),
        (["./absent {m}"], "not found"),
        (["{build}/bench"], "needs a build_command"),
        (["./bench {base_m}", "--set", "base_mm=16"], "did you mean 'base_m'"),
        (["./bench", "--devices", "0,0"], "each device once"),
        (["./bench", "--timeout", "nan"], "timeout must be"),
        (["./bench", "--repeats", "0"], "repeats must be"),
        (["./bench", "--evaluator", "model"], "command does nothing"),
        (["./bench", "--evaluator", "comand"], "did you mean 'command'"),
        (["./bench", "--storage", "bench"], "not an Optuna journal"),
        (["./bench", "--storage", "nosuch://"], "cannot open the nosuch storage"),
    ],
)
def test_bad_input_is_refused_before_any_trial(run, tmp_path, words, message):
    write_bench(tmp_path)
    done = run(f"{SEARCH} --command", *words)
    assert (done.status, done.err.count("\n"), calls(tmp_path)) == (2, 1, []) and message in done.err


def test_out_keeps_a_journal_and_a_measured_table(run, tmp_path):
    write_bench(tmp_path)
    assert run(f"{SEARCH} --trials 2 --repeats 1 --out out --command", "./bench {base_n}").status == 0
    assert (tmp_path / "out/trials.journal").stat().st_size and "measured" in (tmp_path / "out/summary.csv").read_text()


@pytest.mark.parametrize(
    "printed", ["41.5 \u03bcs", "41.5\u00b5s\r\n", "10%\r99%\r41.5", "run\r\x1b[K\x1b[32m41.5 us\x1b[0m\n\n"]
)
def test_a_time_is_read_as_a_terminal_shows_it(tmp_path, printed):
    bench = write_bench(tmp_path, f"sys.stdout.buffer.write({printed.encode()!r})")
    assert search([bench], trials=1, space={"kernel": "swat"}).recommended.time_us == 41.5


def test_a_flood_of_output_is_not_kept(tmp_path):
    body = "import stat; assert stat.S_ISFIFO(os.fstat(1).st_mode); print('x' * 20_000_000); print(7)"
    with make_evaluator(SearchOptions(evaluator="command", command=[bench := write_bench(tmp_path, body)])) as runner:
        printed = runner.run("the command", [str(bench)], None)
    assert printed.out.endswith("x\n7\n") and len(printed.out) < 3_000_000
