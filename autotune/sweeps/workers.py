"""Runs tasks in this process, in joblib's processes or on a Dask cluster."""

import gc
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from autotune.files.plugins import importing_from
from autotune.sweeps.fingerprints import code_fingerprint
from autotune.sweeps.ranges.fill import Piece, PieceMaker
from autotune.sweeps.tasks import Task
from autotune.sweeps.worker_start import start_worker
from hwmodel.support.errors import InputError, NoConfigError

Finished = Iterator[tuple[str, Piece | str]]  # each task's key, with its piece or why it failed
_WORTH_PROCESSES = 6.0  # of Task.cost: below this, starting them takes longer than they save
_CONNECT_SECONDS = 10


def outcomes(tasks: Mapping[str, Task], jobs: int | None, client: Any) -> Finished:
    """In the order in which they finish. Tasks that measure share the devices, so they run here, one at a time."""
    costliest_first = sorted(tasks.items(), key=lambda each: -each[1].cost)
    shared = {key: task for key, task in costliest_first if not task.measures}
    if jobs is None:
        jobs = -1 if sum(task.cost for task in shared.values()) > _WORTH_PROCESSES else 1
    if client is None and (jobs == 1 or len(shared) < 2):
        shared = {}
    if shared:
        yield from _in_parallel(shared, jobs, client)
    yield from (_outcome(key, task) for key, task in tasks.items() if key not in shared)


def _in_parallel(tasks: Mapping[str, Task], jobs: int, client: Any) -> Finished:
    from joblib import Parallel, delayed, effective_n_jobs, parallel_config

    code, left = code_fingerprint() if client else None, set(tasks)
    if client:
        backend = parallel_config("dask", n_jobs=-1, client=client)
    else:
        count = min(effective_n_jobs(jobs), len(tasks))
        backend = parallel_config(
            "loky", n_jobs=count, initializer=start_worker, initargs=(os.getpid(), gc.get_threshold()[0])
        )
    with backend:
        calls = (delayed(_outcome)(key, task, code) for key, task in tasks.items())
        try:
            for key, outcome in Parallel(return_as="generator_unordered", batch_size=1)(calls):
                left.remove(key)
                yield key, outcome
        except BrokenExecutor:
            yield from ((key, "a worker process died, perhaps for want of memory") for key in left)


def _outcome(key: str, task: Task, code: str | None = None) -> tuple[str, Piece | str]:
    if code and code != code_fingerprint():
        return key, "the worker has another version of autotune or Optuna"
    try:
        with importing_from(task.folder):
            return key, PieceMaker(task).make()
    except (InputError, NoConfigError) as error:
        return key, str(error)
    except Exception as error:  # of a user's sampler, say; the other shapes go on
        return key, f"{type(error).__name__}: {error}"


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A Dask client, or None without a scheduler."""
    with ExitStack() as stack:
        client = None
        try:
            if scheduler is not None:
                from distributed import Client

                client = stack.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS))
                client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
        except (OSError, ValueError) as error:
            raise InputError(f"cannot use the Dask scheduler {scheduler}: {error}") from None
        yield client
