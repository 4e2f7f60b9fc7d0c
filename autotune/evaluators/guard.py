"""Ends a program with all that it started. Run as a script, it does so for a parent that was killed.

The script reads a JSON line for each change: [leader, descendants] for a program that runs, [leader, null] once it has
ended. The system closes the pipe however the parent dies. The script then also removes the folder in its argument.
"""

import json
import os
import shutil
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil


def end_tree(leader: int, known: Iterable[psutil.Process]) -> None:
    """Kills the leader's process group, and these processes and their children, which may have left the group."""
    doomed = set(known)
    for process in list(doomed):
        with suppress(psutil.Error):
            doomed.update(process.children(recursive=True))
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()


def _guard(scratch: str) -> None:
    running: dict[int, set[psutil.Process]] = {}
    for leader, descendants in map(json.loads, sys.stdin):
        if descendants is None:
            running.pop(leader, None)
            continue
        known = running.setdefault(leader, set())
        for pid in descendants:
            with suppress(psutil.Error):
                known.add(psutil.Process(pid))
    for leader, known in running.items():
        end_tree(leader, known)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _guard(sys.argv[1])
