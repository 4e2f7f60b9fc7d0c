import csv
import json

import pytest

from autotune.models.layers import Layer, read_model
from autotune.models.quantization_config import read_quantization
from hwmodel.support.errors import InputError
from locations import TEST_DATA

DATA = TEST_DATA / "models"
CONFIGS = {path.stem: path for folder in (DATA, DATA.parents[2] / "configs/models") for path in folder.glob("*.json")}
EXPECTED = {}
for _row in csv.DictReader((DATA / "layers.csv").read_text().splitlines()):
    _layer = {"layer": _row["layer"]} | {name: int(_row[name]) for name in ("k", "n", "count")}
    EXPECTED.setdefault((_row["model"], _row["tp"]), []).append(_layer)


@pytest.fixture
def layers(tmp_path):
    def read(model, tp=1, **changes):
        (tmp_path / "config.json").write_text(json.dumps(json.loads(CONFIGS[model].read_text()) | changes))
        return {layer.layer: layer for layer in read_model(tmp_path, tp).layers}

    return read


@pytest.mark.parametrize(("model", "tp"), EXPECTED)
def test_layers_are_those_of_vllm(run, model, tp):
    assert run(f"layers --json --tp {tp}", CONFIGS[model]).json == EXPECTED[model, tp]


def test_only_routed_experts_carry_their_routing(layers):
    routing = {name: (x.experts, x.experts_per_token) for name, x in layers("deepseek-v3").items() if x.experts}
    assert routing == {"experts_gate_up": (256, 8), "experts_down": (256, 8)}


def test_latent_attention_without_a_query_rank(layers):
    found = layers("deepseek-v3", 2, q_lora_rank=None)
    assert (found["q"], found["kv_a"]) == (Layer("q", 7168, 64 * 192, 61), Layer("kv_a", 7168, 576, 61))


def test_dense_blocks_among_the_experts(layers):
    qwen = layers("qwen3-30b-a3b", decoder_sparse_step=2, mlp_only_layers=[0, 1])
    deepseek = layers("deepseek-v3", moe_layer_freq=2)
    assert [model[name].count for model in (qwen, deepseek) for name in ("router", "down")] == [23, 25, 29, 32]


def test_chatglm_names_its_figures_differently(layers):
    glm = {"multi_query_attention": True, "multi_query_group_num": 2, "padded_vocab_size": 151552}
    found = layers(
        "llama-3-8b", 8, architectures=["ChatGLMModel"], intermediate_size=None, ffn_hidden_size=13696, **glm
    )
    assert (found["qkv"].n, found["down"].k, found["lm_head"].n) == (768, 1712, 18944)


@pytest.mark.parametrize(
    ("tp", "changes", "cause"),
    [
        (1, {"architectures": ["Qwen2MoeForCausalLM"]}, "Qwen2MoeForCausalLM"),
        (1, {"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        (1, {"architectures": None, "model_type": "mamba"}, "mamba"),
        (1, {"hidden_size": None}, "hidden_size is missing"),
        (1, {"num_hidden_layers": 10**9}, "num_hidden_layers must be between"),
        (3, {}, "tp 3 does not divide the attention heads"),
        (4, {"num_key_value_heads": 10}, "key-value heads"),
        (4, {"intermediate_size": 14338}, "gate_up"),
        (0, {}, "tp must be"),
    ],
)
def test_what_cannot_be_derived_is_refused(layers, tp, changes, cause):
    with pytest.raises(InputError, match=cause):
        layers("llama-3-8b", tp, **changes)


def test_quantization_amounts_to_a_dtype_only_if_inputs_are_quantised_too():
    int8 = {"type": "int", "num_bits": 8}
    assert str(read_model(CONFIGS["deepseek-v3"]).quantization) == "fp8 e4m3 in 128x128 blocks (dtype fp8)"
    assert read_model(CONFIGS["llama-3-8b"]).quantization is None
    assert read_quantization({"quant_method": "awq", "bits": 4}).dtype is None
    assert read_quantization({"config_groups": {"0": {"weights": int8}}}).dtype is None
    assert read_quantization({"config_groups": {"0": {"weights": int8, "input_activations": int8}}}).dtype == "int8"
