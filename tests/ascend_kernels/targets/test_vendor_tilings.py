"""Our defaults and schedules against what the vendor's own host code computes."""

import csv
import random
import struct
from collections import defaultdict

import numpy as np
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC, find_kernel, kernels_for
from ascend_kernels.targets.cann_samples.structs import packed_tiling
from hwmodel.support.errors import InputError
from locations import TEST_DATA

PROBLEM = ("dtype", "m", "k", "n", "trans_a", "trans_b")


def rows_of(name):
    with (TEST_DATA / "vendor" / name).open() as file:
        return list(csv.DictReader(file))


def kernel_and_problem(row):
    problem = make_problem(**{name: row[name] for name in PROBLEM})
    return find_kernel(problem, row["program"], "cann-samples"), problem


@pytest.mark.parametrize(("name", "accepted"), [("vendor_mx_tilings.csv", 1045), ("vendor_dense_tilings.csv", 161)])
def test_defaults_are_the_vendors_and_legal(name, accepted):
    for row in rows_of(name):
        kernel, problem = kernel_and_problem(row)
        config = kernel.default(problem)
        assert (config is not None) == (row["status"] == "ok"), row
        if config:
            accepted -= 1
            expected = {field: int(row[field]) for field in ("m", "k", "n", *list(row)[8:])}
            assert kernel.tiling_data(problem, config) == expected
            assert kernel.broken_rules(problem, config) == []
    assert accepted == 0


def schedules():
    cases = defaultdict(list)
    for row in rows_of("vendor_mx_schedules.csv"):
        cases[row["case"]].append(row)
    return cases


@pytest.mark.parametrize("rows", schedules().values(), ids=schedules())
def test_cores_get_the_vendors_tiles_in_the_vendors_order(rows):
    kernel, problem = kernel_and_problem(rows[0])
    given = {name: int(value) for name, value in rows[0].items() if value.isdigit()}
    config = kernel.complete(
        problem,
        {
            **{"base_m": given["baseM"], "base_n": given["baseN"], "base_k": given["baseK"]},
            **{"k_l1_a": given["stepK"] * given["baseK"], "scale_k_l1": given["scaleKL1"]},
            **{"tail_m": given["mTailTile"], "tail_n": given["nTailTile"]},
            **{"merge_m": given["mBaseTailSplitCnt"], "merge_m_size": given["mTailMain"]},
            **{"merge_n": given["nBaseTailSplitCnt"], "merge_n_size": given["nTailMain"]},
            **{"cores": given["usedCoreNum"], "l0c_buffers": given["dbL0c"]},
        },
    )
    assert kernel.broken_rules(problem, config) == []
    tasks = Program(problem, config).tasks()[["core", "step", "row", "col", "rows", "cols"]].tolist()
    columns = ("core", "step", "m_offset", "n_offset", "tile_m", "tile_n")
    assert tasks == [tuple(int(row[name]) for name in columns) for row in rows]


def test_smaller_chunks_make_every_refused_four_buffer_case_legal():
    for row in rows_of("vendor_mx_tilings.csv"):
        if (row["program"], row["dtype"], row["status"]) == ("swat_4_buffer", "mxfp8", "refused"):
            kernel, problem = kernel_and_problem(row)
            swat = find_kernel(problem, "swat").vendor_tiling(problem)
            config = kernel.complete(problem, swat | dict.fromkeys(("k_l1_a", "scale_k_l1"), swat["base_k"]))
            assert kernel.legal(problem, to_records(config))


@pytest.mark.parametrize("dtype", ["mxfp8", "mxfp4", "bf16", "tf32", "int8", "hif8"])
def test_defaults_are_legal_at_any_size_and_core_count(dtype):
    draw = random.Random(dtype)
    for _ in range(60):
        m, k, n = (2 * int(2 ** draw.uniform(0, 18)) for _ in "mkn")
        flags = {name: draw.random() < 0.5 for name in ("trans_a", "trans_b")}
        chip = make_problem(m=1, k=1, n=1).chip.with_constants({"cores": draw.choice([1, 2, 3, 4, 8, 28, 32, 36])})
        problem = make_problem(m=m, k=k, n=n, dtype=dtype, chip=chip, **flags)
        for kernel in kernels_for(problem, "cann-samples"):
            if config := kernel.default(problem):
                assert kernel.broken_rules(problem, config) == [], (problem, chip.cores, kernel.name)


def test_int8_default_is_aligned_where_the_vendors_is_not():
    narrow = make_problem(m=64, k=1792, n=1408, dtype="int8", trans_a=True, trans_b=False)  # the vendor's nL1 is 48
    assert find_kernel(narrow, "swat").default(narrow)["base_n"] == 64
    odd_step = make_problem(m=6224, k=512, n=9, dtype="int8")  # the vendor's baseK is 144
    assert find_kernel(odd_step, "swat").default(odd_step)["base_k"] == 128


def packed_default(**options):
    problem = make_problem(m=4096, k=1024, n=32768, **options)
    kernel = find_kernel(problem, "swat")
    return packed_tiling(kernel, kernel.tiling_data(problem, kernel.default(problem)))


def test_mx_struct_has_the_vendors_layout():
    fields = 4096, 32768, 1024, 256, 256, 128, 1024, 1, 1, 1, 1, 0, 0, 32
    assert packed_default() == np.array(fields, "<u4").tobytes() + bytes([2, 2, 1, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(("dtype", "hf32"), [("bf16", 0), ("fp32", 0), ("tf32", 1)])
def test_dense_struct_has_the_vendors_layout(dtype, hf32):
    packed = packed_default(dtype=dtype)
    assert struct.unpack_from("<6I", packed) == (32, 4096, 32768, 1024, 256, 256)
    assert packed[68:] == bytes([hf32, 2, 1, 0])


@pytest.mark.parametrize(("scale", "modes"), [("none", (2, 2)), ("tensor", (2, 2)), ("channel", (0, 1))])
def test_hif8_struct_names_its_scale(scale, modes):
    packed = packed_default(dtype="hif8", scale=scale)
    assert (len(packed), struct.unpack_from("<2I", packed, 76)) == (88, modes)


def test_only_cann_samples_tilings_are_packed():
    with pytest.raises(InputError, match="generic of target any takes no cann-samples tiling struct"):
        packed_tiling(GENERIC, {})
