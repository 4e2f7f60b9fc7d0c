import random
from dataclasses import replace

import numpy as np
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.emit.memory_map import occupancy
from ascend_kernels.numerics.inputs import make_inputs
from ascend_kernels.numerics.launch import launch
from ascend_kernels.numerics.spot_check import spot_check
from ascend_kernels.numerics.verify import verify
from ascend_kernels.problem import make_problem
from hwmodel.codecs import decode
from tests.helpers.numerics_cases import FREE, QUANTISED, case, draw_legal_case


@pytest.mark.parametrize("seed", range(60))
def test_any_legal_config_of_a_quantised_layer_is_right(seed):
    problem, config = draw_legal_case(random.Random(seed), QUANTISED[seed % len(QUANTISED)])
    for verdict in (verify(problem, config, data="signed" if seed % 3 else "vendor"), spot_check(problem, config)):
        assert verdict.passed, (verdict.message, problem.to_dict(), config)


@pytest.mark.parametrize("chip", ["910b3", "950pr"])
def test_w8a8_is_the_sums_times_both_scales_plus_the_bias(chip):
    problem, config = case({"dtype": "w8a8", "chip": chip, "bias": True})
    x = make_inputs(problem, "vendor", 1)
    sums = x.a[0].view(np.int8).astype(float) @ x.b[0].view(np.int8).T
    expected = sums * x.scale * x.token_scale[0, :, None] + decode(x.bias, "bf16")
    assert decode(launch(problem, config, x)[0], "bf16") == pytest.approx(expected, rel=2**-8, abs=1e-4)


def test_w8a16_scales_each_column_of_the_weights():
    problem, config = case({"dtype": "w8a16", "scale": "channel"})
    x = replace(make_inputs(problem, "whole", 1), scale=np.resize(np.float32([0.25, 0.5, 1]), problem.n))
    expected = decode(x.a[0], "fp16") @ x.b[0].view(np.int8).T * x.scale
    assert np.array_equal(decode(launch(problem, config, x)[0], "fp16"), expected.astype(np.float16))


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "w8a8", "bias_dtype": "fp32", "chip": "950pr"},
        {"dtype": "w8a8", "bias_dtype": "fp32", "chip": "910b3"},
        {"dtype": "w8a16", "chip": "950pr"},
        {"dtype": "w8a16", "chip": "910b3"},
        {"dtype": "mxa8w4"},
        {"dtype": "fp16", "epilogue": "gelu"},
    ],
)
def test_the_rule_for_ub_is_where_the_executor_faults(options):
    sizes = {"m": 256, "k": 512, "n": 256}
    problem, config = case(sizes | options, base_m=128, base_n=256, k_l1_a=256, cores=1)
    used, room = occupancy(problem, to_records(config).view(np.recarray))["ub"]
    one_stage = problem.dequantises and problem.chip.ub_linked  # it does without the second where that does not fit
    spare = room - int(used[0]) // (2 if one_stage else 1)
    fitting, tight = (make_problem(**sizes | options, reserve=f"ub={size}") for size in (spare, spare + 32))
    assert not FREE.broken_rules(fitting, config)
    assert verify(fitting, config).passed
    assert "bytes of UB" in FREE.broken_rules(tight, config)[0]
    assert "of UB" in verify(tight, config).message
