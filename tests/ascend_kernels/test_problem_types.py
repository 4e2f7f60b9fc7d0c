import pytest

from ascend_kernels.problem import make_problem
from hwmodel.support.errors import InputError


def problem_of(**options):
    return make_problem(**{"m": 64, "k": 128, "n": 256} | options)


@pytest.mark.parametrize("chip", ["910b3", "950pr"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"dtype": "W8A8"}, "int8 int8 bf16 token none"),
        ({"dtype": "w8a8", "bias": True}, "int8 int8 bf16 token bf16"),
        ({"dtype": "w8a8", "scale": "per-channel", "bias": True}, "int8 int8 bf16 channel int32"),
        ({"dtype": "int8", "scale": "token", "out_dtype": "fp16"}, "int8 int8 fp16 token none"),
        ({"dtype": "int8", "scale": "channel"}, "int8 int8 fp16 channel none"),
        ({"dtype": "w8a16"}, "fp16 int8 fp16 none none"),
        ({"dtype": "bf16", "dtype_b": "int8", "scale": "channel"}, "bf16 int8 bf16 channel none"),
        ({"dtype": "w4a8"}, "int8 int4 int32 none none"),
    ],
)
def test_quantised_layers_are_spelt_out_and_read_back(chip, options, expected):
    p = problem_of(chip=chip, **options)
    assert [p.dtype, p.dtype_b, p.out_dtype, p.scale, p.bias_dtype] == expected.split()
    assert make_problem(**p.to_dict()) == p


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "w8a8", "dtype_b": "int4"}, "has int8 weights"),
        ({"dtype": "bf16", "scale": "token"}, "use dtype w8a8"),
        ({"dtype": "int8", "out_dtype": "bf16"}, "need scale token"),
        ({"dtype": "w8a16", "out_dtype": "bf16"}, "use dtype bf16 with dtype_b int8"),
        ({"dtype": "mxa8w4", "chip": "910b3"}, "Ascend910B3 has no dtype mxfp8"),
        ({"dtype": "w8a9"}, "w8a8"),
    ],
)
def test_a_refusal_says_what_to_use(options, message):
    with pytest.raises(InputError, match=message):
        problem_of(**options)
