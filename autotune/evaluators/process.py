"""Waits for programs within a time limit, and so that none of them outlives this process."""

import json
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Event

import psutil

from autotune.evaluators import guard

_POLL_SECONDS = 0.1


class Guard:
    """A small process that ends our programs and removes their scratch folder, even after `kill -9`."""

    def __init__(self, scratch: Path):
        words = [sys.executable, "-P", guard.__file__, str(scratch)]
        self._process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0, start_new_session=True
        )

    def watch(self, leader: int, processes: Iterable[psutil.Process] | None) -> None:
        """Adds processes to a program's tree. None says that the program has ended."""
        assert self._process.stdin
        pids = None if processes is None else [each.pid for each in processes]
        with suppress(BrokenPipeError):  # somebody killed the guard, which is no reason to stop measuring
            self._process.stdin.write(json.dumps([leader, pids]).encode() + b"\n")

    def close(self) -> None:
        """Ends it without waiting for its start-up, as all that it guards has ended."""
        self._process.kill()
        self._process.communicate()


def wait_for_tree(process: subprocess.Popen, deadline: float, stop: Event, watcher: Guard) -> int | None:
    """Gives the program's status, or None if it ran out of time. Nothing that it started is left running."""
    leader = psutil.Process(process.pid)
    tree = {leader}  # noted on the way, since descendants may leave the group and lose their parent
    try:
        watcher.watch(process.pid, tree)
        while time.monotonic() < deadline and not stop.is_set():
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)
            with suppress(psutil.Error):
                if new := set(leader.children(recursive=True)) - tree:
                    tree |= new
                    watcher.watch(process.pid, new)
        return None
    finally:
        guard.end_tree(process.pid, tree)
        watcher.watch(process.pid, None)
        process.wait()
