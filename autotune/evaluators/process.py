"""Runs one program, without a shell and within a time limit."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event
from typing import IO

import psutil

from autotune.evaluators.base import TrialError

_KEPT_BYTES = 2**20  # of each stream, from its end
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Printed:
    out: str
    err: str

    @property
    def last_words(self) -> str:
        return last_line(self.err) or last_line(self.out) or "it printed nothing"


def last_line(text: str) -> str:
    """Made short and safe to show on a terminal."""
    line = text.strip().rpartition("\n")[2].strip()[-200:]
    return "".join(each if each.isprintable() else " " for each in line)


def run_program(
    name: str, words: Sequence[str], *, timeout: float, stop: Event, env: Mapping[str, str], cwd: Path | None = None
) -> Printed:
    """Raises TrialError unless the program exits with status 0. Nothing that it started is left running."""
    # Files and not pipes, which a child that outlives the program would hold open.
    with TemporaryFile() as out, TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                words, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise TrialError(f"{name} could not start: {error}") from None
        status = _wait(process, time.monotonic() + timeout, stop)
        printed = Printed(_tail(out), _tail(err))
    if status is None:
        raise TrialError(f"{name} timed out after {timeout:g} s")
    if status:
        ending = f"exited with status {status}" if status > 0 else f"crashed ({signal.strsignal(-status)})"
        raise TrialError(f"{name} {ending}: {printed.last_words}")
    return printed


def _wait(process: subprocess.Popen, deadline: float, stop: Event) -> int | None:
    descendants: set[psutil.Process] = set()  # noted on the way, since they may leave the group and lose their parent
    try:
        while time.monotonic() < deadline and not stop.is_set():
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)
            with suppress(psutil.Error):
                descendants.update(psutil.Process(process.pid).children(recursive=True))
        return None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
        process.wait()


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _KEPT_BYTES))
    return file.read().decode(errors="replace")
