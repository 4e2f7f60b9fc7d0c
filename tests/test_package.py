import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import autotune
from autotune.cli import COMMANDS

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_source_and_data_file_and_no_package_named_kernels(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    packages = (ROOT / "autotune", ROOT / "hwmodel", ROOT / "kernels/ascend_kernels")
    files = (
        (package, path) for package in packages for path in package.rglob("*.*") if "__pycache__" not in path.parts
    )
    assert packed == {path.relative_to(package.parent).as_posix() for package, path in files}
    assert {f"{package.name}/py.typed" for package in packages} <= packed


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example_and_json(run, command):
    result = run(f"{command} --help")
    assert result.status == 0
    assert f"autotune {command}" in " ".join(result.out.split("Example", 1)[1].split())
    assert "--json" in result.out


def test_version_and_completion(run):
    assert run("--version").out == f"autotune {autotune.__version__}\n"
    assert "--install-completion" in run("--help").out


def test_every_public_name_resolves():
    assert all(callable(getattr(autotune, name)) for name in autotune.__all__)


@pytest.mark.parametrize("arguments", ["--help", "chips", f"layers {ROOT}/configs/models/llama-3-8b.json"])
def test_light_commands_load_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "autotune", *arguments.split(maxsplit=1)]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"numba", "pandas", "optuna"}
