import numpy as np
import pytest

from hwmodel.codecs import (
    code_type,
    decode,
    decode_bytes,
    decode_scales,
    encode,
    from_bytes,
    round_tf32,
    to_bytes,
    truncate_scale,
)
from hwmodel.formats import FORMATS


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("fp8", [1.0625, 1.1875, 465, -1e9, 2.0**-9], [1, 1.25, 448, -448, 2.0**-9]),
        ("fp8_e5m2", [1.125, 1.375, 1e6], [1, 1.5, 57344]),
        ("mxfp4", [0.25, 0.75, 2.5, 5, -7], [0, 1, 2, 4, -6]),
        ("hif8", [1.0625, -1.0625, 20, 300, 1e6, 2.0**-22, -1e-9], [1.125, -1.125, 20, 256, 32768, 2.0**-22, 0]),
        ("bf16", [257, 259], [256, 260]),
        ("fp16", [2049, 70000, -np.inf], [2048, 65504, -65504]),
        ("int8", [0.5, 1.5, 300, -300], [0, 2, 127, -128]),
        ("int4", [-9, -1, 9], [-8, -1, 7]),
        ("int32", [2**24 + 1, 2**40], [2**24 + 1, 2**31 - 1]),
    ],
)
def test_rounding_and_saturation(name, values, expected):
    assert decode(encode(values, name), name).tolist() == expected


@pytest.mark.parametrize("name", [name for name, format in FORMATS.items() if format.bits <= 16])
def test_every_finite_code_survives_memory_and_a_round_trip(name):
    codes = np.arange(2 ** FORMATS[name].bits).astype(code_type(name))
    values = decode(codes, name)
    finite = np.isfinite(values)
    assert np.array_equal(encode(values[finite], name), codes[finite])
    assert np.array_equal(from_bytes(to_bytes(codes, name), name), codes)
    assert np.array_equal(decode_bytes(to_bytes(codes, name), name), values, equal_nan=True)


def test_hifloat8_agrees_with_en_dtypes():
    hifloat8 = pytest.importorskip("en_dtypes").hifloat8
    codes = np.arange(256, dtype=np.uint8)
    values = codes.view(hifloat8).astype(np.float32)
    assert np.array_equal(decode(codes, "hif8"), values, equal_nan=True)
    ladder = np.sort(values[np.isfinite(values)])
    probes = (ladder[:-1] + np.diff(ladder) * np.array([[0.49], [0.5], [0.51]])).astype(np.float32)
    assert np.array_equal(encode(probes, "hif8"), probes.astype(hifloat8).view(np.uint8))


def test_the_even_nibble_is_the_low_one():
    assert to_bytes(encode([1, -6], "mxfp4"), "mxfp4").tolist() == [0xF2]


def test_scales():
    assert decode_scales(np.array([0, 127, 129], np.uint8)).tolist() == [2.0**-127, 1, 4]
    assert truncate_scale([0.2]).tolist() == [0.199951171875]


def test_tf32_roundings_differ_on_ties():
    step = 2.0**-10
    values = np.array([1 + step / 2, 1 + 1.5 * step, -1 - step / 2, 1 + step / 4], np.float32)
    assert round_tf32(values, "even").tolist() == [1, 1 + 2 * step, -1, 1]
    assert round_tf32(values, "away").tolist() == [1 + step, 1 + 2 * step, -1 - step, 1]
