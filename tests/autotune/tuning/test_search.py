import numpy as np
import optuna
import pandas as pd
import pytest

import autotune
from ascend_kernels.config import FIELDS
from ascend_kernels.numerics.tolerances import Verdict
from ascend_kernels.problem import make_problem
from ascend_kernels.timing.predict import predict
from autotune.options import SearchOptions
from autotune.samplers.named import SAMPLERS
from autotune.tuning import search as tuner
from draws import legal_configs, size

SHAPE = {"m": 256, "k": 7168, "n": 18432}  # the vendor's tiling leaves most cores idle in the last round
KINDS = ({}, {"trans_a": True, "trans_b": False}, {"dtype": "bf16"}, {"dtype": "fp16", "chip": "910b3"})


def random_search(seed, **options):
    rng = np.random.default_rng(seed)
    sizes = {"m": size(rng, 16, 4096, 16), "k": size(rng, 256, 8192, 128), "n": size(rng, 512, 16384, 128)}
    return tuner.Search(make_problem(**sizes, **KINDS[seed % len(KINDS)]), SearchOptions(**options)), rng


@pytest.mark.parametrize("seed", range(8))
def test_guided_is_within_one_percent_of_brute_force(seed):
    """Every tile is left open, so that this is the screening that users get, not the wider one for a few tiles."""
    job, _ = random_search(seed, space={"base_k": 128, "k_l1_a": [256, 512], "merge_m": 1, "merge_n": 1, "tail_m": 1})
    every = job.space.batch(np.arange(job.space.legal))
    assert len(job.screened) < len(every) or len(every) <= 4000
    assert job.run().best.time_us <= 1.01 * every.timed().time_us.min()


@pytest.mark.parametrize("seed", range(8))
def test_guided_is_within_one_percent_of_a_large_random_sample(seed):
    job, rng = random_search(100 + seed)
    sample = [legal_configs(rng, job.problem, kernel, 8000) for kernel in job.settings.kernels]
    sample.append(job.space.batch(rng.integers(0, job.space.legal, 4000)).configs)
    assert job.run().best.time_us <= 1.01 * predict(job.problem, np.concatenate(sample))["time_us"].min()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_trials_are_distinct_legal_configs_at_any_number_of_jobs(sampler):
    one, two = (
        autotune.search(m=300, k=2048, n=2000, sampler=sampler, trials=40, seed=3, jobs=jobs) for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one.leaderboard, two.leaderboard)
    board = one.leaderboard
    assert one.trials == 40 <= len(board) <= 40 + len(one.defaults)
    assert not board[["kernel", *FIELDS]].duplicated().any()
    assert board["time_us"].is_monotonic_increasing
    assert board["vendor_tiling"].sum() == len(one.defaults) > 0
    assert one.study.best_value == one.best.time_us


def test_the_seed_matters_to_stock_samplers():
    boards = [autotune.search(**SHAPE, sampler="random", trials=8, seed=seed).leaderboard for seed in (0, 1)]
    assert not boards[0]["time_us"].equals(boards[1]["time_us"])


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_small_space_is_exhausted_and_no_more(sampler):
    space = {"kernel": "swat", "base_m": 128, "base_n": [128, 256], "base_k": 128, "k_l1_a": 256, "cores": 32}
    result = autotune.search(m=1024, k=512, n=4096, space=space, sampler=sampler, trials=500)
    assert result.trials == result.space["legal"] == result.leaderboard["allowed"].sum() < 100


def test_the_default_stays_at_the_cube_limit():
    result = autotune.search(m=4096, k=1024, n=32768)
    assert result.recommended == result.default
    assert result.recommended.tiling_data["baseM"] == 256
    assert 315 < result.best.time_us <= result.default.time_us < 340
    assert "Keep the default, which is the sample's own tiler" in str(result)


def test_a_clear_gain_replaces_the_default_unless_the_margin_is_higher():
    assert autotune.search(**SHAPE).gain > 0.08
    for min_gain in ("60%", 60):
        assert autotune.search(**SHAPE, min_gain=min_gain).gain == 0


def test_nz_is_ranked_but_recommended_only_on_request():
    ragged = {"m": 64, "k": 3008, "n": 18432, "min_gain": 0}  # its ND rows are not aligned
    usual = autotune.search(**ragged)
    assert (usual.best.config["layout"], usual.recommended.config["layout"]) == ("nz", "nd")
    assert "NZ weights would take" in str(usual)
    allowed = autotune.search(**ragged, allow_nz=True).leaderboard
    assert allowed.query("layout == 'nz' and hazards == ''")["admitted"].all()
    assert not usual.leaderboard.query("layout == 'nz'")["admitted"].any()
    for request in ({"space": {"layout": "nz"}}, {"space": {"kernel": "swat_weight_nz"}}):
        assert autotune.search(**ragged, **request).recommended.config["layout"] == "nz"


@pytest.mark.parametrize("seed", range(12))
def test_the_recommendation_has_no_hazard_that_the_default_lacks(seed):
    rng = np.random.default_rng(seed)
    result = autotune.search(
        m=size(rng, 1, 600, 16), k=size(rng, 200, 8192, 1), n=size(rng, 64, 9000, 16), min_gain=0, allow_nz=True
    )
    hazards = [{text.split()[0] for text in pick.hazards} for pick in (result.recommended, result.default)]
    assert hazards[0] <= hazards[1]
    assert "H3" not in hazards[0] or result.recommended.config["base_k"] >= result.default.config["base_k"]


def test_settings_that_exclude_the_vendors_tiling_leave_no_default():
    result = autotune.search(**SHAPE, space={"base_m": 64, "layout": "nd"})
    assert result.default is None
    assert result.recommended == result.best
    assert result.best.config["base_m"] == 64
    assert result.leaderboard["vendor_tiling"].any()


def test_a_baseline_takes_the_defaults_place():
    result = autotune.search(**SHAPE, baseline={"kernel": "swat", "baseM": 64, "base_n": 256, "base_k": 64})
    assert result.default.config["base_m"] == 64
    assert result.gain > 0.3
    with pytest.raises(autotune.InputError, match="L0C"):
        autotune.search(**SHAPE, baseline={"base_m": 512, "base_n": 512})


def test_splitting_k_wins_on_a_small_output_unless_sums_must_keep_their_order():
    problem = {"m": 128, "k": 16384, "n": 128, "dtype": "bf16"}
    split, ordered = autotune.search(**problem), autotune.search(**problem, deterministic=True)
    assert split.recommended.config["k_splits"] > 1
    assert split.recommended.time_us < ordered.best.time_us
    assert not ordered.leaderboard.query("allowed")["reorders_sums"].any()


def test_a_config_that_fails_verification_is_never_handed_out(monkeypatch):
    first = autotune.search(**SHAPE).recommended
    monkeypatch.setattr(
        "ascend_kernels.numerics.spot_check.spot_check",
        lambda p, config, _: Verdict(config != first.config, "rule", "wrong sums", {}),
    )
    result = autotune.search(**SHAPE)
    assert first.config not in (result.recommended.config, result.best.config)
    assert result.leaderboard["reason"].str.contains("wrong sums").sum() == 1
    monkeypatch.setattr(
        "ascend_kernels.numerics.spot_check.spot_check", lambda p, config, _: Verdict(False, "rule", "wrong sums", {})
    )
    with pytest.raises(autotune.NoConfigError, match="wrong sums"):
        autotune.search(**SHAPE)


@pytest.mark.parametrize("shape", [(16, 32768, 256), (16, 65536, 128)])
def test_a_default_that_may_round_its_sums_gives_way_even_to_a_slower_config(shape):
    result = autotune.search(**dict(zip("mkn", shape, strict=True)), dtype="fp32")
    assert any(text.startswith("H5") for text in result.default.hazards)
    assert not any(text.startswith("H5") for text in result.recommended.hazards)
    assert result.gain < 0
    assert "more time than the sample's own tiler" in (text := " ".join(str(result).split()))
    assert "may give wrong numbers through hazard H5" in text


def test_a_default_that_leads_only_by_prediction_says_so():
    result = autotune.search(m=512, k=4096, n=4096, dtype="bf16", chip="910b3", space={"base_m": 128, "base_n": 256})
    assert result.recommended.config["algorithm"] == "stream_k"
    assert any("is not sure to beat" in note for note in result.notes)


def test_the_text_says_only_what_is_known():
    sampled = autotune.search(m=4096, k=1024, n=32768, sampler="random", trials=5, space={"layout": "nd"})
    assert "other configs that were tried is faster" in " ".join(str(sampled).split())
    assert "weight_nz [NZ]" in str(autotune.search(**SHAPE))

    def device(problem, config):
        if config["base_n"] == 256:
            raise RuntimeError("no room")
        return 50.0

    measured = " ".join(
        str(autotune.search(m=4096, k=1024, n=32768, evaluator=device, sampler="grid", trials=6)).split()
    )
    assert "The default could not be measured: RuntimeError: no room" in measured
    assert "No vendor tiling" not in measured
    assert "is predicted to be the bounding pipe" in measured


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_study_holds_the_values_that_ran(sampler):
    result = autotune.search(**SHAPE, sampler=sampler, trials=20)
    for row in result.leaderboard.to_dict("records"):
        trial = result.study.trials[row["trial"]]
        assert trial.value == row["time_us"]
        assert {"base_m", "base_n", "base_k"} <= trial.params.keys()
        assert trial.params == {name: row[name] for name in trial.params}
    assert result.study.best_params["base_n"] == result.best.config["base_n"]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_optunas_own_tools_work_on_a_study():
    fixed = optuna.samplers.PartialFixedSampler({"base_n": 128}, optuna.samplers.TPESampler(seed=0))
    result = autotune.search(**SHAPE, sampler=fixed, trials=24)
    assert set(result.leaderboard.query("not vendor_tiling")["base_n"]) == {128}
    assert result.default is not None
    study = autotune.search(**SHAPE, sampler="random", trials=40).study
    evaluator = optuna.importance.PedAnovaImportanceEvaluator()
    assert "base_m" in optuna.importance.get_param_importances(study, evaluator=evaluator)
    assert 256 in optuna.visualization.plot_contour(study, ["base_m", "base_n"]).data[0].x


def test_a_rule_reads_the_kernels_name():
    result = autotune.search(**SHAPE, rules=[lambda problem, config: config.kernel == "swat_4_buffer"])
    assert set(result.leaderboard.query("allowed")["kernel"]) == {"swat_4_buffer"}


@pytest.mark.parametrize("name", ["margin", "gain", "source", "trial", "time_us"])
def test_an_extra_parameter_may_not_take_a_result_columns_name(name):
    with pytest.raises(autotune.InputError, match="column of that name"):
        autotune.search(**SHAPE, space={name: [1, 2]}, evaluator=lambda problem, config: 1.0)


def test_either_name_sets_the_chunk_of_a_kernel_that_has_one():
    space = {"kernel": "swat", "base_k": 64, "k_l1_b": 448}
    assert autotune.search(**SHAPE, space=space).recommended.config["k_l1_a"] == 448


def test_users_bring_a_sampler_a_rule_an_evaluator_and_a_parameter():
    def device(problem, config):
        return 10 + abs(config["base_m"] - 64) + abs(config["unroll"] - 4)

    tall = autotune.Rule("tall", "base_m is {value}, above {limit}", lambda p, c: (c.base_m, 32 * c.unroll))
    space = {"kernel": "swat", "base_m": [64, 128], "base_n": 256, "base_k": 128, "k_l1_a": 256, "scale_k_l1": 256}
    result = autotune.search(
        m=512, k=512, n=4096, space=space | {"unroll": [1, 2, 4], "cores": 32, "l0c_buffers": 1},
        sampler=optuna.samplers.RandomSampler(0), rules=[tall], evaluator=device, trials=100,
    )  # fmt: skip
    pick = result.recommended
    assert (pick.config["base_m"], pick.config["unroll"], pick.time_us, pick.source) == (64, 4, 10, "measured")
    assert set(result.leaderboard.query("allowed")["unroll"]) == {2, 4}
    with pytest.raises(autotune.InputError, match="unroll"):
        autotune.search(**SHAPE, space={"unroll": [1, 2]})


def test_the_command_prints_json_with_the_documented_keys(run):
    result = run("search --shape 384 4096 8192 --json").json
    assert {"problem", "best", "recommended", "defaults", "space", "trials", "verified"} <= result.keys()
    for pick in (result["best"], result["recommended"], *result["defaults"]):
        assert {"kernel", "config", "time_us", "pipes_us", "source", "tiling_data"} <= pick.keys()
        assert (pick["source"], pick["tiling_data"]["m"], pick["tiling_data"]["k"]) == ("model", 384, 4096)
    assert result["space"]["rejected"]["R6 L0C"] > result["space"]["legal"] > 100_000
    assert result == autotune.search(m=384, k=4096, n=8192).to_dict()
    assert run("search --shape 4096 1024 32768 --print-target").out == "quant_matmul_mxfp8_swat\n"


def test_the_command_takes_the_spellings_that_users_type(run):
    plain = run("search --json --shape 300 512 640 --trans-a --no-trans-b --dtype bf16 --chip 910b3 --set base_m=64")
    for shape in ("300x512x640 1 0", "300 512.0 640 true F"):
        assert run(f"search --json --shape {shape} --dtype DT_BF16 --chip Ascend910B3 --set baseM=64") == plain
    assert plain.json["problem"]["trans_a"] and not plain.json["problem"]["trans_b"]


def test_the_command_loads_rules_and_samplers_from_the_working_folder(run, tmp_path):
    source = "from optuna.samplers import RandomSampler\ndef narrow(problem, config):\n    return config.base_n, 96\n"
    (tmp_path / "my_tuning.py").write_text(source)
    result = run(
        "search --shape 300 512 640 --json --rule my_tuning:narrow --sampler my_tuning:RandomSampler --trials 5"
    ).json
    assert result["recommended"]["config"]["base_n"] <= 96
    assert result["space"]["rejected"]["narrow"] > 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--shape 0 64 64", 2, "m must be between 1"),
        ("--shape 64 -1 64", 2, "k must be between 1"),
        ("--shape 64 64", 2, "M K N"),
        ("--shape 64 64 4294967296", 2, "4294967295"),
        ("--shape 4000000000 4000000000 1", 2, "2^40"),
        ("--shape 64 64 64 1 1 --no-trans-a", 2, "disagree"),
        ("--shape 64 64 64 --chip 951", 2, "unknown chip"),
        ("--shape 64 64 64 --dtype fp7", 2, "unknown dtype"),
        ("--shape 64 64 64 --chip 910b3 --dtype mxfp8", 2, "supports bf16"),
        ("--shape 64 64 64 --set base_mm=64", 2, "base_m"),
        ("--shape 64 64 64 --set base_m=big", 2, "whole number"),
        ("--shape 64 64 64 --set base_m", 2, "NAME=VALUE"),
        ("--shape 64 64 64 --sampler gided", 2, "guided"),
        ("--shape 64 64 64 --rule nowhere:nothing", 2, "nowhere"),
        ("--shape 64 64 64 --trials 0", 2, "trials"),
        ("--shape 64 64 64 --reserve l1=1024K", 2, "leaves nothing"),
        ("--shape 64 64 64 --set base_m=512 --set base_n=512", 1, "1048576 bytes of L0C"),
        ("--shape 64 64 64 --set base_m=0", 1, "base_m is 0"),
        ("--shape 64 64 64 --set cores=33", 1, "cores is 33"),
        ("--shape 64 64 64 --set buffer_depth=3", 1, "buffer_depth"),
        ("--shape 64 63 64 --dtype mxfp4", 1, "k is 63"),
    ],
)
def test_bad_input_gets_one_line_with_its_cause(run, arguments, status, cause):
    result = run(f"search {arguments}")
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert cause in result.err


def test_a_config_is_worth_measuring_only_if_it_would_beat_the_recommendation_by_min_gain():
    results = [
        autotune.search(m=256, k=7168, n=18432),
        autotune.search(m=64, k=2048, n=2048, dtype="bf16", chip="910b3"),
    ]
    shares = [each.worth_measuring.time_us / each.recommended.time_us for each in results if each.worth_measuring]
    assert shares and max(shares) < 0.97


def test_a_hazard_that_the_kept_default_has_too_is_not_given_as_the_reason_for_keeping_it():
    space = {"kernel": "swat_weight_nz"}
    result = autotune.search(m=256, k=7168, n=18432, trans_b=False, space=space, min_gain="90%")
    assert result.recommended.hazards[0].startswith("H2") and result.best.time_us < result.recommended.time_us
    assert "the best other tiling gains" in result.remarks()[0]
