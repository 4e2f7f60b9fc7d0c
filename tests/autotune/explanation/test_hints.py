"""The limit that binds, and the changes to a problem that would pay."""

import pytest

import autotune

CHIP = {"dtype": "bf16", "chip": "910b3"}
TILE = {"base_m": 128, "base_n": 256, "base_k": 64, "k_l1_a": 256}


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((16, 64, 64), {}, "launch"),
        ((2560, 2048, 2048), {"l2": "warm"}, "cube"),
        ((16, 4096, 10240), {}, "hbm"),
        ((128, 8192, 512), {}, "tiles"),
        ((2560, 64, 2560), {"epilogue": "gelu", "chip": "950pr"}, "vector"),
    ],
)
def test_it_names_the_limit_that_binds(shape, options, expected):
    found = autotune.explain(**dict(zip("mkn", shape, strict=True)), **CHIP | options, config=TILE)
    assert found.to_dict()["bottleneck"]["kind"] == expected


def test_a_hints_saving_is_what_the_same_tiling_gains_on_the_changed_problem():
    config = TILE | {"kernel": "pingpong"}
    odd = autotune.explain(m=256, k=2050, n=2560, **CHIP, config=config)
    (hint,) = (each for each in odd.hints if each.kind == "pad_k")
    padded = autotune.explain(m=256, k=int(hint.text.split()[5]), n=2560, **CHIP, config=config)
    assert 0 < hint.saves_low_us < hint.saves_us == pytest.approx(odd.subject.time_us - padded.subject.time_us)
    assert "pad_k saves" in repr(odd) and "pad_k" not in [each.kind for each in padded.hints]


def test_a_weights_gradient_gets_no_hint_about_weights_or_tokens():
    found = autotune.explain(m=1296, k=1024, n=1000, trans_a=True, trans_b=False, **CHIP, config=TILE)
    assert {hint.kind for hint in found.hints} <= {"pad_k", "pad_n"}
