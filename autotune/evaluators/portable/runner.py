"""Measures the shortlists of an autotune kit. Run it again to resume.

Each shape gets a warm-up, rounds in which every config runs once, and a final comparison of the leaders with the
default. Take measurements.csv back to `autotune sweep --measurements` or `autotune calibrate`.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

from .commands import Commands, printed_time
from .comparison import MOST_LEADERS, Run, compare
from .programs import Printed, TrialError, device_variables, run_program
from .results import CANDIDATE, KitError, Results
from .rounds import extra_runs, ignores_bank, interleaved, warm_up_runs

PLAN, MEASUREMENTS, TORCH_SCRIPT = "kit.json", "measurements.csv", "time_torch_matmul.py"
# A candidate's role. The fastest contender is the default, and the fastest safe one is kept unless a rival beats it.
SAFE_CONTENDER, UNSAFE_CONTENDER, RIVAL = "contender", "contender with a grave hazard", "rival"


class Device:
    """Runs one candidate of the plan once."""

    def __init__(self, plan: dict[str, Any], kit: Path, device: int | None, timeout: float):
        self._kit, self._device, self._timeout = kit, device, timeout
        folder = self._build_folder if plan["builds_into_folder"] else None
        self._commands = Commands(plan["command"], plan["build_command"], self._run, folder)

    def run(self, shape: dict[str, Any], candidate: dict[str, Any]) -> Run:
        try:
            if arguments := candidate.get("arguments"):
                words = [sys.executable, str(self._kit / TORCH_SCRIPT), *arguments]
                return Run(printed_time("PyTorch", self._run("PyTorch", words, self._device)))
            return Run(self._commands.time_us({**shape["cells"], **candidate["cells"]}, self._device))
        except TrialError as error:
            return Run(None, str(error))

    def _run(self, name: str, words: Sequence[str], device: int | None) -> Printed:
        return run_program(name, words, timeout=self._timeout, wait=_wait, variables=device_variables(device))

    def _build_folder(self, words: list[str]) -> Path:
        return self._kit / "builds" / hashlib.sha256(json.dumps([words, str(Path.cwd())]).encode()).hexdigest()[:16]


def _wait(process: subprocess.Popen, deadline: float) -> int | None:
    """A shell waits for its input to close, as it does however the runner dies, and then ends the program's group."""
    guard = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{process.pid}"]
    with subprocess.Popen(guard, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True) as shell:
        try:
            return process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            return None
        finally:
            shell.kill()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class ShapeRun:
    """The runs of one shape. They follow from the times alone, so a resumed run replays those that the file has."""

    def __init__(self, shape: dict[str, Any], device: Device, results: Results, repeats: int):
        self._shape, self._device, self._results, self._repeats = shape, device, results, repeats
        self._candidates = shape["candidates"]
        self._cold_runs = warm_up_runs(len(self._candidates) * repeats)
        self._stored: dict[tuple[str, bool], list[Run]] = {}  # by candidate, and by whether they are of the final
        for row in results.rows:
            run = Run(float(row["kernel_us"]) if row["kernel_us"] else None, row["reason"])
            self._stored.setdefault((row[CANDIDATE], bool(row["final_us"])), []).append(run)

    def run(self) -> None:
        if not self._bank_is_read():
            return
        places = range(len(self._candidates))
        times: dict[int, list[float]] = {place: [] for place in places}
        for place in interleaved(places, len(places) * self._repeats):
            if place in times:
                if time_us := self._run(place, False).time_us:
                    times[place].append(time_us)
                else:
                    del times[place]
        medians = {place: median(times[place]) for place in sorted(times, key=lambda place: median(times[place]))}

        def fastest(*roles: str) -> list[int]:
            return [place for place in medians if self._candidates[place]["role"] in roles]

        baselines = list(dict.fromkeys(fastest(SAFE_CONTENDER, UNSAFE_CONTENDER)[:1] + fastest(SAFE_CONTENDER)[:1]))
        leaders = {place: medians[place] for place in fastest(RIVAL)[:MOST_LEADERS]}
        budget = extra_runs(len(times) * self._repeats) - warm_up_runs(len(places) * self._repeats)
        if baselines:
            compare(baselines, leaders, budget, self._run)

    def _run(self, place: int, is_final: bool) -> Run:
        candidate = self._candidates[place]
        name = candidate[CANDIDATE]
        if stored := self._stored.get((name, is_final)):
            return stored.pop(0)
        if failures := [each for each in self._stored.get((name, False), ()) if each.reason]:
            return failures[0]  # in the final, where a failed row has no time to mark it
        self._warm_up()
        run = self._device.run(self._shape, candidate)
        self._record(candidate, run, is_final)
        return run

    def _warm_up(self) -> None:
        while self._cold_runs and self._device.run(self._shape, self._candidates[0]).time_us:
            self._cold_runs -= 1
        self._cold_runs = 0

    def _record(self, candidate: dict[str, Any], run: Run, is_final: bool) -> None:
        result = {"kernel_us": run.time_us, "final_us": run.time_us if is_final else None, "reason": run.reason}
        result.update(source="measured", checked=bool(run.time_us and "arguments" in candidate))
        self._results.add({**self._shape["cells"], **candidate["cells"], **result, CANDIDATE: candidate[CANDIDATE]})
        outcome = f"measured {run.time_us:.2f} us" if run.time_us else f"failed: {run.reason}"
        print(f"{self._shape['name']}: {candidate['name']} {outcome}", file=sys.stderr, flush=True)

    def _bank_is_read(self) -> bool:
        """Where an entry made to be slow is not, the operator ignores the bank, and all configs would time the same."""
        control = self._shape.get("control")
        if not control or any((each[CANDIDATE], False) in self._stored for each in self._candidates):
            return True
        if (control[CANDIDATE], False) in self._stored:
            return False
        self._warm_up()
        untuned, slow = (self._device.run(self._shape, each).time_us for each in (control["untuned"], control))
        if not ignores_bank(slow, untuned):
            return True
        self._record(control, Run(None, "a bank has no effect on this shape, so nothing was measured"), False)
        return False


def _above_zero(kind: type) -> Any:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise ValueError
        return kind(text)

    return number


def main(kit: Path) -> int:
    """Gives the exit status: 1 if a shape has no time at all, and 2 if nothing could start."""
    try:
        return _measure(kit)
    except KeyboardInterrupt:
        print("interrupted; the same command resumes", file=sys.stderr)
        return 130
    except (KitError, OSError) as error:
        print(error, file=sys.stderr)
        return 2


def _measure(kit: Path) -> int:
    try:
        plan = json.loads((kit / PLAN).read_bytes())
    except ValueError as error:
        raise KitError(f"{kit / PLAN} is damaged ({error}); copy the kit again") from None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=kit / MEASUREMENTS, help="default: measurements.csv in the kit")
    parser.add_argument("--device", type=int, help="the NPU to use; the program sees it as device 0")
    parser.add_argument("--repeats", type=_above_zero(int), default=plan["repeats"], help="rounds; default %(default)s")
    parser.add_argument("--timeout", type=_above_zero(float), default=plan["timeout"], help="seconds for one run")
    parser.add_argument("--retry", action="store_true", help="run again what has failed")
    args = parser.parse_args()
    shapes = plan["shapes"]
    known = {each[CANDIDATE] for shape in shapes for each in (*shape["candidates"], shape.get("control")) if each}
    results, device = (
        Results(args.out, plan["columns"], known, args.retry),
        Device(plan, kit, args.device, args.timeout),
    )
    for shape in shapes:
        ShapeRun(shape, device, results, args.repeats).run()
    timed = {row[CANDIDATE] for row in results.rows if row["kernel_us"]}
    untimed = [shape["name"] for shape in shapes if not any(each[CANDIDATE] in timed for each in shape["candidates"])]
    failed = sum(bool(row["reason"]) for row in results.rows)
    print(f"{args.out} has {len(results.rows)} runs of {len(shapes)} shapes; {failed} of the runs failed.")
    for name in untimed:
        print(f"Nothing was timed for {name}; see the column `reason`.", file=sys.stderr)
    return 1 if untimed else 0
