"""Runs programs without a shell, within a time limit, and so that none of them outlives this process."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import IO

import psutil

from autotune.evaluators import guard
from autotune.evaluators.base import TrialError

_KEPT_BYTES = 2**20  # of each stream, from its end
_READ_BYTES = 2**16
_OUR_LINE = re.compile(rb"\[autotune\] [^\n]{0,4000}\n")  # kept wherever in a stream it is
_OUR_LINE_BYTES = 4096
_OUR_LINES = 64
_POLL_SECONDS = 0.1
_DRAIN_SECONDS = 5  # only a process that escaped being killed holds a pipe open for this long
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


@dataclass(frozen=True)
class Printed:
    out: str
    err: str

    @property
    def last_words(self) -> str:
        return last_line(self.err) or last_line(self.out) or "it printed nothing"


def last_line(text: str) -> str:
    """Gives the last line that a terminal would show, made short and safe to print."""
    lines = _TERMINAL_CODE.sub("", text).strip().splitlines() or [""]
    return "".join(each if each.isprintable() else " " for each in lines[-1].strip()[-200:])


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


def run_program(
    name: str,
    words: Sequence[str],
    *,
    timeout: float,
    stop: Event,
    guard: Guard,
    env: Mapping[str, str],
    cwd: Path | None = None,
) -> Printed:
    """Raises TrialError unless the program exits with status 0. Nothing that it started is left running."""
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            words, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise TrialError(f"{name} could not start: {error}") from None
    assert process.stdout and process.stderr
    out, err = _Tail(process.stdout), _Tail(process.stderr)
    status = _wait(process, time.monotonic() + timeout, stop, guard)
    printed = Printed(out.text(), err.text())
    if status is None:
        raise TrialError(f"{name} timed out after {timeout:g} s")
    if status:
        ending = f"exited with status {status}" if status > 0 else f"crashed ({signal.strsignal(-status)})"
        raise TrialError(f"{name} {ending}: {printed.last_words}")
    return printed


def _wait(process: subprocess.Popen, deadline: float, stop: Event, watcher: Guard) -> int | None:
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


class _Tail:
    """Reads a pipe as it fills, and keeps only its end and the lines that start with `[autotune]`."""

    def __init__(self, pipe: IO[bytes]):
        self._end = bytearray()
        self._ours: dict[bytes, None] = {}  # of what was dropped, in order and without repeats
        self._reader = Thread(target=self._read, args=(pipe,), daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), _READ_BYTES):
                self._end += chunk
                if len(self._end) > 2 * _KEPT_BYTES:
                    if len(self._ours) < _OUR_LINES:
                        self._ours |= dict.fromkeys(_OUR_LINE.findall(self._end, 0, _KEPT_BYTES + _OUR_LINE_BYTES))
                    del self._end[:_KEPT_BYTES]

    def text(self) -> str:
        self._reader.join(_DRAIN_SECONDS)
        return b"".join([*self._ours, bytes(self._end)]).decode(errors="replace")
