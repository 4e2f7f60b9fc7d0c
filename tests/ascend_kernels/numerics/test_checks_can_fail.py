"""With the rules bypassed or the instructions corrupted, both checks say so."""

import numpy as np
import pytest

from ascend_kernels.emit.program import Program
from ascend_kernels.numerics.spot_check import spot_check
from ascend_kernels.numerics.tolerances import Tally, rule_for
from ascend_kernels.numerics.verify import verify
from ascend_kernels.problem import make_problem
from hwmodel import instructions as isa
from hwmodel.codecs import encode
from numerics_cases import FREE, case

SQUARE = {"m": 600, "k": 700, "n": 600}


def verdicts(problem, config):
    return verify(problem, config), verify(problem, config, data="signed"), spot_check(problem, config)


@pytest.mark.parametrize(
    ("rule", "options", "settings"),
    [
        ("R2", {}, {"base_k": 32}),
        ("R2", {}, {"k_l1_a": 96, "scale_k_l1": 192}),
        ("R2", {"dtype": "int8"}, {"base_k": 48, "k_l1_a": 96}),
        ("R3", {}, {"base_m": 24}),
        ("R3", {"trans_b": False}, {"base_n": 48}),
        ("R4", {}, {"scale_k_l1": 64}),
        ("R5 L0A", SQUARE, {"base_m": 272, "base_k": 128}),
        ("R5 L0B", SQUARE, {"base_n": 272, "base_k": 128}),
        ("R5 L0B", SQUARE | {"reserve": "l0b=1K"}, {"base_n": 256, "base_k": 128}),
        ("R6", SQUARE, {"base_m": 256, "base_n": 272}),
        ("R6", SQUARE, {"base_m": 256, "base_n": 144, "l0c_buffers": 2}),
        ("R8", SQUARE | {"k": 1100}, {"base_m": 256, "base_n": 256, "k_l1_a": 512, "bank_split": True}),
        ("R9", SQUARE | {"k": 1100}, {"base_m": 256, "base_n": 256, "k_l1_a": 512}),
        ("R9", {"m": 256, "k": 2000}, {"base_m": 256, "full_load": "a"}),
        ("R9", {"reserve": "l1=480K"}, {}),
        ("R10", {}, {"merge_n": 2, "merge_n_size": 6}),
        ("R11", {}, {"merge_n": 3, "merge_n_size": 50, "layout": "nz"}),
        ("R11", {"dtype": "mxfp4", "trans_b": False}, {"merge_n": 3, "merge_n_size": 51}),
        ("bias table", SQUARE | {"chip": "910b1", "dtype": "int8", "bias": True}, {"base_n": 272}),
        ("fixpipe buffer", SQUARE | {"scale": "channel"}, {"base_n": 528, "l0_buffers": 1}),
        ("GEMV", {}, {"algorithm": "gemv"}),
    ],
    ids=str,
)
def test_a_config_that_breaks_a_rule_fails(rule, options, settings):
    problem, config = case(options, **settings)
    assert FREE.broken_rules(problem, config)[0].startswith(rule)
    assert [verdict.passed for verdict in verdicts(problem, config)] == [False] * 3


def test_overlapping_slots_fault_though_program_order_hides_it():
    verdict = verify(*case(SQUARE | {"k": 256}, base_m=144, base_k=128, l0_buffers=4))
    assert "in L0A, A of slot" in verdict.message
    assert "overlaps" in verdict.message


def changed(op, operand, field, change, where=lambda stream: True):
    def corrupt(stream):
        stream[field][(stream["op"] == op) & (stream["operand"] == operand) & where(stream)] += change
        return stream

    return corrupt


def ends_window(stream):
    return stream["k"] % 1024 == 960


CORRUPTIONS = {
    "no fills": lambda stream: stream[stream["op"] != isa.FILL],
    "no last MMAD": lambda stream: stream[(stream["op"] != isa.MMAD) | (stream["k"] < 3200)],
    "no write-out": lambda stream: stream[stream["op"] != isa.WRITE_OUT],
    "no second scale window": lambda stream: stream[(stream["operand"] != isa.SCALE_A) | (stream["k"] != 1024)],
    "scale at a window's end": changed(isa.COPY, isa.B, "scale_address", -32, ends_window),
    "scale window from the wrong K": changed(isa.LOAD, isa.SCALE_B, "k", -64, lambda stream: stream["k"] > 0),
    "the wrong rows": changed(isa.LOAD, isa.A, "row", -1, lambda stream: stream["row"] > 0),
    "the wrong L1 strip": changed(isa.COPY, isa.A, "address", 32),
    "sums not cleared": changed(isa.MMAD, isa.C, "flags", 256 - isa.FIRST, lambda stream: stream["k"] == 0),
}


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_corrupted_instructions_fail(name, monkeypatch):
    problem, config = case({"k": 3210, "n": 40}, scale_k_l1=1024)
    corrupt, whole, sampled = CORRUPTIONS[name], Program.streams, Program.task_instructions
    assert all(verdict.passed for verdict in verdicts(problem, config))
    monkeypatch.setattr(Program, "streams", lambda self: ((core, corrupt(each)) for core, each in whole(self)))
    monkeypatch.setattr(Program, "task_instructions", lambda *given, **named: corrupt(sampled(*given, **named)))
    assert not any(verdict.passed for verdict in verdicts(problem, config))


def test_a_tile_stored_twice_fails(monkeypatch):
    whole = Program.streams
    monkeypatch.setattr(
        Program, "streams", lambda self: [*whole(self), *(each for each in whole(self) if each[0] == 0)]
    )
    assert "elements were stored" in verify(*case({})).message


@pytest.mark.parametrize("data", ["vendor", "signed"])
def test_one_lost_step_shows_in_a_long_k(data, monkeypatch):
    problem, config = case({"m": 16, "k": 131072, "n": 16}, base_m=16, base_n=16, base_k=1024, k_l1_a=4096)
    assert verify(problem, config, data=data).passed
    whole, corrupt = Program.streams, changed(isa.MMAD, isa.C, "length", -64, lambda stream: stream["k"] == 1024)
    monkeypatch.setattr(Program, "streams", lambda self: ((core, corrupt(each)) for core, each in whole(self)))
    assert not verify(problem, config, data=data).passed


@pytest.mark.parametrize(
    ("options", "data", "rule"),
    [
        ({}, "vendor", "vendor"),
        ({}, "signed", "bound"),
        ({"m": 8}, "vendor", "bound"),
        ({"out_dtype": "fp32"}, "vendor", "bound"),
        ({"dtype": "fp32", "m": 1}, "vendor", "vendor"),
        ({"dtype": "int8", "scale": "tensor"}, "signed", "exact"),
    ],
)
def test_which_rule_judges(options, data, rule):
    assert rule_for(make_problem(**{"m": 256, "k": 256, "n": 256} | options), data) == rule


@pytest.mark.parametrize(
    ("count", "value", "passed"),
    [(10, 129, True), (11, 129, False), (1, 140, True), (1, 141, False), (1, np.nan, False)],
)
def test_the_vendors_rule_at_its_limits(count, value, passed):
    golden = np.full((100, 100), 128, np.float32)
    output = golden.copy()
    output[3, :count] = value
    tally = Tally("vendor", "bf16")
    tally.add((0, 0, 0), encode(output, "bf16"), golden, None)
    assert tally.verdict().passed == passed
    assert tally.verdict().statistics["different"] == count


def test_remembered_tiles_are_skipped_but_hide_no_fault():
    passed = set()
    problem, config = case(SQUARE)
    assert spot_check(problem, config, passed).statistics["elements"] > 0
    assert spot_check(problem, config, passed).statistics["elements"] == 0
    for _ in range(2):
        assert not spot_check(problem, config | {"base_k": 32}, passed).passed
