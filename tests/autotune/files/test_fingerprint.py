import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from autotune.evaluators.named import make_evaluator
from autotune.options import SearchOptions
from stand_ins import write_program

FLAGS = ["-O0"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("bin/bench", "gemm_swat", "gemm"):
        write_program(tmp_path / name, "")
    Path("src").mkdir()
    for name in ("kernel.cpp", "my kernel.cpp", "src/a.h", "run.py", "k.so", "sizes.json", "t.json", "run.log"):
        Path(name).touch()


def identity(evaluator="command", **options):
    return make_evaluator(SearchOptions(evaluator=evaluator, **options)).identity


@pytest.mark.parametrize(
    ("command", "build", "changed", "matters"),
    [
        ("bench {m}", None, "bin/bench", True),
        ("env A=1 bench", None, "bin/bench", True),
        ("bench --source=kernel.cpp", None, "kernel.cpp", True),
        ("bench '--source=my kernel.cpp'", None, "my kernel.cpp", True),
        ("sh -c 'cd . && ./gemm {m}'", None, "gemm", True),
        ("bench -m run", None, "run.py", True),
        ("./gemm_{kernel}", None, "gemm_swat", True),
        ("bench k.so", None, "k.so", True),
        ("bench --config sizes.json", None, "sizes.json", True),
        ("{build}/gemm", "bench -Isrc -o {build}/gemm", "src/a.h", True),
        ("./gemm", "bench -DSOURCE=kernel.cpp", "kernel.cpp", True),
        ("./gemm", "bench kernel.cpp -o gemm", "gemm", False),
        ("env ./gemm", "bench kernel.cpp -o gemm", "gemm", False),
        ("bench k.so", "bench kernel.cpp", "k.so", False),
        ("bench --log=run.log", None, "run.log", False),
        ("bench --output t.json", None, "t.json", False),
        ("bench {m} .", None, "kernel.cpp", False),
    ],
)
def test_a_command_changes_with_what_it_reads(command, build, changed, matters):
    before = identity(command=command, build_command=build)
    Path(changed).write_text("changed")
    assert (identity(command=command, build_command=build) != before) == matters


def bench(log, problem, config, flags=()):
    log.append(config)
    return len(flags) + len(FLAGS)


def closing_over(settings):
    return lambda problem, config: len(settings)


@pytest.mark.parametrize("options", [{"command": "bench"}, {"evaluator": bench}])
def test_another_toolkit_is_another_evaluator(monkeypatch, options):
    seen = [identity(**options)]
    for home in ("8.0", "8.1"):
        Path(home).mkdir()
        Path("latest").unlink(missing_ok=True)
        Path("latest").symlink_to(home)
        monkeypatch.setenv("ASCEND_HOME_PATH", "latest")
        seen.append(identity(**options))
    Path("8.1/version.cfg").write_text("upgraded in place")
    seen.append(identity(**options))
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "3")
    assert len(set(map(repr, seen))) == 4 and identity(**options) == seen[-1]


@pytest.mark.parametrize("make", [lambda flags: partial(bench, [], flags=flags), closing_over])
def test_a_function_changes_with_its_settings(make):
    settings = [[], ["-O0"], ["-O3"], {"O": [0]}, {"O": [3]}, {0}, {3}, np.arange(2), np.arange(1, 3), "kernel.cpp"]
    seen = [repr(identity(make(each))) for each in settings]
    assert len(set(seen)) == len(settings) and seen == [repr(identity(make(each))) for each in settings]
    Path("kernel.cpp").write_text("changed")
    assert repr(identity(make("kernel.cpp"))) != seen[-1]


def test_a_function_changes_with_its_globals_but_not_with_its_log_or_operands(monkeypatch):
    before = identity(partial(bench, [], flags=np.zeros((128, 128))))
    assert identity(partial(bench, ["an earlier trial"], flags=np.ones((128, 128)))) == before
    monkeypatch.setitem(globals(), "FLAGS", ["-O3"])
    assert identity(partial(bench, [], flags=np.zeros((128, 128)))) != before
