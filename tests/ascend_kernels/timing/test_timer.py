import numpy as np
import pytest

from ascend_kernels.config import decode, to_records
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC, find_kernel, kernels_for
from ascend_kernels.timing.predict import predict, timeline
from ascend_kernels.timing.roofline import physical_limits
from draws import legal_configs, size
from hwmodel import instructions as isa

KINDS = (
    {},
    {"dtype": "mxfp4", "chip": "950dt"},
    {"trans_a": True, "trans_b": False},
    {"dtype": "bf16", "l2": "warm"},
    {"dtype": "bf16", "chip": "910b3", "trans_b": False},
    {"dtype": "fp16", "epilogue": "gelu", "bias": True, "batch": 3},
)
TILE = {"base_m": 256, "base_n": 256, "base_k": 64, "k_l1_a": 256}


def timed(problem, **settings):
    config = GENERIC.complete(problem, TILE | settings)
    assert GENERIC.broken_rules(problem, config) == []
    return predict(problem, to_records(config))[0]


def stamped(problem, **settings):
    return timeline(problem, GENERIC.complete(problem, TILE | settings), 0, steps=100, spans=1000)


@pytest.mark.parametrize("seed", range(24))
def test_shortcuts_stay_within_one_percent_of_playing_everything(seed):
    rng = np.random.default_rng(seed)
    sizes = {"m": size(rng, 1, 4096, 16), "k": 2 * size(rng, 32, 4096, 64), "n": size(rng, 128, 8192, 128)}
    problem = make_problem(**sizes, **KINDS[seed % len(KINDS)])
    kernels = kernels_for(problem, "any")
    configs = np.concatenate([legal_configs(rng, problem, kernel, 2000)[: 80 // len(kernels)] for kernel in kernels])
    quick, exact = predict(problem, configs), predict(problem, configs, exact=True)
    assert len(configs) > 10
    assert quick["time_us"] == pytest.approx(exact["time_us"], rel=0.01)
    assert (quick["time_us"] > max(physical_limits(problem).values())).all()
    parts = sum(quick[f"{part}_us"] for part in ("launch", "multiplying", "load_wait", "write_out_wait", "reduce"))
    assert parts == pytest.approx(quick["time_us"])


def test_runs_too_long_to_walk_are_sampled_closely():
    problem = make_problem(m=3000, k=256, n=70_000, dtype="bf16")
    configs = to_records(GENERIC.complete(problem, TILE | {"base_m": 64, "base_n": 48, "cores": 7}))
    assert predict(problem, configs)["time_us"] == pytest.approx(
        predict(problem, configs, exact=True)["time_us"], rel=0.01
    )


@pytest.mark.parametrize("sizes", [(2**32 - 1, 256, 256), (256, 2**32 - 1, 256), (2**20, 2**20, 2**20), (1, 1, 1)])
def test_sizes_at_the_limits_do_not_overflow(sizes):
    problem = make_problem(**dict(zip("mkn", sizes, strict=True)), dtype="bf16")
    limit = max(physical_limits(problem).values())
    assert limit < timed(problem)["time_us"] < 200 * limit + 10


def test_a_prediction_does_not_depend_on_its_neighbours():
    problem = make_problem(m=1300, k=3000, n=2100)
    configs = legal_configs(np.random.default_rng(0), problem, GENERIC, 3000)
    assert (predict(problem, configs) == predict(problem, configs[::-1])[::-1]).all()


def test_serial_is_slower_than_double_buffering():
    problem = make_problem(m=1024, k=2048, n=4096, dtype="bf16", trans_b=False)
    serial, double = timed(problem, buffer_depth=1, l0_buffers=1, base_k=128, k_l1_a=512), timed(problem)
    assert serial["time_us"] > 1.3 * double["time_us"]
    assert double["mac_us"] == pytest.approx(40, rel=0.05)


@pytest.mark.parametrize(
    ("common", "faster"),
    [
        ({}, {"unit_flag": True}),
        ({"base_m": 128}, {"l0c_buffers": 2}),
        ({"base_m": 128, "l0_buffers": 1}, {"l0_buffers": 2}),
        ({"base_m": 128, "base_n": 128, "base_k": 16, "k_l1_a": 256}, {"preload": True}),
        ({"base_m": 32, "base_n": 32, "base_k": 128, "k_l1_a": 128, "buffer_depth": 1}, {"buffer_depth": 3}),
        ({"base_m": 256, "base_n": 32, "order": "column"}, {"full_load": "a"}),
        ({"base_m": 32, "base_n": 256, "order": "row"}, {"full_load": "b"}),
    ],
)
def test_each_kind_of_overlap_saves_time(common, faster):
    problem = make_problem(m=4096, k=512, n=4096, dtype="bf16")
    assert timed(problem, **common | faster)["time_us"] < timed(problem, **common)["time_us"]


def test_a_bank_split_speeds_up_copies():
    problem = make_problem(m=1024, k=2048, n=4096, dtype="bf16")
    assert timed(problem, bank_split=True)["mte1_us"] < timed(problem)["mte1_us"]


def test_a_tail_split_shortens_a_thin_last_round():
    problem = make_problem(m=256, k=4096, n=33 * 256, dtype="bf16", l2="warm")
    assert timed(problem, tail_m=2, tail_n=2)["time_us"] < 0.85 * timed(problem)["time_us"]


@pytest.mark.parametrize("option", [{"bias": True}, {"scale": "channel"}, {"epilogue": "gelu"}, {"epilogue": "add"}])
def test_write_out_options_cost_time(option):
    sizes = {"m": 2048, "k": 256, "n": 2048, "dtype": "fp16"}
    plain = {"scale": "tensor"} if "scale" in option else {}
    settings = {"base_m": 128, "base_n": 128, "buffer_depth": 1}
    assert (
        timed(make_problem(**sizes, **option), **settings)["time_us"]
        > timed(make_problem(**sizes, **plain), **settings)["time_us"]
    )


def test_k_tail_differs_from_swat_only_where_it_cuts():
    problem = make_problem(m=4096, k=1024, n=4096)

    def copy_time(name, base_m):
        kernel = find_kernel(problem, name)
        config = kernel.complete(problem, TILE | {"base_k": 128, "base_m": base_m})
        return predict(problem, to_records(config))[0]["mte1_us"]

    assert copy_time("k_tail_stepwise_copyout", 128) == copy_time("swat", 128)
    assert copy_time("k_tail_stepwise_copyout", 256) > 1.1 * copy_time("swat", 256)


def test_gemv_moves_a_sixteenth_of_a_into_l0():
    problem = make_problem(m=1, k=256, n=32, dtype="fp16")

    def cycles_copying_a(algorithm):
        stream = stamped(problem, algorithm=algorithm, base_m=16, base_n=32, base_k=256, bank_split=True)
        (copy,) = stream[(stream["op"] == isa.COPY) & (stream["operand"] == isa.A)]
        return copy["end"] - copy["start"] - problem.chip.timing["copy_cycles"]

    assert cycles_copying_a("plain") == pytest.approx(16 * cycles_copying_a("gemv"))


@pytest.mark.parametrize("seed", range(8))
def test_no_instruction_starts_before_its_slots_allow(seed):
    rng = np.random.default_rng(seed)
    problem = make_problem(m=700, k=1500, n=3000, **KINDS[seed % len(KINDS)])
    config = decode(legal_configs(rng, problem, GENERIC, 2000)[0]) | {"unit_flag": False, "algorithm": "plain"}
    config |= {"k_cut": "even", "k_splits": 1, "l0c_buffers": 1, "cores": 8}
    stream = timeline(problem, config, 0, steps=1000, spans=1000)
    written, read, pipes = np.zeros(isa.SLOTS), np.zeros(isa.SLOTS), np.zeros(len(isa.PIPE_NAMES))
    for each in stream:
        sources = [slot for slot in (each["reads"], each["reads_scales"]) if slot != isa.NO_SLOT]
        waits = [pipes[isa.PIPE_OF_OP[each["op"]]], *written[sources]]
        if each["writes"] != isa.NO_SLOT and not each["flags"] & isa.APPEND:
            waits.append(read[each["writes"]])
        assert each["start"] >= max(waits) - 1e-6
        pipes[isa.PIPE_OF_OP[each["op"]]] = written[each["writes"]] = read[sources] = each["end"]
    assert (stream["op"] == isa.WRITE_OUT).sum() > 1


def test_the_unit_flag_lets_the_write_out_start_during_the_last_mmad():
    problem = make_problem(m=256, k=256, n=512, dtype="bf16")
    for unit_flag in (False, True):
        stream = stamped(problem, unit_flag=unit_flag, cores=1)
        first = np.flatnonzero(stream["op"] == isa.WRITE_OUT)[0]
        store, last_mmad = stream[first], stream[first - 1]
        next_mmad = stream[first:][stream["op"][first:] == isa.MMAD][0]
        assert (store["start"] < last_mmad["end"]) == unit_flag
        assert (next_mmad["start"] < store["end"]) == unit_flag
        assert next_mmad["end"] >= store["end"] > last_mmad["end"]


def test_the_order_decides_how_much_comes_from_hbm():
    problem = make_problem(m=16384, k=8192, n=16384, dtype="bf16")
    assert timed(problem, order="swat")["hbm_bytes"] < 0.5 * timed(problem, order="row")["hbm_bytes"]
    small = {"m": 1024, "k": 1024, "n": 1024, "dtype": "bf16"}
    assert timed(make_problem(**small))["hbm_bytes"] == pytest.approx(2 * 2 * 1024**2, rel=0.02)
    assert timed(make_problem(**small, l2="warm"))["hbm_bytes"] < 100_000
