import subprocess
import sys

ENTRY = """
from hwmodel.support.jit import entry_point
from toy.inner.scale import scaled

@entry_point
def run(x):
    return scaled(x)
"""
SCALE = """
from hwmodel.support.compiled import compiled
from toy.inner.factor import FACTOR

@compiled
def scaled(x):
    return x * FACTOR
"""


def test_cached_code_is_reused_until_a_module_in_a_subfolder_changes(tmp_path):
    (tmp_path / "toy/inner").mkdir(parents=True)
    for name, text in {"__init__.py": "", "entry.py": ENTRY, "inner/scale.py": SCALE}.items():
        (tmp_path / "toy" / name).write_text(text)

    def result_and_compiled(factor):
        (tmp_path / "toy/inner/factor.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "-c", "from toy.entry import run; print(run(10))"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return int(done.stdout), "compiling" in done.stderr

    assert [result_and_compiled(factor) for factor in (2, 2, 300)] == [(20, True), (20, False), (3000, True)]
