"""Follows docs/architecture.md on a copy of the source: adds a setting and a target, and then uses both."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from locations import ROOT, TEST_DATA

USE = """
import json, sys
import autotune
from autotune.cli import main

def command(*words):
    try:
        main(list(words))
    except SystemExit as stop:
        return stop.code

problem = {"m": 200, "k": 512, "n": 512, "dtype": "bf16"}
tile = {"base_m": 64, "base_n": 64, "base_k": 64}
mine = autotune.search(**problem, target="my-kernels", space={"prefetchNum": 1})
anywhere = autotune.search(**problem, target="any", space=tile, sampler="grid", trials=64)
scored = autotune.score([tile | {"prefetch": each} for each in (1, -5, 4)], **problem)
vendors = autotune.score([tile | {"prefetch": 1}], **problem, target="cann-samples")
autotune.sweep(shapes=[problem | {"m": {"from": 190, "to": 210}}], target="my-kernels", out="out", jobs=1)
statuses = [
    command("export", "out/table.json", "--format", "python", "--out", "configs.py"),
    command("export", sys.argv[1], "--format", "cann-samples", "--out", "stored.h"),
]
import configs

entry = configs.lookup(**problem)
found = {
    "source": autotune.__file__,
    "mine": [mine.recommended.target, mine.recommended.config["prefetch"], mine.recommended.uncalibrated],
    "any": sorted(set(anywhere.leaderboard.query("target == 'any'")["prefetch"])),
    "reasons": [*scored["reason"], *vendors["reason"]],
    "entry": [entry.config["buffer_depth"], entry.tiling_data],
    "statuses": statuses,
}
open("found.json", "w").write(json.dumps(found))
"""


def follow_recipes(folder):
    page = (ROOT / "docs" / "architecture.md").read_text()
    for name, text in re.findall(r"^```python\n# file: (\S+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        (folder / name).write_text(text)
    for name, change in re.findall(r"^--- (\S+)\n((?:[-+ ](?!--).*\n)+)", page, re.MULTILINE):
        old, new = ("".join(line[1:] for line in change.splitlines(True) if line[0] != other) for other in "+-")
        source = (folder / name).read_text()
        assert source.count(old) == 1, f"the recipe no longer fits {name}"
        (folder / name).write_text(source.replace(old, new))


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    for package in ("autotune", "hwmodel", "kernels"):
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    follow_recipes(folder)
    paths = os.pathsep.join([str(folder), str(folder / "kernels"), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": paths, "NUMBA_OPT": "0"}  # it compiles once, for little work
    stored = TEST_DATA / "format-1" / "table.json"
    subprocess.run([sys.executable, "-c", USE, stored], cwd=folder, env=environment, check=True)
    result = json.loads((folder / "found.json").read_text())
    assert result["source"].startswith(str(folder))
    return result


def test_a_new_setting_and_target_work_from_search_to_export(found):
    """One test, since each process of the suite would otherwise compile the copy again."""
    target, prefetch, uncalibrated = found["mine"]
    assert (target, prefetch) == ("my-kernels", 1)
    assert "prefetch above 0" in uncalibrated
    assert found["any"] == [0, 1]
    legal, negative, too_high, other_target = found["reasons"]
    assert legal == ""
    assert "prefetch is -5" in negative
    assert "prefetch is 4" in too_high
    assert "prefetch 0, not 1" in other_target
    assert found["entry"][0] == 3
    assert found["entry"][1].keys() == {"stepK"}
    assert found["statuses"] == [0, 0]
