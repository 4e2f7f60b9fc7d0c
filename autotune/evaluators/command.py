"""`--evaluator command`: any program that prints microseconds on its last line."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from string import Formatter
from threading import Lock
from typing import Any

from filelock import FileLock

from ascend_kernels.config import FIELD_SPELLINGS, FIELDS
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import PROBLEM_FIELDS, Problem
from autotune.evaluators.base import Outcome, TrialError, timed
from autotune.evaluators.devices import DeviceEvaluator
from autotune.evaluators.process import last_line
from autotune.files.fingerprint import (
    BINARIES,
    digest,
    file_digest,
    files_named,
    names_in,
    sources_in,
    toolkit_identity,
)
from autotune.files.storage import journal_path
from autotune.options import SearchOptions
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import squash

_RUN_VALUES = ("device", "build")
_UNIT = re.compile(r"\s*([u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]s(ec)?|microseconds?)$", re.IGNORECASE)
_OUR_NAMES = (*PROBLEM_FIELDS, "kernel", *FIELDS, *_RUN_VALUES)


class Template:
    """A command line, split into words before any value goes in, so that a value never becomes two arguments."""

    def __init__(self, option: str, given: str | Sequence[Any], names: Sequence[str]):
        try:
            self.words = shlex.split(given) if isinstance(given, str) else [str(word) for word in given]
            fields = [field[1:] for word in self.words for field in Formatter().parse(word) if field[1] is not None]
        except (ValueError, TypeError) as error:
            raise InputError(f"{option}: {error}") from None
        if not self.words:
            raise InputError(f"{option} is empty")
        for name, spec, conversion in fields:
            if name not in names:
                raise unknown(f"{option} placeholder", name, names)
            if spec or conversion:
                raise InputError(f"{option}: write the placeholder as {{{name}}}, with no format")
        self.option, self.names = option, {name for name, _, _ in fields}

    def filled(self, values: Mapping[str, Any]) -> list[str]:
        texts = {name: str(value).lower() if isinstance(value, bool) else value for name, value in values.items()}
        return [word.format_map(texts) for word in self.words]

    def require_program(self) -> None:
        if "{" not in self.words[0] and not shutil.which(self.words[0]):
            raise InputError(f"{self.option}: {self.words[0]} is not found, or is not executable")


class CommandEvaluator(DeviceEvaluator):
    def __init__(self, options: SearchOptions):
        super().__init__(options)
        extras = [str(name) for name in options.space or {} if squash(name) not in FIELD_SPELLINGS]
        names = (*_OUR_NAMES, *extras)
        self._command = Template("command", options.command or "", names)
        self._build = Template("build_command", options.build_command, names) if options.build_command else None
        self._passed = self._command.names | (self._build.names if self._build else set())
        self.receives = {name for name in ("kernel", *FIELDS) if name in self._passed}
        for name in extras:
            if name in _OUR_NAMES:
                raise InputError(f"{name!r} cannot name an extra parameter")
            if name not in self._passed:
                error = unknown("parameter", name, ("kernel", *FIELDS))
                raise InputError(f"{error}, or put {{{name}}} in the command to make it a parameter of your own")
        self._caches = self._build is not None and "build" in self._build.names
        if "build" in self._command.names and not self._caches:
            raise InputError("the command uses {build}, so it needs a build_command that writes to {build}")
        if self._build and "device" in self._build.names:
            raise InputError("build_command cannot use {device}, since one build serves all devices")
        (self._build or self._command).require_program()
        if self._caches:
            self._command.require_program()

        self._build_sources = self._digests(self._build) if self._build else []
        self._sources, self._toolkit = self._digests(self._command), toolkit_identity()
        self._journal = journal_path(options.storage)
        self._failed_builds: dict[Path, TrialError] = {}
        self._in_place = Lock()
        self._last_build: list[str] | None = None

    def _digests(self, line: Template) -> list[str]:
        """Gives digests of the files that a line reads. What a build makes in place changes with every trial."""
        paths = files_named(line.words)
        if self._caches and line is self._build:  # it writes only to {build}, so the folders that it names are inputs
            paths += sources_in(name for word in line.words for name in names_in(word))
        elif self._build and not self._caches:
            built = self._build.words[1:]
            made = files_named([self._command.words[0], *(word for word in built if word in self._command.words)])
            outputs = files_named([word for before, word in pairwise(self._build.words) if before == "-o"])
            made = [path for path in made if not path.suffix or path == Path(self._command.words[0])] + outputs
            paths = [path for path in paths if path not in made and path.suffix not in BINARIES]
        return [file_digest(path) for path in paths]

    @property
    def identity(self) -> Any:
        build = self._build and [self._build.words, self._build_sources]
        command = [self._command.words, self._sources]
        return {"command": command, "build_command": build, "repeats": self.repeats} | self._toolkit

    def run_once(self, problem: Problem, proposal: Proposal, device: int | None) -> Outcome:
        values = problem.to_dict() | proposal.config | {"kernel": proposal.kernel.name, "device": device or 0}
        if self._build is None:
            return self._time(values, device)
        if self._caches:
            return self._time(values | {"build": self._cached_build(self._build, values)}, device)
        with self._in_place:  # any build may overwrite the one before, so only the last can be used again
            if (words := self._build.filled(values)) != self._last_build:
                self._last_build = None
                self.run("the build", words, None)
                self._last_build = words
            return self._time(values, device)

    def _time(self, values: Mapping[str, Any], device: int | None) -> Outcome:
        line = last_line(self.run("the command", self._command.filled(values), device).out)
        try:
            return timed(float(_UNIT.sub("", line)))
        except ValueError:
            raise TrialError(f"the command's last line is not a number of microseconds: {line!r}") from None

    def _cached_build(self, build: Template, values: Mapping[str, Any]) -> Path:
        cache = Path(f"{self._journal}.builds") if self._journal else self.scratch
        key = digest(
            [build.filled({**values, "build": ""}), self._build_sources, str(Path.cwd()), *self._toolkit.values()]
        )
        folder, complete = cache / key, cache / f"{key}.done"
        cache.mkdir(exist_ok=True)
        with FileLock(cache / f"{key}.lock"):
            if folder in self._failed_builds:
                raise self._failed_builds[folder]
            if not (complete.exists() and folder.is_dir()):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    self.run("the build", build.filled({**values, "build": folder}), None)
                except TrialError as error:
                    self._failed_builds[folder] = error
                    raise
                complete.touch()
        return folder
