"""Runs a program without a shell, and keeps the end of what it prints."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import IO

_KEPT_BYTES = 2**20  # of each stream, from its end
_READ_BYTES = 2**16
_OUR_LINE = re.compile(rb"\[autotune\] [^\n]{0,4000}\n")  # kept wherever in a stream it is
_OUR_LINE_BYTES = 4096
_OUR_LINES = 64
_DRAIN_SECONDS = 5  # only a process that escaped being killed holds a pipe open for this long
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class TrialError(Exception):
    """A run gave no time. The message is recorded as the trial's reason."""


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


def device_variables(device: int | None) -> dict[str, str]:
    """Gives the environment under which a program sees only this device, as device 0."""
    return {} if device is None else {"ASCEND_RT_VISIBLE_DEVICES": str(device)}


def run_program(
    name: str,
    words: Sequence[str],
    *,
    timeout: float,
    wait: Callable[[subprocess.Popen, float], int | None],
    variables: Mapping[str, str],
    cwd: Path | None = None,
) -> Printed:
    """Raises TrialError unless the program exits with status 0.

    `wait(process, deadline)` gives that status, or None once the deadline has passed, and ends all that still runs.
    """
    pipe, env = subprocess.PIPE, {**os.environ, **variables}
    try:
        process = subprocess.Popen(
            words, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise TrialError(f"{name} could not start: {error}") from None
    assert process.stdout and process.stderr
    out, err = _Tail(process.stdout), _Tail(process.stderr)
    status = wait(process, time.monotonic() + timeout)
    printed = Printed(out.text(), err.text())
    if status is None:
        raise TrialError(f"{name} timed out after {timeout:g} s")
    if status:
        ending = f"exited with status {status}" if status > 0 else f"crashed ({signal.strsignal(-status)})"
        raise TrialError(f"{name} {ending}: {printed.last_words}")
    return printed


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
                        self._ours.update(dict.fromkeys(_OUR_LINE.findall(self._end, 0, _KEPT_BYTES + _OUR_LINE_BYTES)))
                    del self._end[:_KEPT_BYTES]

    def text(self) -> str:
        self._reader.join(_DRAIN_SECONDS)
        return b"".join([*self._ours, bytes(self._end)]).decode(errors="replace")
