import csv
import json

import pytest

from autotune.models.layers import read_model
from hwmodel.support.errors import InputError
from locations import TEST_DATA

DATA = TEST_DATA / "models"
CONFIGS = {path.stem: path for folder in (DATA, DATA.parents[2] / "configs/models") for path in folder.glob("*.json")}
EXPECTED = {}
for _row in csv.DictReader((DATA / "layers.csv").read_text().splitlines()):
    _layer = {"layer": _row["layer"]} | {name: int(_row[name]) for name in ("k", "n", "count")}
    EXPECTED.setdefault((_row["model"], _row["tp"]), []).append(_layer)


def sizes(layer):
    return layer.k, layer.n, layer.count


@pytest.fixture
def layers(tmp_path):
    def read(model, tp=1, ep=1, **changes):
        (tmp_path / "config.json").write_text(json.dumps(json.loads(CONFIGS[model].read_text()) | changes))
        return {layer.layer: layer for layer in read_model(tmp_path, tp, ep).layers}

    return read


@pytest.mark.parametrize(("model", "tp"), EXPECTED)
def test_layers_are_those_of_vllm(run, model, tp):
    found = run(f"layers --json --tp {tp}", CONFIGS[model]).json
    assert [{key: each[key] for key in ("layer", "k", "n", "count")} for each in found] == EXPECTED[model, tp]


def test_only_routed_experts_carry_their_routing(layers):
    routing = {name: (x.experts, x.experts_per_token) for name, x in layers("deepseek-v3").items() if x.experts}
    assert routing == {"experts_gate_up": (256, 8), "experts_down": (256, 8)}


def test_latent_attention_without_a_query_rank(layers):
    found = layers("deepseek-v3", 2, q_lora_rank=None)
    assert [sizes(found[name]) for name in ("q", "kv_a")] == [(7168, 64 * 192, 61), (7168, 576, 61)]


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
        (1, {"architectures": ["JambaForCausalLM"]}, "JambaForCausalLM"),
        (1, {"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        (1, {"architectures": None, "model_type": "mamba"}, "mamba"),
        (1, {"hidden_size": None}, "hidden_size is missing"),
        (1, {"num_hidden_layers": 10**9}, "num_hidden_layers must be between"),
        (3, {}, "tp 3 does not divide the attention heads"),
        (4, {"num_key_value_heads": 10}, "key-value heads"),
        (4, {"intermediate_size": 14338}, "gate_up"),
        (1, {"ep": 2}, "this model has none"),
        (4, {"ep": 6}, "must divide the other"),
        (1, {"architectures": ["Wrapper"], "text_config": {"model_type": "mamba"}}, "mamba"),
        (0, {}, "tp must be"),
    ],
)
def test_what_cannot_be_derived_is_refused(layers, tp, changes, cause):
    with pytest.raises(InputError, match=cause):
        layers("llama-3-8b", tp, **changes)


@pytest.mark.parametrize(("tp", "ep", "groups", "width"), [(16, 1, 256, 128), (4, 32, 8, 2048), (8, 2, 128, 512)])
def test_expert_parallelism_shares_out_whole_experts(layers, tp, ep, groups, width):
    found = layers("deepseek-v3", tp, ep)
    assert (found["experts_down"].groups, found["experts_down"].k) == (groups, width)
    assert (found["experts_down"].rows(64) / groups, found["shared_down"].k) == (2, 2048 // tp)


SMALL = {"hidden_size": 512, "num_hidden_layers": 4, "num_attention_heads": 8, "num_key_value_heads": 2}
SMALL |= {"intermediate_size": 1024, "vocab_size": 2048, "head_dim": 32, "num_experts_per_tok": 2}
MOE = {"num_experts": 8, "moe_intermediate_size": 96}
LATENT = {"q_lora_rank": 192, "kv_lora_rank": 64, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16, "v_head_dim": 32}
LATENT |= MOE | {"first_k_dense_replace": 1}
LINEAR = {"linear_num_key_heads": 4, "linear_key_head_dim": 16, "linear_num_value_heads": 8}
LINEAR |= MOE | {"linear_value_head_dim": 32, "shared_expert_intermediate_size": 64}
NEXT = {"qkv": (512, 320, 1), "linear_qkvz": (512, 320, 3), "linear_ba": (512, 8, 3), "linear_out": (128, 512, 3)}
LLAMA4 = {"num_local_experts": 8, "intermediate_size_mlp": 2048}


@pytest.mark.parametrize(
    ("architecture", "figures", "expected", "biased"),
    [
        ("InternLM2ForCausalLM", {"bias": False}, {"qkv": (512, 192, 4), "down": (512, 512, 4)}, ""),
        ("InternLM3ForCausalLM", {}, {"o": (128, 512, 4)}, ""),
        ("LlamaForCausalLM", {"mlp_bias": True}, {}, "gate_up down"),
        ("Qwen2_5_VLForConditionalGeneration", {}, {"gate_up": (512, 1024, 4)}, "qkv"),
        ("Qwen3VLMoeForConditionalGeneration", MOE, {"experts_down": (48, 512, 4)}, ""),
        ("Qwen2MoeForCausalLM", LINEAR, {"shared_down": (32, 512, 4), "shared_gate": (512, 1, 4)}, "qkv"),
        ("Glm4MoeForCausalLM", MOE | {"n_shared_experts": 2}, {"down": (512, 512, 1), "shared_down": (96, 512, 3)}, ""),
        ("MiniMaxM2ForCausalLM", MOE | {"mlp_intermediate_size": 64}, {"experts_down": (512, 512, 4)}, ""),
        ("GptOssForCausalLM", MOE, {"experts_gate_up": (512, 1024, 4)}, "qkv o router experts_gate_up experts_down"),
        ("Llama4ForCausalLM", LLAMA4 | {"interleave_moe_layer_step": 2}, {"down": (1024, 512, 2)}, ""),
        ("Llama4ForConditionalGeneration", LLAMA4 | {"moe_layers": [1]}, {"shared_down": (512, 512, 1)}, ""),
        ("DeepseekV32ForCausalLM", LATENT, {"indexer_q": (192, 8192, 4), "indexer_k": (512, 192, 4)}, ""),
        ("GlmMoeDsaForCausalLM", LATENT, {"indexer_k": (512, 160, 4)}, ""),
        ("Qwen3NextForCausalLM", LINEAR, NEXT, ""),
        (
            "Qwen3_5MoeForConditionalGeneration",
            LINEAR | {"layer_types": ["full_attention"] + ["linear_attention"] * 3},
            NEXT,
            "",
        ),
        ("AnyWrapper", MOE | {"model_type": "qwen3_moe_text"}, {"experts_down": (48, 512, 4)}, ""),
    ],
)
def test_each_architecture_on_one_of_two_ranks(tmp_path, architecture, figures, expected, biased):
    config = SMALL | figures if architecture.endswith("LM") else {"text_config": SMALL | figures}
    (tmp_path / "config.json").write_text(json.dumps(config | {"architectures": [architecture]}))
    found = {layer.layer: layer for layer in read_model(tmp_path, 2).layers}
    assert {name: sizes(found[name]) for name in expected} == expected
    assert [name for name, layer in found.items() if layer.bias] == biased.split()
