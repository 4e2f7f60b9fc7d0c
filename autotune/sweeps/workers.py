"""Runs assignments in this process, in joblib's processes or on a Dask cluster."""

import gc
import logging
import os
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from uuid import uuid4

from autotune.files.plugins import importing_from
from autotune.sweeps.assignments import Assignment
from autotune.sweeps.fingerprints import code_fingerprint
from autotune.sweeps.ranges.fill import Section, SectionMaker
from autotune.sweeps.worker_start import start_worker
from hwmodel.support.errors import InputError, NoConfigError

Finished = Iterator[tuple[str, Section | str]]  # each assignment's key, with its section or why it failed
_WORTH_PROCESSES = 6.0  # of Assignment.cost: below this, starting them takes longer than they save
_CONNECT_SECONDS = 10
_WORKERLESS_SECONDS = 20  # in which a cluster may restart its workers
_SILENT_SECONDS = 60  # after which a scheduler that does not answer counts as lost
_POLL_SECONDS = 1


def outcomes(assignments: Mapping[str, Assignment], jobs: int | None, client: Any) -> Finished:
    """In the order in which they finish. Those that measure share the devices, so they run here, one at a time."""
    costliest_first = sorted(assignments.items(), key=lambda each: -each[1].cost)
    shared = {key: assignment for key, assignment in costliest_first if not assignment.measures}
    if jobs is None:
        jobs = -1 if sum(assignment.cost for assignment in shared.values()) > _WORTH_PROCESSES else 1
    if client is None and (jobs == 1 or len(shared) < 2):
        shared = {}
    if shared:
        yield from _on_cluster(shared, client) if client else _in_parallel(shared, jobs)
    yield from (_outcome(key, assignment) for key, assignment in assignments.items() if key not in shared)


def processes(jobs: int, most: int) -> AbstractContextManager[Any]:
    """Makes joblib use `jobs` processes, but no more than `most`. They end when this one does."""
    from joblib import effective_n_jobs, parallel_config

    count, arguments = min(effective_n_jobs(jobs), most), (os.getpid(), gc.get_threshold()[0])
    return parallel_config("loky", n_jobs=count, initializer=start_worker, initargs=arguments)


def _in_parallel(assignments: Mapping[str, Assignment], jobs: int) -> Finished:
    from joblib import Parallel, delayed

    left = set(assignments)
    with processes(jobs, len(assignments)):
        calls = (delayed(_outcome)(key, assignment) for key, assignment in assignments.items())
        try:
            for key, outcome in Parallel(return_as="generator_unordered", batch_size=1)(calls):
                left.remove(key)
                yield key, outcome
        except BrokenExecutor:
            yield from ((key, "a worker process died, perhaps for want of memory") for key in left)


def _on_cluster(assignments: Mapping[str, Assignment], client: Any) -> Finished:
    """If the cluster loses its scheduler or all its workers, the assignments that are left fail and say so."""
    from distributed import KilledWorker, wait

    left, code = dict(assignments), code_fingerprint()
    cause = f"the Dask cluster has had no worker for {_WORKERLESS_SECONDS} s"
    try:
        # In a partial, an assignment is opaque to Dask, which would otherwise rebuild the dataclasses in it.
        calls = {key: partial(_outcome, key, assignment, code) for key, assignment in assignments.items()}
        futures = {key: client.submit(call, key=f"autotune-{uuid4()}") for key, call in calls.items()}
        last_worker = time.monotonic()
        while left and time.monotonic() - last_worker < _WORKERLESS_SECONDS:
            with suppress(TimeoutError):
                wait([futures[key] for key in left], _POLL_SECONDS, "FIRST_COMPLETED")
            for key in [key for key in left if futures[key].done()]:
                try:
                    yield futures[key].result(_CONNECT_SECONDS)
                except TimeoutError:  # its worker was lost with the result, which another will work out again
                    continue
                except KilledWorker:
                    yield key, "each Dask worker that tried it died, perhaps for want of memory"
                except ImportError as error:
                    yield key, f"the Dask worker lacks a module: {error}"
                del left[key]
            if left and client.sync(client.scheduler.ncores, callback_timeout=_SILENT_SECONDS):
                last_worker = time.monotonic()
    except Exception as error:  # Dask has many errors for a connection that is gone
        cause = f"lost the Dask scheduler ({type(error).__name__})"
    yield from ((key, f"{cause}; run the sweep again to finish it") for key in left)


def _outcome(key: str, assignment: Assignment, code: str | None = None) -> tuple[str, Section | str]:
    if code and code != code_fingerprint():
        return key, "the worker has another version of autotune or Optuna"
    try:
        with importing_from(assignment.folder):
            return key, SectionMaker(assignment).make()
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

                # It logs a traceback for a lost scheduler, which we report ourselves.
                log = logging.getLogger("distributed.client")
                stack.callback(log.setLevel, log.level)
                log.setLevel(logging.CRITICAL)
                client = stack.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS))
                client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
        except (OSError, ValueError) as error:
            raise InputError(f"cannot use the Dask scheduler {scheduler}: {error}") from None
        yield client
