"""`--evaluator msprof`: the vendor's launchers, run under the profiler with each candidate's tiling."""

import os
import re
import shutil
from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ascend_kernels.kernel import Kernel, Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets.cann_samples.data_files import (
    NPU_OUTPUT,
    check_output,
    launcher_arguments,
    require_program,
    write_inputs,
)
from ascend_kernels.targets.cann_samples.structs import packed_tiling
from autotune.evaluators.base import Outcome, Tried
from autotune.evaluators.devices import DeviceEvaluator
from autotune.evaluators.portable.programs import Printed, TrialError
from autotune.files.fingerprint import file_digest, toolkit_identity
from autotune.options import SearchOptions
from autotune.profiles.msprof import Launch, read_op_summary
from hwmodel.instructions import PIPE_NAMES
from hwmodel.support.errors import InputError

ECHOED = "tiling_echoed"  # a leaderboard column
_ECHO = re.compile(r"\[autotune\] tiling ([0-9a-f]*)")
_DUMP_ENTRY = re.compile(r"^  (\w+) *: (\d+)\s*$", re.MULTILINE)
_DATA_FOLDERS = ("input", "output")
_LIBRARIES = ("*.so*", "lib*/*.so*")
_VENDOR_CHECK = "verify_result.py"
_SUMMARIES = "PROF_*/mindstudio_profiler_output/op_summary_*.csv"


class MsprofEvaluator(DeviceEvaluator):
    takes_extras = False

    def __init__(self, options: SearchOptions):
        super().__init__(options)
        self._launchers = Path(options.launchers or "").absolute()
        if not self._launchers.is_dir():
            raise InputError(f"launchers: {options.launchers} is not a folder")
        if not (msprof := shutil.which("msprof")):
            raise InputError("msprof is not on the PATH; source CANN's set_env.sh first")
        self._msprof = str(Path(msprof).absolute())

    @cached_property
    def _programs(self) -> dict[str, Path]:
        files = (path for path in self._launchers.iterdir() if path.is_file() and not path.suffix)
        return {path.name: path for path in files if os.access(path, os.X_OK)}

    @cached_property
    def identity(self) -> Any:
        libraries = (path for pattern in _LIBRARIES for path in self._launchers.glob(pattern) if path.is_file())
        files = {str(path.relative_to(self._launchers)): path for path in (*self._programs.values(), *libraries)}
        digests = {name: file_digest(path) for name, path in files.items()}
        return {"msprof": digests, "repeats": self.repeats} | toolkit_identity()

    def runnable(self, problem: Problem, kernels: Sequence[Kernel]) -> tuple[Kernel, ...]:
        """The kernels whose executable is in the folder."""
        names = {kernel: kernel.executable(problem) for kernel in kernels if kernel.executable}
        if not names:
            raise InputError("msprof runs the launchers of cann-samples; for other targets, use the command evaluator")
        require_program(problem)
        if not (found := tuple(kernel for kernel, name in names.items() if name in self._programs)):
            below = [path.parent for name in names.values() for path in self._launchers.glob(f"*/{name}")]
            hint = f"; give --launchers {below[0]}" if below else ""
            raise InputError(f"{self._launchers} has no executable named {' or '.join(names.values())}{hint}")
        return found

    def tunable(self, kernels: Sequence[Kernel], defaults: Tried) -> tuple[Kernel, ...]:
        """An unedited launcher ignores our tilings. One that has not run yet is taken to be like the others."""
        echoed = {proposal.kernel: outcome.notes.get(ECHOED) for proposal, outcome in defaults}
        if False not in echoed.values():
            return tuple(kernels)
        return tuple(kernel for kernel in kernels if echoed.get(kernel, True in echoed.values()))

    def run_key(self, problem: Problem, proposal: Proposal) -> Hashable:
        kernel, config = proposal
        return kernel.name, config["layout"], repr(kernel.tiling_data(problem, config))

    def prepare(self, problem: Problem, proposals: Sequence[Proposal]) -> None:
        for layout in {each.config["layout"] for each in proposals}:
            if not (self.scratch / layout).exists():
                write_inputs(problem, layout, self.scratch / layout)

    def run_once(self, problem: Problem, proposal: Proposal, device: int | None) -> Outcome:
        kernel, config = proposal
        assert kernel.executable
        program, fields = kernel.executable(problem), kernel.tiling_data(problem, config)
        folder = self._working_copy(device, config["layout"])
        tiling, profile = folder / "input/tiling.bin", folder / "output/profile"
        tiling.write_bytes(packed_tiling(kernel, fields))
        words = [self._msprof, f"--output={profile}", f"./{program}", *launcher_arguments(problem)]
        printed = self.run(f"msprof {program}", words, device, folder, AUTOTUNE_TILING=str(tiling))

        if not (folder / NPU_OUTPUT).exists():  # some launchers exit with 0 when they give up, and so may msprof
            raise TrialError(f"{program} wrote no output: {printed.last_words}")
        echoes = set(_ECHO.findall(printed.out + printed.err))
        if echoes - {tiling.read_bytes().hex()}:
            raise TrialError(f"{program} echoed another tiling than the one asked for")
        if not echoes and config != kernel.default(problem):
            raise TrialError(f"{program} did not echo the tiling, so it ran its own; it needs the launcher edit")
        if not (verdict := check_output(problem, folder)).passed:
            raise TrialError(f"wrong result: {verdict.message}")
        launch = _warm_launch(profile)
        # These programs run on the cube cores alone, so their profiles have no vector pipe.
        pipes = {pipe: time for pipe in PIPE_NAMES if (time := getattr(launch, f"{pipe}_us", None)) is not None}
        notes: dict[str, Any] = {"scalar_us": launch.scalar_us, "icache_miss_rate": launch.icache_miss_rate}
        notes[ECHOED] = bool(echoes)
        if not echoes and (differences := _differences(printed, fields)):
            notes["launcher_tiling"] = differences
        return Outcome(launch.duration_us, pipes_us=pipes, notes=notes)

    def _working_copy(self, device: int | None, layout: str) -> Path:
        """The device's own launchers, with this layout's data and nothing from an earlier run."""
        folder = self.scratch / f"device{device or 0}"
        if not folder.exists():
            folder.mkdir()
            for path in self._launchers.iterdir():
                if path.is_file():  # a launcher looks beside itself for its data, so a link would not do
                    shutil.copy(path, folder)
                elif path.name not in _DATA_FOLDERS:
                    (folder / path.name).symlink_to(path)
            # Every launcher ends by running this script, which needs torch. We check the output ourselves.
            (folder / _VENDOR_CHECK).unlink(missing_ok=True)
            (folder / _VENDOR_CHECK).touch()
        for name in _DATA_FOLDERS:
            shutil.rmtree(folder / name, ignore_errors=True)
            shutil.copytree(self.scratch / layout / name, folder / name, copy_function=os.link)
        return folder

    def remarks(self, problem: Problem, trials: Sequence[tuple[Proposal, Outcome]]) -> list[str]:
        unedited = {proposal.kernel.name: outcome for proposal, outcome in trials if outcome.notes.get(ECHOED) is False}
        remarks = [
            f"The time of {name} is that of its launcher's own tiling, which has {outcome.notes['launcher_tiling']}."
            for name, outcome in unedited.items()
            if "launcher_tiling" in outcome.notes
        ]
        if unedited:
            remarks.append(
                f"Only the programs were ranked, each with the vendor's tiling, for {', '.join(unedited)}: their "
                "launchers are unedited and do not echo our tiling. To tune the tiles too, see docs/measuring.md."
            )
        return remarks


def _differences(printed: Printed, fields: dict[str, Any]) -> str:
    """Where the tiling that an unedited launcher prints is not the one that we take for the vendor's."""
    entries = _DUMP_ENTRY.findall(printed.out)
    return " ".join(f"{name}={value}" for name, value in entries if fields.get(name, int(value)) != int(value))


def _warm_launch(profile: Path) -> Launch:
    """The matmul's last launch. The first is cold, and the runtime may launch kernels of its own."""
    summaries = sorted(profile.glob(_SUMMARIES))
    if not summaries:
        raise TrialError("msprof wrote no op_summary file")
    try:
        launches = read_op_summary(summaries[-1])
    except InputError as error:
        raise TrialError(str(error).replace(str(summaries[-1]), "op_summary")) from None
    named = [each for each in launches if "matmul" in each.name.lower()]
    matmuls = [each for each in named or launches if each.mac_us] or named
    if len({each.name for each in matmuls}) != 1:
        names = ", ".join(dict.fromkeys(each.name for each in launches)) or "nothing"
        raise TrialError(f"op_summary does not show one matmul kernel; it lists {names}")
    own = [each for each in launches if each.name == matmuls[0].name]
    if len(own) < 2 or own[-1].duration_us is None:
        raise TrialError(f"op_summary has no time for a warm launch of {own[0].name}")
    return own[-1]
