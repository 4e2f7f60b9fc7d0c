import numpy as np
import pytest

from autotune import matmul, quantize_int8, quantize_mx
from hwmodel.support.errors import InputError

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 37, 257)) * RANDOM.uniform(0.1, 10, (2, 37, 1))
W = RANDOM.standard_normal((257, 150)) * RANDOM.uniform(0.1, 10, 150)


@pytest.mark.parametrize(
    ("dtype", "chip", "output", "low", "high"),
    [
        ("w8a8", "910b3", "bfloat16", 0.005, 0.015),
        ("w8a8", "950pr", "bfloat16", 0.005, 0.015),
        ("w8a16", "910b3", "float16", 0.003, 0.01),
        ("w4a8", "950pr", "bfloat16", 0.05, 0.2),
        ("mxa8w4", "950pr", "bfloat16", 0.05, 0.2),
    ],
)
def test_a_scheme_quantises_floats_and_costs_the_error_of_its_width(dtype, chip, output, low, high):
    bias = np.linspace(-100, 100, 150)
    y = matmul(X, W, dtype=dtype, chip=chip, bias=bias)
    assert y.dtype.name == output
    assert low < np.linalg.norm(y.astype(float) - bias - X @ W) / np.linalg.norm(X @ W) < high


def test_integers_with_their_scales_give_what_quantised_operands_do():
    x, w = quantize_int8(X), quantize_int8(W, axis=0)
    by_hand = matmul(x.values, w.values, scale=w.scales, token_scale=x.scales[..., 0], out_dtype="fp16")
    assert np.array_equal(by_hand, matmul(x, w, dtype="w8a8", out_dtype="fp16"))
    assert by_hand == pytest.approx(x.dequantize() @ w.dequantize(), rel=2**-10, abs=1e-2)


def test_block_scales_repeat_into_mx_scales():
    w = quantize_mx(W, axis=0, block=(128, 128), round_up=True)
    for rows, cols in ((slice(0, 128), slice(0, 128)), (slice(128, 256), slice(128, 150))):
        groups = w.scales[rows.start // 32 : rows.stop // 32, cols]
        assert np.unique(groups).tolist() == [2 ** np.ceil(np.log2(np.abs(W[rows, cols]).max() / 448))]
    x = quantize_mx(X)
    y = matmul(x, w, dtype="fp8_ue8m0", out_dtype="fp32")
    assert y == pytest.approx(x.dequantize() @ w.dequantize(), rel=1e-4, abs=1e-2)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: matmul(X, W, dtype="w8a8", scale=2), "taken from the quantised operand"),
        (lambda: matmul(X, np.stack([W, W]), dtype="w8a16"), "one matrix"),
        (lambda: matmul(X, W, dtype="bf16", token_scale=np.ones(37)), "use dtype w8a8"),
        (lambda: quantize_mx(W, block=(100, 128)), "multiple of 32"),
    ],
)
def test_refusals(ask, words):
    with pytest.raises(InputError, match=words):
        ask()
