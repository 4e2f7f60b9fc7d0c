"""Limits and defaults that were read in the vendors' sources, beyond those that the tables of tilings cover."""

import pytest

from ascend_kernels.problem import make_problem
from ascend_kernels.targets import default_target, find_kernel, kernels_for
from hwmodel.support.errors import InputError


def broken(kernel, config, **options):
    problem = make_problem(**options)
    kernel = find_kernel(problem, kernel)
    return kernel.broken_rules(problem, kernel.complete(problem, config))


def default(kernel, *names, **options):
    problem = make_problem(**options)
    config = find_kernel(problem, kernel).default(problem)
    return config and tuple(config[name] for name in names)


@pytest.mark.parametrize(("chip", "refused"), [("910b3", True), ("910_9391", True), ("950pr", False)])
@pytest.mark.parametrize(("kernel", "m", "base_m", "base_n"), [("matmul", 128, 128, 128), ("gemv", 1, 16, 240)])
def test_ascendc_leaves_the_end_of_l1_to_messages_on_the_910b(chip, refused, kernel, m, base_m, base_n):
    all_of_l1 = {"base_m": base_m, "base_n": base_n, "base_k": 64, "k_l1_a": 512, "order": "blocks:1x4"}
    rules = broken(f"ascendc_{kernel}", all_of_l1, m=m, k=4096, n=1024, dtype="fp16", chip=chip)
    assert [rule.startswith("Ascend C L1") and "524032" in rule for rule in rules] == [True] * refused


def test_catlass_keeps_all_of_l1():
    all_of_l1 = {"base_m": 128, "base_n": 128, "base_k": 64, "k_l1_a": 512, "order": "swizzle_m:3"}
    assert broken("pingpong", all_of_l1, m=128, k=4096, n=1024, dtype="fp16", chip="910b3") == []


@pytest.mark.parametrize(("k", "k_l1_b", "legal"), [(1024, 192, False), (1024, 256, True), (192, 192, True)])
def test_pypto_chunks_nest_unless_the_longer_covers_k(k, k_l1_b, legal):
    config = {"base_m": 64, "base_n": 64, "base_k": 64, "k_l1_a": 128, "k_l1_b": k_l1_b}
    assert (not broken("pypto_matmul", config, m=64, k=k, n=64, dtype="fp16", chip="910b3")) == legal


@pytest.mark.parametrize("options", [{"dtype": "tf32"}, {"dtype": "int8", "scale": "channel", "out_dtype": "fp16"}])
def test_no_tla_policy_takes_a_bias_on_atlas_a2(options):
    sizes = {"m": 64, "k": 64, "n": 64}
    assert kernels_for(make_problem(chip="910b3", **sizes, **options), "catlass")
    assert kernels_for(make_problem(chip="950pr", bias=True, **sizes, **options), "catlass")
    with pytest.raises(InputError, match="catlass has no kernel"):
        kernels_for(make_problem(chip="910b3", bias=True, **sizes, **options), "catlass")


@pytest.mark.parametrize(("chip", "steps"), [("950pr", (32, 128)), ("910b3", (64, 256))])
def test_the_full_load_baseline_is_its_own_example(chip, steps):
    assert default("full_load_a", "base_k", "k_l1_a", m=256, k=256, n=8192, dtype="fp16", chip=chip) == steps


@pytest.mark.parametrize("rounding", [None, "away"])
def test_tf32_stays_on_cann_samples_whose_ties_go_away_from_zero(rounding):
    problem = make_problem(m=64, k=64, n=64, dtype="tf32", rounding=rounding)
    assert default_target(problem) == "cann-samples"
    assert {kernel.as_run(problem).rounding for kernel in kernels_for(problem)} == {"away"}


@pytest.mark.parametrize("dtype", ["fp32", "tf32"])
def test_four_byte_steps_come_in_multiples_of_8_in_the_usual_layout(dtype):
    assert default("swat", "base_k", "k_l1_a", m=64, k=2048, n=6144, dtype=dtype) == (40, 160)
    assert default("swat", "base_k", m=64, k=2048, n=6144, dtype=dtype, trans_b=False) == (32,)


@pytest.mark.parametrize(("dtype", "base_n"), [("tf32", 208), ("bf16", 224), ("int8", 256)])
def test_a_rebalanced_side_is_a_multiple_of_64_bytes(dtype, base_n):
    assert default("swat", "base_n", m=128, k=1024, n=49 * 256, dtype=dtype) == (base_n,)


def cores(count):
    return make_problem(m=1, k=1, n=1).chip.with_constants({"cores": count})


@pytest.mark.parametrize(("count", "k", "offered"), [(32, 4224, True), (36, 4224, False), (36, 4608, True)])
def test_stream_k_needs_256_bytes_of_k_for_each_core(count, k, offered):
    assert bool(default("streamk", "k_splits", m=28, k=k, n=1024, dtype="bf16", chip=cores(count))) == offered


HIF8 = ("base_m", "base_n", "base_k", "k_l1_a", "k_l1_b", "buffer_depth", "cores", "tail_m", "tail_n", "merge_n")


@pytest.mark.parametrize(
    ("options", "expected"),
    [  # worked out from the rules of the vendor's tiler
        ({"m": 256, "k": 7168, "n": 18432}, (256, 256, 128, 512, 512, 2, 32, 2, 2, 1)),
        ({"m": 256, "k": 7168, "n": 18432, "scale": "channel"}, (256, 256, 128, 384, 384, 2, 32, 2, 2, 1)),
        ({"m": 16, "k": 7168, "n": 8200}, (16, 256, 128, 7168, 512, 2, 32, 6, 5, 1)),
        ({"m": 16, "k": 96, "n": 48, "trans_b": False}, (16, 64, 96, 96, 96, 4, 30, 5, 6, 1)),
    ],
)
def test_hif8_default_follows_its_own_tiler(options, expected):
    assert default("swat", *HIF8, dtype="hif8", **options) == expected
