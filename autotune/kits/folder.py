"""Writes a kit: the plan, the runner with the modules that it shares with the evaluators, and a note."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autotune.evaluators import portable, pytorch
from autotune.evaluators.named import TORCH
from autotune.evaluators.portable.rounds import extra_runs
from autotune.evaluators.portable.runner import MEASUREMENTS, PLAN, TORCH_SCRIPT
from autotune.files.outputs import output_folder
from autotune.files.plugins import importing_from
from autotune.kits.plan import make_plan
from autotune.options import SearchOptions
from autotune.shortlisting import checked_top
from autotune.sweeps.spec import read_job

RUNNER = "run.py"
_PACKAGE = "autotune_kit"
_RUNNER_TEXT = f'''"""Measures this kit's shortlists. See README.txt, or run it with --help."""

import sys
from pathlib import Path

KIT = Path(__file__).resolve().parent
sys.path.insert(0, str(KIT))

from {_PACKAGE}.runner import main

sys.exit(main(KIT))
'''
_README = f"""This folder measures matmul tilings on an Ascend NPU. It needs Python 3.8 or later on Linux.
It needs no autotune. A kit for PyTorch also needs torch and torch_npu.

1. From the folder in which your command works, run:   python3 PATH/TO/{RUNNER}
   If it is stopped, run it again: it goes on where it was. --help lists its options.
2. Take {MEASUREMENTS} back, and run:   autotune sweep SWEEP.yaml --measurements {MEASUREMENTS}

{PLAN} lists the command and the configs. After changing your program, delete {MEASUREMENTS} and builds/.
"""


@dataclass(frozen=True)
class Kit:
    folder: Path
    sweep: Path
    shapes: int
    configs: int
    most_runs: int
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        paths = {"runner": self.folder / RUNNER, "measurements": self.folder / MEASUREMENTS}
        return {name: str(each) if isinstance(each, Path) else each for name, each in (vars(self) | paths).items()}

    def __str__(self) -> str:
        runner, measurements, sweep = (
            shlex.quote(self.to_dict()[each]) for each in ("runner", "measurements", "sweep")
        )
        return "\n".join(
            [
                f"{self.folder}: {self.configs:,} configs of {self.shapes:,} shapes, at most {self.most_runs:,} runs.",
                *self.notes,
                f"Copy it to the NPU's machine, and run there:\n  python3 {runner}",
                f"Then, back here:\n  autotune sweep {sweep} --measurements {measurements}",
            ]
        )


def write_kit(sweep: Path, out: Path, options: SearchOptions, top: int, *, overwrite: bool = False) -> Kit:
    """Writes a kit for the shapes of a sweep file. Measurements that are already in the folder stay."""
    top, job = checked_top(top), read_job(sweep, {})
    modules = sorted(Path(portable.__file__).parent.glob("*.py"))
    files: dict[str, str | bytes] = {f"{_PACKAGE}/{path.name}": path.read_bytes() for path in modules}
    files |= {RUNNER: _RUNNER_TEXT, "README.txt": _README}
    if options.evaluator == TORCH:
        files[TORCH_SCRIPT] = pytorch.SCRIPT.read_bytes()
    with importing_from(job.folder):
        plan, notes = make_plan(job, options, top)
    with output_folder(out, [*files, PLAN], inputs=job.inputs, overwrite=overwrite) as folder:
        (out / _PACKAGE).mkdir(exist_ok=True)
        folder.write(files | {PLAN: json.dumps(plan)})
    configs = sum(len(shape["candidates"]) for shape in plan["shapes"])
    runs, controls = configs * plan["repeats"], 2 * sum("control" in shape for shape in plan["shapes"])
    return Kit(out, sweep, len(plan["shapes"]), configs, runs + extra_runs(runs) + controls, notes)
