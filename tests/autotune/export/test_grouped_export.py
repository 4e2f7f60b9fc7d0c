"""Exports of grouped problems, compiled against stand-ins for the vendors' types."""

import shutil
import subprocess
from pathlib import Path

import pytest

import autotune
from ascend_kernels.targets.cann_samples.structs import GROUPED_HIF8_STRUCT, GROUPED_MX_STRUCT, MX_STRUCT, MXA8W4_STRUCT

K, N = 512, 256


def exported(run, format, shapes, **job):
    table = autotune.sweep(shapes=shapes, trials=10, out="out", **job).table
    result = run(f"export out --format {format} --out tilings.h")
    assert result.status == 0, result.err
    return table


def printed(struct, call):
    """The fields of a struct after a call that fills it, or nothing if the call gives false."""
    prints = "".join(f'printf("{name}=%d ", int(tiling.{name}));' for name in struct.fields)
    Path("main.cpp").write_text(f"""#include "tilings.h"
        int main() {{ struct {{ uint32_t {", ".join(struct.fields)}; }} tiling{{}}; if ({call}) {{ {prints} }} }}""")
    subprocess.run(["g++", "-std=c++11", "-Wall", "-Wextra", "-Werror", "main.cpp", "-o", "main"], check=True)
    words = subprocess.run(["./main"], capture_output=True, text=True, check=True).stdout.split()
    return {name: int(value) for name, value in (word.split("=") for word in words)}


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize(
    ("dtype", "struct"), [("mxfp8", GROUPED_MX_STRUCT), ("hif8", GROUPED_HIF8_STRUCT), ("mxa8w4", MXA8W4_STRUCT)]
)
def test_the_expected_rows_pick_the_tiling_and_the_allocated_rows_go_into_it(run, dtype, struct):
    table = exported(run, "cann-samples", [{"m": 40, "k": K, "n": N, "groups": 4}], dtype=dtype)
    entry = table.lookup(m=40, k=K, n=N, groups=4)

    def lookup(groups, m, expected):
        return f'autotune::grouped::Lookup({groups}, {m}, {K}, {N}, false, true, "{entry.kernel}", tiling, {expected})'

    call = f"!{lookup(5, 40, 0)} && !{lookup(4, 999, 0)} && {lookup(4, 40, 0)} && {lookup(4, 999, 40)}"
    allocated = {"m": 999} if "m" in struct.fields else {}
    assert printed(struct, f'autotune::Serves("{dtype}", 32) && {call}') == entry.tiling_data | allocated


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_one_header_serves_the_experts_and_the_other_layers(run):
    table = exported(run, "cann-samples", [{"m": 40, "k": K, "n": N, "groups": groups} for groups in (1, 4)])
    plain, experts = (table.lookup(m=40, k=K, n=N, groups=groups) for groups in (1, 4))
    sizes = f"40, {K}, {N}, false, true"
    assert printed(MX_STRUCT, f'autotune::Lookup({sizes}, "{plain.kernel}", tiling)') == plain.tiling_data
    call = f"autotune::grouped::Lookup(4, {sizes}, autotune::grouped::BestKernel(4, {sizes}), tiling)"
    assert printed(GROUPED_MX_STRUCT, call) == experts.tiling_data


@pytest.mark.parametrize(
    ("job", "line"),
    [
        ({"dtype": "bf16", "chip": "910b3"}, "GroupedMatmulSliceM<BlockMmad, BlockEpilogue, BlockScheduler, int64_t>;"),
        ({"dtype": "mxfp8"}, "GroupedMxMatmulSliceMTla<BlockMmad, BlockEpilogue, BlockScheduler, int64_t>;"),
        ({"dtype": "w8a8", "chip": "910b3"}, "CATLASS's example 10"),
        ({"dtype": "w8a8"}, '// Hazard: "H8 last group'),
    ],
)
def test_catlass_names_its_grouped_kernel(run, job, line):
    exported(run, "catlass", [{"m": 40, "k": K, "n": N, "groups": 4}], target="catlass", **job)
    text = Path("tilings.h").read_text()
    assert (line in text, "kGroups = 4;" in text, "tla::Shape" in text) == (True, True, "chip" not in job)


def test_one_sweep_compares_mxfp4_weights_under_both_kinds_of_activation(run):
    shapes = [{"m": 40, "k": K, "n": N, "groups": 4}]
    assert " mxa8w4 " in str(autotune.sweep(shapes=shapes, dtype=["mxfp4", "mxa8w4"], trials=2, out="out"))
    assert "pick one with --dtype: mxa8w4, mxfp4" in run("export out --format cann-samples --out tilings.h").err
    assert "mxfp8fp4" in run("export out --format cann-samples --dtype mxa8w4 --out tilings.h").out
