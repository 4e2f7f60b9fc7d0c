"""Where a table's intervals begin and end, and what its readers must not answer."""

import shutil
import subprocess
from pathlib import Path

import pytest

import autotune
from ascend_kernels.emit.program import Program
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from autotune.sweeps.entries import FIGURES, entries_of, joined_entries
from autotune.table.sources import MODEL

SIZES = {"k": 256, "n": 64}
PROBLEM = make_problem(m=1, **SIZES, dtype="fp16")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("edges")
    autotune.sweep(shapes=[{"m": 20, **SIZES}], out=out, jobs=1)
    return out


def entries(low, high, **settings):
    config = GENERIC.complete(PROBLEM, {"base_m": 16, "base_n": 64, "base_k": 64} | settings)
    found = entries_of(PROBLEM, Proposal(GENERIC, config), MODEL, low, high)
    return [entry | {name: [1, 1] for name in FIGURES} for entry in found]


def spans(found):
    return [(entry["m_min"], entry["m_max"]) for entry in found]


def test_equal_entries_are_not_joined_across_a_gap():
    assert spans(joined_entries(entries(1, 4) + entries(5, 8) + entries(10, 12))) == [(1, 8), (10, 12)]


def test_an_entry_ends_where_its_workspace_grows():
    found = entries(1, 40, algorithm="split_k", k_splits=2)
    assert spans(found) == [(1, 16), (17, 32), (33, 40)]
    for entry in found:
        needed = Program(PROBLEM.with_sizes(m=entry["m_max"]), entry["config"]).workspace_bytes
        assert entry["workspace_bytes"] == needed


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_header_serves_only_its_own_sizes_transposes_and_cores(run, folder):
    assert run("export --format cann-samples --out tilings.h", folder / "table.json").status == 0
    served = ["BestKernel(20, 256, 64, false, true)", 'Serves("mxfp8", 32)']
    refused = [
        *(
            f"BestKernel({sizes}, false, true)"
            for sizes in ("19, 256, 64", "21, 256, 64", "20, 64, 64", "20, 256, 256")
        ),
        *(f"BestKernel(20, 256, 64, {transposes})" for transposes in ("true, true", "false, false")),
        *(f'Serves("mxfp8", {cores})' for cores in (28, 36)),
    ]
    prints = "".join(f'if (autotune::{call}) std::puts(R"-({call})-");' for call in served + refused)
    Path("main.cpp").write_text(f'#include "tilings.h"\nint main() {{ {prints} }}')
    subprocess.run(["g++", "main.cpp", "-o", "main"], check=True)
    assert subprocess.check_output(["./main"], text=True).splitlines() == served
