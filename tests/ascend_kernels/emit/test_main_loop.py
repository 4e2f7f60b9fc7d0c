"""What the vendor's programs do beyond giving the right answer: addresses, order of work, waits and L2 hints."""

import numpy as np
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import find_kernel
from ascend_kernels.timing.predict import predict, timeline
from hwmodel import instructions as isa

BANK = 262144
TILE = {"base_m": 128, "base_n": 64, "base_k": 128, "k_l1_a": 256, "cores": 1}
A, B, SCALE_A, SCALE_B = 128 * 256, 64 * 256, 128 * 8, 64 * 8  # bytes of TILE's slots in MXFP8


def case(name, sizes, **settings):
    problem = make_problem(**{"m": 128, "k": 1024, "n": 64} | sizes)
    kernel = find_kernel(problem, name)
    config = kernel.complete(problem, TILE | settings)
    assert kernel.broken_rules(problem, config) == []
    return problem, config


def stream_of(problem, config, core=0):
    return np.concatenate(list(Program(problem, config).instructions(core)))


def only(stream, op, operand=isa.C):
    return stream[(stream["op"] == op) & (stream["operand"] == operand)]


@pytest.mark.parametrize(
    ("kernel", "dtype", "a", "b", "scale_a", "scale_b"),
    [
        *(
            (
                kernel,
                "mxfp8",
                [0, BANK] * 2,
                [A, BANK + A] * 2,
                [A + B, BANK + A + B] * 2,
                [A + B + SCALE_A, BANK + A + B + SCALE_A] * 2,
            )
            for kernel in ("swat", "k_tail_stepwise_copyout", "swat_weight_nz")
        ),
        (
            "swat_4_buffer",
            "mxfp8",
            [0, BANK, A, BANK + A],
            [2 * A, BANK + 2 * A, 2 * A + B, BANK + 2 * A + B],
            [2 * (A + B), BANK + 2 * (A + B)] * 2,
            [2 * (A + B) + SCALE_A, BANK + 2 * (A + B) + SCALE_A] * 2,
        ),
        (
            "a_full_load",
            "mxfp8",
            [B + SCALE_B + chunk * A for chunk in range(4)],
            [0, BANK] * 2,
            [B + SCALE_B + 4 * A],
            [B, BANK + B] * 2,
        ),
        *((kernel, "bf16", [0, 2 * A] * 2, [4 * A, 4 * A + 2 * B] * 2, [], []) for kernel in ("swat", "streamk")),
    ],
)
def test_loads_follow_the_vendors_l1_map(kernel, dtype, a, b, scale_a, scale_b):
    stream = stream_of(*case(kernel, {"dtype": dtype}, cores=2))
    assert [only(stream, isa.LOAD, each)["address"].tolist() for each in (isa.A, isa.B)] == [a, b]
    scales = [only(stream, isa.LOAD, each)["scale_address"].tolist() for each in (isa.SCALE_A, isa.SCALE_B)]
    assert scales == [scale_a, scale_b]


def test_a_large_resident_operand_pushes_the_second_slots_behind_it():
    stream = stream_of(*case("a_full_load", {"k": 2048}))
    assert only(stream, isa.LOAD, isa.B)["address"][1] == B + SCALE_B + 8 * (A + SCALE_A) > BANK


def test_a_resident_operand_is_loaded_in_the_first_tile_only():
    stream = stream_of(*case("a_full_load", {"k": 256, "n": 128}))
    assert stream["operand"][stream["op"] == isa.LOAD].tolist() == [
        isa.SCALE_B,
        isa.SCALE_A,
        isa.A,
        isa.B,
        isa.SCALE_B,
        isa.B,
    ]


def test_slots_take_turns_across_tiles():
    stream = stream_of(*case("swat", {"k": 128, "n": 192}, l0c_buffers=2))
    assert only(stream, isa.LOAD, isa.A)["address"].tolist() == [0, BANK, 0]
    assert (only(stream, isa.LOAD, isa.SCALE_A)["scale_address"] >= BANK).tolist() == [False, True, False]
    assert only(stream, isa.MMAD)[["l0a", "l0b", "l0c"]].tolist() == [(0, 0, 0), (32768, 32768, 131072), (0, 0, 0)]


def test_a_scale_window_serves_whole_chunks_and_restarts_with_each_tile():
    stream = stream_of(*case("swat", {"k": 1280, "n": 128}, scale_k_l1=640))
    assert only(stream, isa.LOAD, isa.SCALE_B)[["k", "length"]].tolist() == [(0, 640), (512, 640), (1024, 256)] * 2


@pytest.mark.parametrize(
    ("kernel", "sizes", "fills"),
    [
        ("swat", {"k": 276}, [(isa.A, 288, 32), (isa.B, 288, 32)]),
        ("a_full_load", {"k": 276}, [(isa.A, 288, 32), (isa.B, 288, 32)]),
        ("swat", {"k": 296}, []),
        ("swat", {"k": 276, "dtype": "mxfp4"}, []),
        ("swat", {"k": 296, "trans_a": True, "trans_b": False}, [(isa.A, 296, 24), (isa.B, 296, 24)]),
        ("swat_weight_nz", {"k": 276}, [(isa.A, 288, 32)]),
        ("swat_weight_nz", {"k": 296, "trans_b": False}, [(isa.B, 296, 24)]),
    ],
)
def test_k_is_filled_where_a_loads_own_padding_falls_short(kernel, sizes, fills):
    stream = stream_of(*case(kernel, sizes))
    assert stream[stream["op"] == isa.FILL][["operand", "k", "length"]].tolist() == fills


def test_k_tail_cuts_the_first_and_last_chunk_only():
    stream = stream_of(*case("k_tail_stepwise_copyout", {"m": 256, "k": 768, "n": 208}, base_m=256, base_n=208))
    left, right, whole = (0, 128), (128, 80), (0, 208)
    steps = [left] * 2 + [right] * 2 + [whole] * 2 + [left] * 2 + [right] * 2
    assert only(stream, isa.MMAD)[["col", "cols"]].tolist() == steps
    write_outs = np.flatnonzero(stream["op"] == isa.WRITE_OUT)
    assert stream[write_outs - 1][["op", "col", "k"]].tolist() == [(isa.MMAD, 0, 640), (isa.MMAD, 128, 640)]


@pytest.mark.parametrize(("core", "chunks"), [(0, [0, 1, 2]), (1, [1, 2, 0]), (2, [2, 0, 1]), (3, [0, 1, 2])])
def test_with_shuffled_k_a_core_starts_every_tile_at_its_own_chunk(core, chunks):
    stream = stream_of(*case("generic", {"dtype": "fp16", "k": 768, "n": 512}, shuffle_k=True, cores=4), core)
    assert (only(stream, isa.LOAD, isa.B)["k"] // 256).tolist() == chunks * 2


def test_stream_k_runs_a_slice_before_the_last_whole_tile():
    program = Program(*case("streamk", {"dtype": "bf16", "n": 9 * 64}, cores=4, k_splits=2))
    work = [program.tasks(cores=[core])[["col", "k_start", "k_end"]].tolist() for core in (1, 2)]
    assert work == [[(64, 0, 1024), (512, 512, 1024), (320, 0, 1024)], [(128, 0, 1024), (384, 0, 1024)]]


@pytest.mark.parametrize(("kernel", "waits"), [("swat", True), ("streamk", False)])
def test_the_first_copy_of_a_waits_for_b_where_they_share_a_flag(kernel, waits):
    problem, config = case(kernel, {"dtype": "bf16"}, cores=2)
    stream = timeline(problem, config, 0, steps=1, spans=1)
    b_arrives = only(stream, isa.LOAD, isa.B)["end"][0] + problem.chip.timing["load_latency"]
    assert (only(stream, isa.COPY, isa.A)["start"][0] >= b_arrives) == waits


def test_a_scale_slot_is_loaded_again_only_after_its_last_copy():
    sizes = {"m": 256, "k": 128, "n": 256 * 12, "l2": "warm"}  # the write-out is the limit, so loads run ahead
    stream = timeline(*case("swat_4_buffer", sizes, base_m=256, base_n=256, k_l1_a=128), 0, steps=100, spans=1)
    loads, copies = only(stream, isa.LOAD, isa.SCALE_A), only(stream, isa.COPY, isa.B)
    assert len(loads) > 4
    assert (loads["start"][2:] >= copies["end"][:-2]).all()


def test_a_write_out_waits_until_the_epilogue_has_taken_the_tile_two_before():
    sizes = {"dtype": "fp16", "k": 16, "n": 64 * 12, "epilogue": "gelu"}
    stream = timeline(*case("generic", sizes, base_k=16, k_l1_a=16, l0c_buffers=2), 0, steps=100, spans=1)
    write_outs, epilogues = only(stream, isa.WRITE_OUT), only(stream, isa.EPILOGUE)
    assert len(write_outs) > 4
    assert (write_outs["start"][2:] >= epilogues["end"][:-2]).all()


@pytest.mark.parametrize(
    ("sizes", "settings", "bypasses"),
    [
        ({}, {}, True),
        ({"m": 129}, {}, False),
        ({"k": 1152}, {}, False),
        ({"k": 1152}, {"layout": "nz"}, True),
        ({"trans_b": False, "k": 1152}, {}, True),
        ({"trans_b": False, "n": 1152}, {}, False),
        ({"trans_b": False}, {"base_n": 128}, False),
    ],
)
def test_b_bypasses_l2_only_with_one_tile_row_and_aligned_rows(sizes, settings, bypasses):
    problem, config = case("generic", {"n": 1024, "l2": "warm"} | sizes, **{"base_n": 256} | settings)
    plain, hinted = predict(problem, to_records(config, config | {"l2_hint": True}))["hbm_bytes"]
    assert (hinted - plain >= problem.k * problem.n) == bypasses
