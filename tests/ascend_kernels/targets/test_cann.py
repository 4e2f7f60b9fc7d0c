"""The target cann against the operator's compiled tiler, and against entries that ran or failed on a device."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from ascend_kernels.config import decode
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import cann, default_target, kernels_for
from ascend_kernels.targets.cann.bank import key_id, key_of, kinds_sharing_key, sizes_sharing_key
from ascend_kernels.targets.cann.knowledge import KNOWLEDGE_FIELDS
from autotune.options import SearchOptions
from autotune.tuning.search import Search
from hwmodel.support.errors import InputError
from locations import TEST_DATA


def layer(m=4096, k=4096, n=6144, **options):
    return make_problem(m=m, k=k, n=n, **{"dtype": "bf16", "chip": "910b3"} | options)


@pytest.fixture(scope="module")
def vendor_rows():
    rows = []
    with (TEST_DATA / "vendor" / "vendor_matmulv3_tilings.csv").open() as file:
        for row in csv.DictReader(file):
            options = {name: row[name] for name in ("dtype", "m", "k", "n", "trans_a", "trans_b", "bias")}
            problem = make_problem(chip=row["soc"], **options)
            problem = replace(problem, chip=problem.chip.with_constants({"cores": int(row["cores"])}))
            rows.append((row, problem, cann.BASE.default(problem, nz=row["b_nz"] == "1")))
    return rows


def runs_base_kernel(row):
    return (row["status"], row["tilingEnable"]) == ("ok", "0")


def test_a_default_is_the_operators_in_every_field_and_is_legal(vendor_rows):
    known = [each for each in vendor_rows if each[2]]
    for row, problem, config in known:
        assert runs_base_kernel(row), row
        assert cann.BASE.tiling_data(problem, config) == {name: int(row[name]) for name in KNOWLEDGE_FIELDS}
        assert (config["repack_a"], config["repack_b"]) == (row["nd2nzA"] == "1", row["nd2nzB"] == "1")
        assert cann.BASE.broken_rules(problem, config) == []
    assert len(known) >= 424


def test_the_default_is_known_wherever_the_base_kernel_runs_a_large_shape(vendor_rows):
    large = [config for row, p, config in vendor_rows if runs_base_kernel(row) and min(p.m, p.n) >= 1024]
    assert len(large) == 194 and all(large)


def test_an_unknown_default_has_a_reason(vendor_rows):
    for row, problem, config in vendor_rows:
        if row["b_nz"] == "0":
            reason = cann.TARGET.unknown_default(problem)
            assert (reason is None) == (config is not None)
            assert row["status"] != "closed" or "closed tiler" in reason
    assert "closed tiler" in cann.TARGET.unknown_default(layer(dtype="w8a8"))


def test_it_is_taken_only_when_named_and_is_refused_on_the_950():
    assert default_target(layer()) != "cann"
    assert kernels_for(layer(), "cann") == (cann.BASE, cann.CORE_SPLIT_K, cann.SPLIT_K)
    assert kernels_for(layer(dtype="w8a8"), "cann") == (cann.QUANT,)
    with pytest.raises(InputError, match="on the 950 CANN's matmul operators read no tuning bank"):
        kernels_for(layer(chip="950pr"), "cann")


def test_a_bias_takes_1024_bytes_of_l1_however_narrow_the_tile():
    config = {"base_m": 16, "base_n": 16, "base_k": 16, "k_l1_b": 16, "order": "row_runs"}
    config |= {"buffer_depth": 1, "k_l1_a": 16352}  # leaves 512 bytes
    for bias, broken in ((False, []), (True, ["MatMulV3 L1"])):
        problem = layer(k=32768, bias=bias)
        reasons = cann.BASE.broken_rules(problem, cann.BASE.complete(problem, config))
        assert [each.partition(":")[0] for each in reasons] == broken


@pytest.mark.parametrize(
    ("kernel", "settings", "pattern"),
    [
        (cann.CORE_SPLIT_K, {"step_m": 3, "core_m": 768}, (3, 1, 3, 9, 6, 1, 2)),
        (cann.CORE_SPLIT_K, {"step_n": 3, "core_m": 768}, (1, 3, 3, 6, 9, 0, 2)),
        (cann.CORE_SPLIT_K, {"step_m": 2, "core_m": 768}, (2, 1, 4, 8, 8, 1, 2)),
        (cann.CORE_SPLIT_K, {"core_m": 768}, (1, 1, 4, 8, 8, 1, 2)),
        (cann.SPLIT_K, {"held": "a"}, (3, 1, 3, 9, 6, 1, 3)),
        (cann.SPLIT_K, {"held": "b"}, (1, 3, 3, 6, 9, 0, 3)),
    ],
)
def test_split_k_has_the_vendors_patterns(kernel, settings, pattern):
    problem = layer(1536, 32768, 1024)
    config = kernel.complete(problem, settings | {"l0c_buffers": 2})
    fields = kernel.tiling_data(problem, config)
    names = ("stepM", "stepN", "stepKa", "depthA1", "depthB1", "iterateOrder", "tilingEnable")
    assert tuple(fields[name] for name in names) == pattern
    assert fields["singleCoreK"] == 128 * fields["stepKa"]
    assert kernel.broken_rules(problem, config) == []
    assert kernel.broken_rules(problem, config | {"core_m": 0})
    assert not any("untried" in each for each in kernel.met_hazards(problem, config))
    assert any("untried" in each for each in kernel.met_hazards(problem, config | {"base_k": 64}))
    [read] = cann.TARGET.tiling_rows.read(problem, {name: np.array([value]) for name, value in fields.items()})
    assert (read.kernel, read.reasons[0]) == (kernel, "")
    assert kernel.tiling_data(problem, decode(kernel.records(problem, read.codes, 1)[0])) == fields


def test_the_id_is_the_loaders_hash():
    assert key_id(key_of(layer())) == 513325055


@pytest.mark.parametrize("dtype", ["fp16", "tf32", "w8a8"])
def test_just_the_listed_problems_share_a_key(dtype):
    problem = layer(1000, 4099, 2048, dtype=dtype)
    for name in "mkn":
        nearby = range(getattr(problem, name) - 40, getattr(problem, name) + 40)
        alike = [size for size in nearby if key_of(problem.with_sizes(**{name: size})) == key_of(problem)]
        assert alike == list(sizes_sharing_key(problem, name))
    kinds = kinds_sharing_key(problem)
    assert len(kinds) > 1 and all(key_of(each) == key_of(problem) for each in kinds)


def test_caveats_name_what_keeps_a_bank_from_working():
    assert cann.TARGET.caveats(layer()) == []
    assert "MatMulV2" in cann.TARGET.caveats(layer(m=64))[0]
    assert "4097 to 4111" in cann.TARGET.caveats(layer(k=4099))[0]
    assert "without reading its bank" in cann.TARGET.caveats(layer(m=512, dtype="w8a8"))[0]
    assert cann.TARGET.caveats(layer(m=64, dtype="w8a8")) == []


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "w8a8"},
        {"dtype": "int8", "scale": "channel", "out_dtype": "fp16"},
        {"bias_dtype": "fp16", "dtype": "fp16"},
    ],
)
def test_what_a_search_may_pick_is_legal_for_the_other_types_that_share_its_key(options):
    problem = layer(m=512, **options)
    space = Search(problem, SearchOptions(target="cann")).space
    for kernel, _, own in space.batch(np.linspace(0, space.legal - 1, 5000, dtype=int)).by_kernel():
        for kind in kinds_sharing_key(problem):
            assert kernel.legal(kind, own.configs).all(), kind


def test_a_search_keeps_the_default_where_a_bank_could_not_hold_its_choice():
    def search(k):
        options = SearchOptions(target="cann", space={"kernel": "matmul_v3"})
        return Search(layer(1280, k, 2816), options).run()

    assert search(4096).gain > 0
    unaligned = search(4099)
    assert unaligned.gain == 0 and unaligned.best.time_us < unaligned.default.time_us
    assert "cannot be given to the kernel" in " ".join(str(unaligned).split())


def test_nz_weights_have_their_own_default():
    problem = layer(128, 4096, 4096)  # with ND weights a closed tiler takes this shape
    assert Search(problem, SearchOptions(target="cann", trials=1)).run().gain is None
    assert Search(problem, SearchOptions(target="cann", trials=1, space={"layout": "nz"})).run().default
