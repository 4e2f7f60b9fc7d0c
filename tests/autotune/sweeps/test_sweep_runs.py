"""Long runs: resuming, failing, locking, processes and clusters."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

import autotune
from autotune.table import python_module
from stand_ins import has_ended, wait_until, write_bench

SWEEP = "shapes: [[{from: 1, to: 40}, 256, 512], [[100, 200, 300, 400], 512, 512]]\n"
# Holds up one shape for as long as the file `hold` exists, and says which process waits.
WAITING_RULE = """
import os, pathlib, time

def rule(problem, config):
    here = pathlib.Path(__file__).parent
    while problem.m == 100 and (here / "hold").exists():
        (here / f"{os.getpid()}.waits").touch()
        time.sleep(0.05)
    return config.base_m > 0
"""


def outputs(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".saved" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """A sweep with the waiting rule, and what one process makes of it."""
    folder = tmp_path_factory.mktemp("held")
    (folder / "waiting_rule.py").write_text(WAITING_RULE)
    (folder / "sweep.yaml").write_text(SWEEP + "rules: [waiting_rule:rule]")
    autotune.sweep(folder / "sweep.yaml", out=folder / "serial", jobs=1)
    return folder


@pytest.fixture
def holding(held):
    (held / "hold").touch()
    yield held
    for path in (held / "hold", *held.glob("*.waits")):
        path.unlink(missing_ok=True)


def test_a_killed_sweep_resumes_to_the_same_bytes(holding, run):
    words = ["sweep", holding / "sweep.yaml", "--jobs", "2"]
    with subprocess.Popen([sys.executable, "-m", "autotune", *words], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: len(list(Path("out/.saved").glob("*.json"))) == 4 and any(holding.glob("*.waits")))
            second = run("sweep", holding / "sweep.yaml")
        finally:
            process.kill()
    assert (second.status, "in use" in second.err, Path("out/table.json").exists()) == (2, True, False)
    worker = int(next(holding.glob("*.waits")).stem)
    wait_for(lambda: not psutil.pid_exists(worker) or _is_zombie(worker))
    (holding / "hold").unlink()
    result = run("sweep --json", holding / "sweep.yaml").json
    assert (result["reused"], result["computed"]) == (4, 1)
    assert outputs("out") == outputs(holding / "serial")


def _is_zombie(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_dask_cluster_survives_a_killed_worker(holding, tmp_path):
    distributed = pytest.importorskip("distributed")

    def kill_the_waiting_worker():
        os.kill(int(wait_for(lambda: next(holding.glob("*.waits"), None)).stem), signal.SIGKILL)
        (holding / "hold").unlink()

    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **local) as cluster:
        (killer := threading.Thread(target=kill_the_waiting_worker)).start()
        result = autotune.sweep(holding / "sweep.yaml", out=tmp_path / "out", scheduler=cluster.scheduler_address)
        killer.join()
    assert not result.failures
    assert not (holding / "hold").exists()
    assert outputs(tmp_path / "out") == outputs(holding / "serial")


def test_a_saved_result_is_reused_only_if_all_matches(tmp_path):
    chip, allowed = tmp_path / "chip.yaml", [16, 32]

    def rule(problem, config):
        return config.base_m <= max(allowed)

    def reused(**changes):
        keys = {"shapes": [[32, 128, 128]], "chip": chip, "rules": [rule]} | changes
        return autotune.sweep(out=tmp_path / "out", overwrite=True, **keys).reused

    chip.write_text("base: 950pr\nconstants: {launch_us: 2}")
    assert [reused(), reused(), reused(search={"jobs": 2}), reused(shapes=[[32, 128, 128], [1, 64, 64]])] == [
        0,
        1,
        1,
        1,
    ]
    for change in ({"seed": 1}, {"space": {"base_n": 64}}, {"l2": "warm"}, {"rules": []}):
        assert [reused(**change), reused()] == [0, 0]
    chip.write_text("base: 950pr\nconstants: {launch_us: 3}")
    assert reused() == 0
    allowed.pop()
    assert reused() == 0
    assert len(list((tmp_path / "out/leaderboards").iterdir())) == 1


def test_a_damaged_saved_result_is_redone(tmp_path):
    def sweep():
        return autotune.sweep(shapes=[[32, 128, 128]], out=tmp_path, overwrite=True)

    sweep()
    whole, saved, board = outputs(tmp_path), next(tmp_path.glob(".saved/*.json")), next(tmp_path.glob("lead*/*"))
    damages = [
        (saved, lambda text: text[:-1]),
        (saved, lambda text: text.replace('"format_version": 1', '"format_version": 9')),
        (saved, lambda text: text.replace('"m_max": 32', '"m_max": 33')),
        (board, lambda text: text[:-9]),
    ]
    for path, damage in damages:
        path.write_text(damage(path.read_text()))
        assert (sweep().computed, outputs(tmp_path)) == (1, whole)


def test_one_failing_shape_leaves_the_rest(run):
    Path("sweep.yaml").write_text("shapes: [{name: bad, shape: 8x64x64, space: {base_m: 4000}}, [8, 64, 128]]")
    result = run("sweep sweep.yaml")
    assert (result.status, "bad m=8" in result.err, "INCOMPLETE" in result.out) == (1, True, True)
    table = autotune.load_table("out")
    assert (table.complete, bool(table.lookup(m=8, k=64, n=128))) == (False, True)
    with pytest.raises(LookupError, match="incomplete"):
        table.lookup(m=8, k=64, n=64)


def test_an_m_without_a_legal_config_is_a_gap(tmp_path):
    rules = [lambda problem, config: (config.base_m > 0) & (problem.m != 37)]
    table = autotune.sweep(shapes=[[range(33, 49), 64, 64]], rules=rules, out=tmp_path).table
    assert [m for m in range(33, 49) if not table.lookup(m=m, k=64, n=64, default=None)] == [37]
    assert table.data["failures"][0]["error"] == "no legal config for m 37"


def test_another_jobs_table_needs_overwrite(run):
    Path("sweep.yaml").write_text("shapes: [[8, 64, 64]]")
    assert [run("sweep sweep.yaml").status for _ in range(2)] == [0, 0]
    before = outputs("out")
    refused = run("search --shape 9 64 64 --out out")
    assert (refused.status, "--overwrite" in refused.err, outputs("out")) == (2, True, before)
    with FileLock("out/.saved/lock"):
        assert "in use" in run("search --shape 9 64 64 --out out --overwrite").err
    Path("out/leaderboards/mine.csv").touch()
    assert run("search --shape 9 64 64 --out out --overwrite").status == 0
    assert sorted(path.name[:3] for path in Path("out/leaderboards").iterdir()) == ["m9_", "min"]
    assert run("sweep sweep.yaml").status == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [("table.json", b'\n "format_version"'), ("best_configs.py", b"def lookup"), ("summary.csv", b"calls,leaderboard")],
)
def test_a_full_disk_leaves_the_previous_table_whole(run, monkeypatch, name, content):
    run("search --shape 8 64 64 --out out")
    before, sync = Path("out/table.json").read_bytes(), os.fsync

    def full_at_that_file(descriptor):
        if any(content in path.read_bytes() for path in Path("out").glob(".*.tmp")):
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", full_at_that_file)
    result = run("search --shape 9 64 64 --out out --overwrite")
    assert (result.status, f"{name}: No space left" in result.err) == (2, True)
    assert json.loads(before) == autotune.load_table("out").data
    assert Path("out/best_configs.py").read_text() == python_module(autotune.load_table("out"))


def test_ending_a_sweep_ends_the_program_that_it_measures(tmp_path):
    bench = write_bench(tmp_path, "open(LOG + '.pid', 'w').write(str(os.getpid())); time.sleep(100)")
    (tmp_path / "sweep.yaml").write_text(f"shapes: [8x64x64]\nevaluator: command\ncommand: '{bench} {{base_m}}'")
    pid = tmp_path / "bench.log.pid"
    with subprocess.Popen([sys.executable, "-m", "autotune", "sweep", "sweep.yaml"], cwd=tmp_path) as sweep:
        wait_until(lambda: pid.exists() and pid.read_text())
        sweep.terminate()
    assert (sweep.returncode, has_ended(int(pid.read_text()))) == (143, True)
