import ml_dtypes
import numpy as np
import pytest

import autotune
from autotune import InputError, matmul, quantize_int8, quantize_mx


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def small_integers(*shape):
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape)


@pytest.mark.parametrize(
    ("leading_a", "leading_b"), [((), ()), ((3,), ()), ((), (3,)), ((2, 3), (2, 3)), ((2, 1), (3,)), ((1, 1), ())]
)
@pytest.mark.parametrize("dtype", ["mxfp8", "mxfp4", "bf16", "int8"])
def test_shapes_broadcast_as_in_numpy(leading_a, leading_b, dtype):
    a, b = small_integers(*leading_a, 5, 71), small_integers(*leading_b, 71, 9)
    assert np.array_equal(matmul(a, b, dtype=dtype, out_dtype=None if dtype == "int8" else "fp32"), a @ b)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("fp32", 0, 1e-6),
        ("tf32", 1e-4, 1e-3),
        ("fp16", 1e-4, 1e-3),
        ("bf16", 1e-3, 5e-3),
        ("int8", 5e-3, 0.02),
        ("mxfp8", 0.02, 0.06),
        ("fp8", 0.02, 0.06),
        ("hif8", 0.02, 0.06),
        ("mxfp8_e5m2", 0.05, 0.1),
        ("mxfp4", 0.1, 0.25),
    ],
)
def test_each_format_shows_its_own_error(dtype, low, high):
    a, b = normal(40, 200), normal(200, 150)
    error = matmul(a, b, dtype=dtype).astype(np.float32) - a @ b
    assert low <= np.linalg.norm(error) / np.linalg.norm(a @ b) < high


@pytest.mark.parametrize(
    ("given", "result"),
    [("float16", "float16"), ("float64", "float32"), ("int64", "int32"), (ml_dtypes.float8_e5m2, ml_dtypes.bfloat16)],
)
def test_arrays_keep_their_own_format(given, result):
    output = matmul(np.full((2, 3), 2).astype(given), np.ones((3, 2)).astype(given))
    assert output.dtype == result
    assert (output == 6).all()


@pytest.mark.parametrize("quantize", [quantize_mx, quantize_int8])
def test_quantised_operands_multiply_as_their_dequantised_values(quantize):
    a, b = quantize(normal(2, 7, 100) * np.logspace(-3, 3, 100)), quantize(normal(100, 33), axis=0)
    expected = a.dequantize() @ b.dequantize()
    output = matmul(a, b, out_dtype="fp32" if quantize is quantize_mx else None)
    assert np.allclose(output, expected, rtol=1e-4, atol=1e-2)


def test_the_write_out_is_bias_relu_truncated_scale_and_conversion():
    a, b, bias = small_integers(20, 300), small_integers(300, 140), 10 * small_integers(140)
    scale = np.resize([0.2, -2], 140)
    expected = np.rint(np.maximum(a @ b + bias, 0) * np.resize([0.199951171875, -2], 140)).clip(-128, 127)
    assert np.array_equal(matmul(a, b, bias=bias, relu=True, scale=scale, out_dtype="int8"), expected)


def test_epilogues():
    x, one = np.array([[-1.0], [0], [2]]), [[1.0]]
    assert np.allclose(matmul(x, one, epilogue="gelu").ravel(), [-0.1588, 0, 1.9546], atol=1e-4)
    assert np.allclose(matmul(x, one, epilogue="silu").ravel(), [-0.2689, 0, 1.7616], atol=1e-4)
    assert matmul(x, one, addend=[10]).ravel().tolist() == [9, 10, 12]


def test_tf32_rounds_ties_as_asked():
    tie = [[1 + 2.0**-11]]
    assert matmul(tie, [[1.0]], dtype="tf32") == 1
    assert matmul(tie, [[1.0]], dtype="tf32", rounding="away") == 1 + 2.0**-10


def test_integer_sums_are_exact_beyond_float32():
    a = np.full((1, 3001), 127)
    assert matmul(a, a.T, config={"algorithm": "split_k", "k_splits": 2, "baseM": 16}).item() == 3001 * 127 * 127


def test_mx_scales_follow_the_ocp_rule():
    x = np.zeros(70)
    x[[0, 1, 69]] = 500, 1, 3
    quantized = autotune.quantize_mx(x)
    assert quantized.scales.tolist() == [1, 2.0**-127, 2.0**-7]
    assert quantized.dequantize()[[0, 1, 40, 69]].tolist() == [448, 1, 0, 3]
    assert quantize_mx(x, round_up=True).dequantize()[0] == 512


def test_int8_scales_each_channel():
    quantized = quantize_int8([[1, 0, -254], [-0.25, 0, 100]], axis=0)
    assert quantized.values.tolist() == [[127, 0, -127], [-32, 0, 50]]
    assert np.allclose(quantized.scales, [[1 / 127, 1, 2]])


ONES = np.ones((4, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: matmul(ONES, np.ones((5, 4))), r"not \(4, 4\) and \(5, 4\)"),
        (lambda: matmul(ONES[0], ONES), "2 to 4 axes"),
        (lambda: matmul(np.ones((2, 4, 4)), np.ones((3, 4, 4))), "broadcast"),
        (lambda: matmul(ONES[:0], ONES), "m must be between"),
        (lambda: matmul(ONES * 1j, ONES), "real numbers"),
        (lambda: matmul([[200]], [[1]]), "from -128 to 127"),
        (lambda: matmul(ONES, ONES, bias=[1, 2]), "bias has shape"),
        (lambda: matmul(ONES, ONES, epilogue="add"), "addend"),
        (lambda: matmul(ONES, ONES, dtype="mxfp8", chip="910b1"), "it supports bf16"),
        (lambda: matmul(ONES, ONES, config={"base_m": 1024}), "R6 L0C"),
        (lambda: matmul(ONES, ONES, dtype="int8", bias=ONES[0]), "takes no bias"),
        (lambda: matmul(quantize_mx(ONES), quantize_mx(ONES)), "along axis -2"),
        (lambda: quantize_mx([np.inf]), "finite"),
        (lambda: quantize_mx(ONES, "bf16"), "takes mxfp8"),
        (lambda: quantize_int8(ONES, axis=2), "axis 2"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
