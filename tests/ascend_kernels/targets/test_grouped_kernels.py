"""The vendors' grouped kernels: their defaults against the vendor's host code, and their rules."""

import csv
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ascend_kernels.numerics.verify import verify
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import default_target, find_kernel, kernels_for
from ascend_kernels.targets.cann_samples.data_files import data_files
from ascend_kernels.targets.cann_samples.structs import packed_tiling
from draws import legal_configs
from hwmodel.chips.loading import load_chip
from hwmodel.codecs import decode
from hwmodel.support.errors import InputError
from locations import TEST_DATA

DTYPES = {"hif8_tt": {"dtype": "hif8", "scale": "tensor"}, "hif8_tc": {"dtype": "hif8", "scale": "channel"}}
KINDS = [
    *({"dtype": dtype} for dtype in ("mxfp8", "mxfp4", "hif8", "mxa8w4", "fp16", "w8a8")),
    *({"dtype": dtype, "chip": "910b3"} for dtype in ("bf16", "w8a8")),
    {"dtype": "w8a8", "chip": "910b3", "out_dtype": "fp16"},
]


def problem_of(**options):
    return make_problem(**{"m": 512, "k": 2048, "n": 1536, "groups": 8} | options)


def grouped_kernels(problem):
    return [kernel for kernel in kernels_for(problem, "any") if kernel.target != "any"]


def test_defaults_are_the_vendors_and_legal():
    with (TEST_DATA / "vendor/vendor_grouped_tilings.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        chip = load_chip("950pr").with_constants({"cores": int(row["cores"])})
        options = {name: row[name] for name in ("dtype", "m", "k", "n", "trans_b")} | DTYPES.get(row["dtype"], {})
        problem = problem_of(chip=chip, **options)
        if row["status"] == "refused":
            with pytest.raises(InputError, match="needs k in multiples of 64 and n in multiples of 32"):
                kernels_for(problem, "cann-samples")
            continue
        expected = {name: int(row[name]) for name in list(row)[9:] if row[name]} | {"groupNum": int(row["groups"])}
        for kernel in kernels_for(problem, "cann-samples"):
            as_listed = replace(problem, groups=int(row["groups"]))  # one group would pick the ungrouped programs
            config = kernel.default(as_listed)
            assert bool(config) == (kernel.name != "split_m_3buffer" or row["fits_3buffer"] == "1"), row
            if config:
                tiling = kernel.tiling_data(as_listed, config)
                assert expected.items() <= ({"usedCoreNum": tiling.get("coreNum")} | tiling).items(), row
                assert kernel.broken_rules(problem, kernel.default(problem)) == [], row
    assert len(rows) == 571


@pytest.mark.parametrize(
    ("options", "size", "layout", "head"),
    [
        ({}, 52, "<4I", (8, 512, 1536, 2048)),
        ({"dtype": "hif8"}, 64, "<4I40x2I", (8, 512, 1536, 2048, 1, 1)),
        ({"dtype": "hif8", "scale": "channel"}, 64, "<4I40x2I", (8, 512, 1536, 2048, 0, 2)),
        ({"dtype": "mxa8w4"}, 56, "<2I2Q24xH", (8, 32, 2048, 1536, 256)),
    ],
)
def test_structs_have_the_vendors_layout(options, size, layout, head):
    problem = problem_of(**options)
    kernel = find_kernel(problem, "split_m")
    packed = packed_tiling(kernel, kernel.tiling_data(problem, kernel.default(problem)))
    assert (len(packed), struct.unpack_from(layout, packed)) == (size, head)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_a_legal_config_stays_legal_however_many_rows_the_launch_allocates(options):
    problem, rng = problem_of(**options), np.random.default_rng(0)
    assert default_target(problem) != "any"
    for kernel in grouped_kernels(problem):
        assert not (default := kernel.default(problem)) or kernel.broken_rules(problem, default) == []
        configs = legal_configs(rng, problem, kernel, 400)
        assert len(configs), kernel.name
        for m in (1, 17, 511, 10**6):
            assert kernel.legal(problem.with_sizes(m=m), configs).all(), kernel.name


TILE = {"base_m": 128, "base_n": 128, "base_k": 128, "k_l1_a": 256, "k_l1_b": 256, "scale_k_l1": 512}


@pytest.mark.parametrize(
    ("kernel", "changes", "rule"),
    [
        ("split_m", {"k_l1_a": 192, "k_l1_b": 192, "scale_k_l1": 384}, "G1"),
        ("split_m", {"k_l1_a": 384, "scale_k_l1": 768}, "G1"),
        ("split_m", {"k_l1_a": 2112, "scale_k_l1": 2112, "base_m": 16}, None),  # it covers k
        ("split_m", {"scale_k_l1": 640}, "G2"),
        ("split_m", {"scale_k_l1": 2112}, None),
        ("split_m", {"k_l1_a": 1024, "k_l1_b": 1024, "scale_k_l1": 1024}, "R8"),
        # A bank holds A, B, their scales and one more slot: 64 + 64 + 64 + 64 KiB at the limit.
        ("split_m_3buffer", {"k_l1_a": 512, "k_l1_b": 512, "scale_k_l1": 8192}, None),
        ("split_m_3buffer", {"k_l1_a": 512, "k_l1_b": 512, "scale_k_l1": 8704}, "R8"),
        ("split_m_3buffer", {"k_l1_a": 128, "k_l1_b": 1024, "scale_k_l1": 1024}, "R9"),
    ],
)
def test_chunks_and_banks(kernel, changes, rule):
    problem = problem_of()
    kernel = find_kernel(problem, kernel)
    broken = kernel.broken_rules(problem, kernel.complete(problem, TILE | changes))
    assert [each.split()[0] for each in broken[:1]] == ([rule] if rule else [])


@pytest.mark.parametrize(
    ("settings", "legal"),
    [
        ({"base_n": 256, "main_cols": 4, "even_cols": 2}, True),
        ({"base_n": 256, "main_cols": 4, "even_cols": 1}, False),  # a block of 512
        ({"base_n": 256, "main_cols": 4, "even_cols": 17}, False),  # an empty block
        ({"base_n": 48}, False),
        ({"base_n": 32, "base_m": 272}, False),
    ],
)
def test_mxa8w4_columns_cover_n_with_no_empty_block(settings, legal):
    problem = problem_of(dtype="mxa8w4")
    kernel = find_kernel(problem, "split_m")
    assert (not kernel.broken_rules(problem, kernel.complete(problem, {"base_m": 64} | settings))) == legal


@pytest.mark.parametrize(
    ("options", "changes", "hazards"),
    [
        ({}, {}, ["H3"]),
        ({"k": 128}, {}, []),
        ({}, {"l0c_buffers": 2}, ["H3", "H6"]),
        ({}, {"l0c_buffers": 2, "base_m": 64}, ["H3"]),
        ({"dtype": "hif8"}, {"scale_k_l1": 0}, ["H3", "H7"]),
        ({"dtype": "hif8"}, {"scale_k_l1": 0, "base_m": 16}, ["H3"]),
    ],
)
def test_hazards(options, changes, hazards):
    problem = problem_of(**options)
    kernel = find_kernel(problem, "split_m")
    assert [
        each.split()[0] for each in kernel.met_hazards(problem, kernel.complete(problem, TILE | changes))
    ] == hazards


A2, PRELOAD = {"chip": "910b3"}, "MmadAtlasA2PreloadAsync"


@pytest.mark.parametrize(
    ("options", "policy", "l1_tile", "step", "swizzle"),
    [
        (A2 | {"dtype": "fp16"}, PRELOAD + "<1, 2, 2, 4, 1, true, true>", [256, 128, 256], 64, "<3, 0>"),
        (A2 | {"dtype": "fp16", "n": 2048}, PRELOAD + "<1, 2, 4, 2, 1, true, true>", [128, 256, 256], 64, "<3, 1>"),
        (A2 | {"dtype": "w8a8"}, "WithCallback<1, 2, 2, 2, 1, false, true>", [128, 256, 512], 128, "<3, 0>"),
        (
            A2 | {"dtype": "w8a8", "out_dtype": "fp16"},
            "Async<1, 2, 2, 4, 1, false, true>",
            [128, 256, 256],
            64,
            "<3, 0>",
        ),
        ({"dtype": "fp16"}, "MmadPingpong<ArchTag, true", [256, 256, 256], 64, "<3, 1>"),
        ({"dtype": "fp16", "m": 8 * 1536}, "MmadPingpong<ArchTag, true", [256, 256, 256], 64, "<3, 0>"),
        ({"m": 8 * 1536}, "MmadMx<ArchTag, true, 16", [256, 256, 256], 128, "<3, 1>"),
        ({"dtype": "mxfp4"}, "MmadMx<ArchTag, true, 16", [256, 256, 512], 256, "<3, 1>"),
        ({"dtype": "w8a8"}, "MmadPingpong<ArchTag, true", [256, 256, 512], 128, "Aswt"),
        ({"dtype": "mxa8w4", "out_dtype": "fp16"}, "", [256, 256, 256], 128, "<3, 0>"),
    ],
)
def test_catlass_baselines_are_its_examples(options, policy, l1_tile, step, swizzle):
    problem = problem_of(**options)
    (kernel,) = kernels_for(problem, "catlass")
    tiling = kernel.tiling_data(problem, kernel.default(problem))
    assert (tiling["L1TileShape"], tiling["L0TileShape"][2]) == (l1_tile, step)
    assert policy in tiling.get("DispatchPolicy", "")
    assert swizzle in tiling["BlockScheduler"]


def test_data_files_hold_the_counts_and_each_groups_own_product():
    problem = problem_of(m=5, k=64, n=32, groups=3, group_rows="3 0 2", dtype="hif8", scale="tensor")
    files = {Path(name).name: content for name, content in data_files(problem, "nd").items()}
    assert np.frombuffer(files["input_groupList.bin"], "<i8").tolist() == [3, 0, 2]
    a, b = (decode(np.frombuffer(files[name], np.uint8), "hif8").reshape(-1, 64) for name in ("x1.bin", "x2.bin"))
    scales = np.frombuffer(files["scale.bin"], "<f4") * np.frombuffer(files["pertoken_scale.bin"], "<f4")
    expected = np.concatenate([a[:3] @ b[:32].T * scales[0], a[3:] @ b[64:].T * scales[2]])
    assert decode(np.frombuffer(files["cpu_output.bin"], np.uint16), "bf16") == pytest.approx(
        expected.ravel(), rel=0.01
    )


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_defaults_compute_uneven_and_empty_groups(options):
    problem = problem_of(m=300, k=320, n=96, groups=4, group_rows="270 0 1 29", **options)
    for kernel in grouped_kernels(problem):
        if config := kernel.default(problem):
            assert verify(problem, config, data="signed").passed, kernel.name
