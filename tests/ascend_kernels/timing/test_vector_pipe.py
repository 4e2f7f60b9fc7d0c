import numpy as np
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from ascend_kernels.timing.predict import predict, timeline
from ascend_kernels.timing.roofline import Roofline, physical_limits, roofline
from hwmodel import instructions as isa
from tests.helpers.draws import legal_configs, size
from tests.helpers.numerics_cases import QUANTISED

TILE = {"base_m": 128, "base_n": 256, "base_k": 64, "k_l1_a": 256, "unit_flag": True}


def timed(**options):
    problem = make_problem(**options)
    config = GENERIC.complete(problem, TILE)
    assert not GENERIC.broken_rules(problem, config)
    return predict(problem, to_records(config))[0]


def slowed(problem, factor):
    rate = problem.chip.timing["vector_pass_rate"] / factor
    return make_problem(**problem.to_dict() | {"chip": problem.chip.with_constants({"vector_pass_rate": rate})})


@pytest.mark.parametrize("slowdown", [1, 12])  # the second makes the vector cores the bounding pipe
@pytest.mark.parametrize("seed", range(len(QUANTISED)))
def test_shortcuts_match_playing_everything(seed, slowdown):
    rng = np.random.default_rng(seed)
    sizes = {"m": size(rng, 16, 1500, 16), "k": 2 * size(rng, 512, 4096, 64), "n": 2 * size(rng, 1024, 4096, 64)}
    problem = slowed(make_problem(**sizes, **QUANTISED[seed]), slowdown)
    configs = legal_configs(rng, problem, GENERIC, 6000)[:25]
    quick, exact = predict(problem, configs), predict(problem, configs, exact=True)
    assert len(configs) > 5
    assert quick["time_us"] == pytest.approx(exact["time_us"], rel=0.01)
    assert (quick["time_us"] > max(physical_limits(problem).values())).all()
    assert all((quick[f"{pipe}_us"] < quick["time_us"]).all() for pipe in isa.PIPE_NAMES)


@pytest.mark.parametrize("chip", ["910b3", "950pr"])
def test_narrow_weights_speed_up_decoding_and_not_prefill(chip):
    def gain(m):
        wide, narrow = (timed(m=m, k=8192, n=16384, dtype=dtype, chip=chip) for dtype in ("fp16", "w8a16"))
        assert wide["vector_us"] == 0 < narrow["vector_us"]
        return wide["time_us"] / narrow["time_us"]

    assert 1.3 < gain(16) < 2
    assert gain(4096) < 1.2


@pytest.mark.parametrize("chip", ["910b3", "950pr"])
@pytest.mark.parametrize("dtype", ["w8a8", "w8a16"])
def test_slow_vector_cores_bound_the_run_as_the_roofline_says(chip, dtype):
    problem = slowed(make_problem(m=2560, k=1024, n=8192, dtype=dtype, chip=chip), 40)
    configs = to_records(GENERIC.complete(problem, TILE))
    prediction, pipes = predict(problem, configs)[0], roofline(problem, configs.view(np.recarray))
    assert Roofline._fields == isa.PIPE_NAMES
    assert isa.PIPE_NAMES[prediction["bounding_pipe"]] == "vector"
    assert prediction["vector_us"] == pytest.approx(pipes.vector[0], rel=0.01)
    assert pipes.time_us[0] < prediction["time_us"] < 1.1 * pipes.vector[0]


@pytest.mark.parametrize("chip", ["910b3", "950pr"])
def test_work_is_handed_over_in_order(chip):
    problem = make_problem(m=256, k=2048, n=512, dtype="w4a8", scale="token", chip=chip)
    stream = timeline(problem, GENERIC.complete(problem, TILE | {"cores": 1}), 0, steps=100, spans=100)
    widens, stores, epilogues = (stream[stream["op"] == op] for op in (isa.WIDEN, isa.WRITE_OUT, isa.EPILOGUE))
    loads = stream[(stream["op"] == isa.LOAD) & (stream["operand"] == isa.B)]
    assert len(widens) == 4 * 8
    assert (loads["start"] > widens["end"]).all()
    assert (epilogues["start"] >= stores["end"]).all()
    assert (loads["start"][isa.STAGES :] > loads["end"][: -isa.STAGES]).all()
