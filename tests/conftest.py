import json
import os
from dataclasses import dataclass

import pytest

from autotune.cli import main

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the suite runs a process on every core


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder: run("search --shape 1 2 3", path)."""
    monkeypatch.chdir(tmp_path)

    def run_command(words, *more):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([*words.split(), *map(str, more)])
        return Run(stop.value.code, *capsys.readouterr())

    return run_command
