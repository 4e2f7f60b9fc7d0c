"""Builds and times one config with the user's command lines."""

from __future__ import annotations

import math
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from threading import Lock
from typing import Any

from .programs import Printed, TrialError, last_line

_UNIT = re.compile(r"\s*([u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]s(ec)?|microseconds?)$", re.IGNORECASE)


def filled(words: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """Puts the values into a line that is already split, so that no value becomes two arguments."""
    texts = {name: str(value).lower() if isinstance(value, bool) else value for name, value in values.items()}
    return [word.format_map(texts) for word in words]


def checked_time(time_us: float) -> float:
    if not (math.isfinite(time_us) and time_us > 0):
        raise TrialError(f"the evaluator returned {time_us}")
    return time_us


def printed_time(name: str, printed: Printed) -> float:
    """Reads the microseconds on the last line of a program's output."""
    line = last_line(printed.out)
    try:
        return checked_time(float(_UNIT.sub("", line)))
    except ValueError:
        raise TrialError(f"{name}'s last line is not a number of microseconds: {line!r}") from None


class Commands:
    def __init__(
        self,
        command: Sequence[str],
        build: Sequence[str] | None,
        run: Callable[[str, Sequence[str], int | None], Printed],
        build_folder: Callable[[list[str]], Path] | None,
        lock: Callable[[Path], AbstractContextManager[Any]] = nullcontext,
    ):
        """`build_folder` names the folder for a build line; None if builds are made in place.

        `lock` keeps other threads and processes from making the same build at the same time.
        """
        self._command, self._build, self._run = command, build, run
        self._build_folder, self._lock = build_folder, lock
        self._failed_builds: dict[Path, TrialError] = {}
        self._in_place = Lock()
        self._last_build: list[str] | None = None

    def time_us(self, values: Mapping[str, Any], device: int | None) -> float:
        """Runs the command once, after its build if that is missing. Raises TrialError where there is no time."""
        values = {**values, "device": device or 0}
        if not self._build:
            return self._time(values, device)
        if self._build_folder:
            folder = self._build_folder(filled(self._build, {**values, "build": ""}))
            self._build_once(filled(self._build, {**values, "build": folder}), folder)
            return self._time({**values, "build": folder}, device)
        with self._in_place:  # any build may overwrite the one before, so only the last can be used again
            if (words := filled(self._build, values)) != self._last_build:
                self._last_build = None
                self._run("the build", words, None)
                self._last_build = words
            return self._time(values, device)

    def _time(self, values: Mapping[str, Any], device: int | None) -> float:
        return printed_time("the command", self._run("the command", filled(self._command, values), device))

    def _build_once(self, words: Sequence[str], folder: Path) -> None:
        complete = folder.with_suffix(".done")
        folder.parent.mkdir(exist_ok=True)
        with self._lock(folder.with_suffix(".lock")):
            if folder in self._failed_builds:
                raise self._failed_builds[folder]
            if not (complete.exists() and folder.is_dir()):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    self._run("the build", words, None)
                except TrialError as error:
                    self._failed_builds[folder] = error
                    raise
                complete.touch()
