"""A Dask cluster that falls apart in the middle of a sweep."""

import threading

import pytest

import autotune
from autotune.sweeps import workers
from stand_ins import wait_until

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

RULE = """
import pathlib, time

def rule(problem, config):
    here = pathlib.Path(__file__).parent
    while problem.m == 8 and (here / "hold").exists():
        (here / "waits").touch()
        time.sleep(0.02)
    return config.base_m > 0
"""


@pytest.mark.parametrize(("lost", "cause"), [("workers", "has had no worker"), ("scheduler", "lost the Dask")])
def test_the_sweep_says_so_and_resumes(tmp_path, monkeypatch, lost, cause):
    (tmp_path / f"held_for_{lost}.py").write_text(RULE)
    (sweep := tmp_path / "sweep.yaml").write_text(f"shapes: [16x64x64, 8x64x64]\nrules: [held_for_{lost}:rule]")
    (tmp_path / "hold").touch()
    monkeypatch.setattr(workers, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 3)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "local_directory": str(tmp_path)}

    def lose():
        wait_until(lambda: (tmp_path / "waits").exists() and any(tmp_path.glob("out/leaderboards/*.csv")))
        if lost == "workers":
            monkeypatch.setattr(workers, "_WORKERLESS_SECONDS", 0.5)
            cluster.sync(cluster.scheduler.remove_worker, cluster.workers[0].address, stimulus_id="test")
        else:
            cluster.sync(cluster.scheduler.close)

    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),  # for which a worker calls a lost scheduler
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **local) as cluster,
    ):
        (loser := threading.Thread(target=lose, daemon=True)).start()
        try:
            result = autotune.sweep(sweep, out=tmp_path / "out", scheduler=cluster.scheduler_address)
        finally:
            (tmp_path / "hold").unlink()
        loser.join()
    assert [cause in each["error"] for each in result.failures] == [True]
    again = autotune.sweep(sweep, out=tmp_path / "out")
    assert (again.reused, again.computed, again.table.complete) == (1, 1, True)
