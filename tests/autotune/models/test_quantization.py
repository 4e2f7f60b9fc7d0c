import json

import pytest

from autotune.models.layers import read_model
from hwmodel.support.errors import InputError
from locations import TEST_DATA

CHECKPOINTS = TEST_DATA / "checkpoints"


def scheme(kind, strategy, **more):
    return {"type": kind.rstrip("48"), "num_bits": int(kind[-1]), "strategy": strategy, **more}


def compressed(weights, inputs=None, **more):
    return {"config_groups": {"g": {"targets": ["Linear"], "weights": weights, "input_activations": inputs}}, **more}


@pytest.fixture
def read(tmp_path):
    def layers(quantization, base="qwen2-bias"):
        config = json.loads((CHECKPOINTS / base / "config.json").read_text())
        (tmp_path / "config.json").write_text(json.dumps(config | {"quantization_config": quantization}))
        return [(each.layer, each.scheme.dtype, each.count) for each in read_model(tmp_path).layers]

    return layers


@pytest.mark.parametrize(
    ("folder", "dtypes"),
    [
        ("ct-ignored-layers", ["w8a8", "w8a8", "w8a8", "bf16", "bf16"]),
        ("modelslim-sidecar", ["w8a8", "w8a8", "w8a8", "bf16", "bf16"]),
        ("ct-mxfp8", ["mxfp8"] * 4 + ["bf16"]),
        ("modelopt-sidecar", ["fp8"] * 4 + ["bf16"]),
        ("qwen2-bias", [None] * 5),
    ],
)
def test_each_form_of_checkpoint(run, folder, dtypes):
    found = run("layers --json", CHECKPOINTS / folder).json
    assert [each["dtype"] for each in found] == dtypes
    assert [(each["groups"], each["bias"]) for each in found[:2]] == [(1, folder == "qwen2-bias"), (1, False)]


@pytest.mark.parametrize(
    ("quantization", "dtype"),
    [
        (compressed(scheme("int8", "channel")), "w8a16"),
        (compressed(scheme("int8", "channel"), scheme("int8", "tensor")), "int8"),
        (compressed(scheme("int4", "channel"), scheme("int8", "token")), "w4a8"),
        (compressed(scheme("int4", "group", group_size=128)), None),
        (compressed(scheme("float4", "group", group_size=32), scheme("float8", "group", group_size=32)), "mxa8w4"),
        (compressed(*[scheme("float4", "tensor_group", group_size=16)] * 2), None),
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, None),
        ({"quant_method": "fp8", "weight_block_size": [128, 128], "scale_fmt": "ue8m0"}, "mxfp8"),
        ({"quant_method": "fp8", "modules_to_not_convert": ["model.layers.*.self_attn"]}, "bf16"),
        ({"quant_method": "awq", "bits": 4}, None),
        ({"model_quant_type": "W4A4_MXFP4", "lm_head.weight": "FLOAT"}, "mxfp4"),
    ],
)
def test_a_scheme_amounts_to_a_dtype_only_if_we_have_it(read, quantization, dtype):
    assert read(quantization)[0] == ("qkv", dtype, 2)


def test_a_layer_is_listed_once_for_each_scheme_of_its_blocks(read):
    w8a8 = compressed(scheme("int8", "channel"), scheme("int8", "token"))
    w8a8["ignore"] = ["model.language_model.layers.1.mlp.down_proj"]
    assert read(w8a8, "arch-qwen3-vl")[3:5] == [("down", "w8a8", 1), ("down", "bf16", 1)]


def test_mxfp4_covers_only_the_experts_weights(read):
    assert [dtype for _, dtype, _ in read({"quant_method": "mxfp4"}, "arch-gpt-oss")] == ["bf16"] * 3 + [None] * 2 + [
        "bf16"
    ]


@pytest.mark.parametrize(
    ("quantization", "cause"),
    [({"ignore": ["re:("]}, "not a regular expression"), ({"ignore": 3}, "list"), ({"config_groups": [1]}, "keys")],
)
def test_a_broken_description_is_refused(read, quantization, cause):
    with pytest.raises(InputError, match=cause):
        read(quantization)
