"""`--evaluator command`: any program that prints microseconds on its last line."""

import shlex
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from string import Formatter
from typing import Any

from filelock import FileLock

from ascend_kernels.config import FIELD_SPELLINGS, FIELDS
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import PROBLEM_FIELDS, Problem
from autotune.evaluators.base import Outcome
from autotune.evaluators.devices import DeviceEvaluator
from autotune.evaluators.portable.commands import Commands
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

    def require_program(self) -> None:
        if "{" not in self.words[0] and not shutil.which(self.words[0]):
            raise InputError(f"{self.option}: {self.words[0]} is not found, or is not executable")


class CommandLines:
    """The user's command and build command, checked against each other. Their programs need not be on this machine."""

    def __init__(self, options: SearchOptions):
        extras = [str(name) for name in options.space or {} if squash(name) not in FIELD_SPELLINGS]
        names = (*_OUR_NAMES, *extras)
        self.command = Template("command", options.command or "", names)
        self.build = Template("build_command", options.build_command, names) if options.build_command else None
        self.names = self.command.names | (self.build.names if self.build else set())
        self.receives = {name for name in ("kernel", *FIELDS) if name in self.names}
        for name in extras:
            if name in _OUR_NAMES:
                raise InputError(f"{name!r} cannot name an extra parameter")
            if name not in self.names:
                error = unknown("parameter", name, ("kernel", *FIELDS))
                raise InputError(f"{error}, or put {{{name}}} in the command to make it a parameter of your own")
        self.builds_into_folder = self.build is not None and "build" in self.build.names
        if "build" in self.command.names and not self.builds_into_folder:
            raise InputError("the command uses {build}, so it needs a build_command that writes to {build}")
        if self.build and "device" in self.build.names:
            raise InputError("build_command cannot use {device}, since one build serves all devices")


class CommandEvaluator(DeviceEvaluator):
    def __init__(self, options: SearchOptions):
        super().__init__(options)
        lines = CommandLines(options)
        self._command, self._build, self._caches = lines.command, lines.build, lines.builds_into_folder
        self.receives = lines.receives
        (self._build or self._command).require_program()
        if self._caches:
            self._command.require_program()

        self._build_sources = self._digests(self._build) if self._build else []
        self._sources, self._toolkit = self._digests(self._command), toolkit_identity()
        self._journal = journal_path(options.storage)
        build, folder = self._build.words if self._build else None, self._build_folder if self._caches else None
        self._commands = Commands(self._command.words, build, self.run, folder, FileLock)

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
        values = problem.to_dict() | proposal.config | {"kernel": proposal.kernel.name}
        return Outcome(self._commands.time_us(values, device))

    def _build_folder(self, words: list[str]) -> Path:
        cache = Path(f"{self._journal}.builds") if self._journal else self.scratch
        return cache / digest([words, self._build_sources, str(Path.cwd()), *self._toolkit.values()])
