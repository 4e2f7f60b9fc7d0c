# ruff: noqa: E501
"""Every rule at its limit, and one step past it."""

import random
from math import ceil

import numpy as np
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.problem import PROBLEM_FIELDS, make_problem
from ascend_kernels.targets import TARGETS, find_kernel

ROOMY = {"m": 4096, "k": 4096, "n": 4096, "base_m": 64, "base_n": 64, "base_k": 64}


def judge(kernel_name, *changes):
    given = dict(ROOMY)
    for change in changes:
        given |= dict(word.split("=", 1) for word in change.split())
    problem = make_problem(**{name: value for name, value in given.items() if name in PROBLEM_FIELDS})
    kernel = find_kernel(problem, kernel_name)
    return kernel, problem, kernel.complete(problem, given)


# kernel | at the limit | the step past it | the rule's name | words of its message
TABLE = """
swat | base_m=16 | base_m=0 | R1 range | base_m is 0, outside 1 to 4095
swat | base_n=16 | base_n=0 | R1 range | base_n is 0
swat | k_l1_a=64 | base_k=0 | R1 range | base_k is 0
swat | cores=32 | cores=33 | R1 range | cores is 33, outside 1 to 32
swat | cores=1 | cores=0 | R1 range | cores is 0
swat | tail_m=1 | tail_m=0 | R1 range | tail_m is 0
swat | tail_n=1 | tail_n=0 | R1 range | tail_n is 0
swat | merge_m=1 | merge_m=0 | R1 range | merge_m is 0
swat | merge_n=1 | merge_n=0 | R1 range | merge_n is 0
swat | merge_m_size=0 | merge_m_size=-1 | R1 range | merge_m_size is -1
swat | merge_n_size=0 | merge_n_size=-1 | R1 range | merge_n_size is -1
swat | base_k=128 k_l1_a=128 | k_l1_a=64 | R1 range | base_k is 128, longer than an L1 chunk of 64
swat | base_k=128 k_l1_a=256 | k_l1_a=320 | R1 range | k_l1_a is 320, not a whole number of steps of base_k 128
swat | dtype=mxfp4 base_m=16 base_n=16 k_l1_a=15360 | k_l1_a=16384 | R1 range | 256 steps of base_k 64, and the 8 bits of stepK hold 255
generic | groups=4 algorithm=k_tail unit_flag=1 | algorithm=split_k | groups | with algorithm plain or k_tail
generic | groups=4 order=diagonal | order=column_runs | groups | order column_runs does not
generic | groups=2 heights=even | groups=1 | groups | for a problem with groups
generic | order=diagonal block_n=4 | order=blocks:4x8 | L2 blocks | takes no block_m or block_n
generic | even_cols=64 | even_cols=63 | even columns | tiles of 32 to base_n columns
generic | main_cols=63 even_cols=2 | even_cols=3 | even columns | main_cols 63 and even_cols 3
generic | buffer_depth=8 | buffer_depth=9 | R1 range | buffer_depth is 9, outside 1 to 8
generic | l0_buffers=4 | l0_buffers=5 | R1 range | l0_buffers is 5, outside 1 to 4
generic | l0c_buffers=4 | l0c_buffers=5 | R1 range | l0c_buffers is 5, outside 1 to 4
generic | algorithm=split_k k_splits=1024 | k_splits=1025 | R1 range | k_splits is 1025, outside 1 to 1024
swat | l0c_buffers=2 | l0c_buffers=3 | kernel setting | l0c_buffers is 3, and this kernel has only 1, 2
swat | buffer_depth=2 | buffer_depth=4 | kernel setting | swat runs with buffer_depth 2, not 4
swat | base_k=64 | base_k=96 | R2 K alignment | base_k is 96, not a multiple of 64
generic | k_l1_a=128 k_l1_b=128 | k_l1_a=96 | R2 K alignment | k_l1_a is 96, not a multiple of 64
generic | k_l1_b=128 | k_l1_b=96 | R2 K alignment | k_l1_b is 96, not a multiple of 64
swat | dtype=bf16 k=40 base_k=40 k_l1_a=48 | k=41 | R2 K alignment | base_k is 40, not a multiple of 16
swat | dtype=fp32 base_k=8 | trans_a=1 | R2 K alignment | base_k is 8, not a multiple of 16
swat | dtype=hif8 k=16 base_k=32 k_l1_a=32 | base_k=16 | R2 K alignment | base_k is 16, not a multiple of 32
swat | base_m=48 | base_m=56 | R3 tile alignment | base_m is 56, not a multiple of 16
swat | trans_a=1 base_m=32 | base_m=48 | R3 tile alignment | base_m is 48, not a multiple of 32
swat | dtype=mxfp4 trans_b=0 base_n=64 | base_n=96 | R3 tile alignment | base_n is 96, not a multiple of 64
swat | k_l1_a=256 scale_k_l1=256 | scale_k_l1=192 | R4 scale window | 192, shorter than an L1 chunk of 256
swat | k_l1_a=256 scale_k_l1=320 | scale_k_l1=288 | R4 scale window | 288, not a multiple of 64
swat | base_m=16 base_n=32 scale_k_l1=131008 | scale_k_l1=131072 | R4 scale window | 131072, and a scale load spans at most 131071
swat | base_m=256 base_k=128 | base_m=272 | R5 L0A | needs 34816 bytes of L0A, and a slot has 32768
swat | dtype=mxfp4 base_n=256 base_k=256 | base_k=320 | R5 L0B | needs 40960 bytes of L0B, and a slot has 32768
swat | base_m=256 base_n=256 | base_n=272 | R6 L0C | needs 278528 bytes of L0C, and a slot has 262144
swat | base_m=256 base_n=128 l0c_buffers=2 | base_n=144 | R6 L0C | needs 147456 bytes of L0C, and a slot has 131072
k_tail_stepwise_copyout | base_m=256 base_n=256 l0c_buffers=2 | base_n=272 | R6 L0C | a slot has 262144
swat | dtype=mxfp4 base_m=16 base_n=16 base_k=4032 | base_k=4096 | R7 MMAD size | 4096, and one MMAD takes at most 4032
swat | base_m=256 base_n=256 k_l1_a=256 scale_k_l1=8192 | scale_k_l1=8256 | R8 L1 bank | 263168 bytes, and a bank has 262144
swat_4_buffer | base_m=256 base_n=256 k_l1_a=128 scale_k_l1=8192 | scale_k_l1=8256 | R8 L1 bank | 263168 bytes
a_full_load | m=256 k=1920 base_m=256 base_n=128 | k=1921 | R9 L1 | ends at byte 540672, and L1 has 524288
swat | dtype=bf16 base_m=256 base_n=256 k_l1_a=256 | k_l1_a=272 | R9 L1 | ends at byte 557056, and L1 has 524288
swat | dtype=bf16 base_m=256 base_n=256 k_l1_a=224 reserve=l1=64K | k_l1_a=240 | R9 L1 | 491520, and L1 has 458752
swat | m=200 merge_m=4 merge_m_size=48 | merge_m=5 | R10 edge merge | merge_m resizes 5 tiles, and the axis has 4
swat | m=200 merge_m=2 merge_m_size=64 | merge_m_size=65 | R10 edge merge | merge_m_size is 65, outside 1 to 64
swat | m=200 merge_m=2 merge_m_size=8 | merge_m_size=7 | R10 edge merge | last tile of 65, outside 1 to 64
swat | n=200 merge_n=4 merge_n_size=48 | merge_n=5 | R10 edge merge | merge_n resizes 5 tiles
swat | n=200 merge_n=2 merge_n_size=64 | merge_n_size=65 | R10 edge merge | merge_n_size is 65
swat | n=200 merge_n=2 merge_n_size=8 | merge_n_size=7 | R10 edge merge | last tile of 65
swat | trans_a=1 m=200 merge_m=9 | trans_a=0 | R10 edge merge | merge_m resizes 9 tiles
swat_weight_nz | n=200 merge_n=2 merge_n_size=48 | merge_n_size=40 | R11 merged block | 40 must be a multiple of 16
generic | dtype=mxfp4 trans_a=1 m=200 merge_m=2 merge_m_size=40 | merge_m_size=41 | R11 merged block | 41 must be a multiple of 2
a_full_load | m=256 k=512 cores=28 | cores=30 | R12 fixed rows | 30 cores do not share 4 evenly
a_full_load | m=256 k=512 tail_n=2 | tail_m=2 | R12 fixed rows | tail_m is 2
swat | dtype=mxfp4 k=4098 m=33 n=33 | k=4099 | R13 nibbles | k is 4099
swat | dtype=mxfp4 trans_a=1 m=34 | m=33 | R13 nibbles | m is 33
swat | dtype=mxfp4 trans_b=0 n=34 | n=33 | R13 nibbles | n is 33
swat | dtype=bf16 m=64 n=2560 tail_m=4 | n=2624 | D7 tail split | needs 36 cores, and 32 are launched
swat | dtype=bf16 m=64 n=2048 | tail_n=2 | D7 tail split | needs 64 cores
streamk | dtype=bf16 m=64 n=512 k_splits=4 | k_splits=5 | stream-K | need 40 cores, and 32 are launched
streamk | dtype=bf16 m=64 n=1984 | n=2048 | stream-K | 32 cores share the tiles evenly
swat | dtype=hif8 k_l1_a=128 k_l1_b=256 | k_l1_b=288 | HiFloat8 chunks | 288, not a multiple of the other, 128
swat | dtype=hif8 k_l1_a=128 k_l1_b=256 | buffer_depth=4 | HiFloat8 chunks | not 128 and 256
swat | dtype=hif8 buffer_depth=4 | buffer_depth=3 | kernel setting | only 2, 4
swat | dtype=hif8 m=64 n=192 tail_m=2 tail_n=2 | n=128 | HiFloat8 split | 2 x 2 split twice on 32 cores
generic | dtype=bf16 layout=nz | dtype=fp32 | NZ weights | fp32
generic | algorithm=gemv m=1 base_m=16 | m=2 | GEMV | m is 2 and base_m 16
generic | algorithm=k_tail unit_flag=1 | unit_flag=0 | k_tail | needs unit_flag
generic | chip=910b3 dtype=fp16 bias=1 base_k=32 base_n=256 | base_n=272 | bias table | 1088 bytes, and the bias table has 1024
generic | dtype=int8 scale=channel base_k=32 base_n=512 | base_n=528 | fixpipe buffer | 4224 bytes, and the fixpipe buffer has 4096
generic | chip=910b3 dtype=fp32 epilogue=gelu base_k=16 base_m=128 base_n=256 | reserve=ub=1 | UB | 196608 bytes of UB, and it has 196607
generic | order=blocks:4x8 | order=blocks:3x11 | blocks | needs 33 cores, and 32 are launched
generic | algorithm=split_k k_splits=2 | relu=1 | K cut | takes no ReLU
generic | algorithm=split_k k_cut=chunks | k_cut=runs | K cut | k_cut runs does not go with algorithm split_k
generic | algorithm=split_k order=row | order=row_runs | K cut | has no rounds
generic | algorithm=split_k k_cut=chunks k_splits=64 | k_splits=65 | K slices | k_splits is 65
generic | tail_m=2 order=row | order=row_runs | tail split | 2 x 1 tail split
pingpong | dtype=fp16 order=swizzle_n:7 | order=row | CATLASS swizzle | order is row
pingpong | chip=910b3 dtype=int8 order=swizzle_m:3 base_m=32 | base_m=48 | CATLASS alignment | 48 x 64 tile
pingpong | chip=910b3 dtype=fp32 order=swizzle_m:3 base_k=16 k_l1_a=32 | base_k=24 | CATLASS alignment | 24, not a multiple of 16
pingpong | chip=910b3 dtype=int8 order=swizzle_m:3 | unit_flag=1 | CATLASS unit flag | int8
pingpong | dtype=fp16 order=swizzle_m:3 unit_flag=1 | l0c_buffers=2 | CATLASS unit flag | one L0C buffer, not 2
pingpong | dtype=fp16 order=swizzle_m:3 buffer_depth=4 | buffer_depth=5 | CATLASS stages | 10 L1 stages together, and this policy has events for 8
pingpong | dtype=fp16 order=swizzle_m:3 l0_buffers=4 | bias=1 | CATLASS stages | 8 L0 stages together, and this policy has events for 7
dequant | dtype=int8 scale=channel order=swizzle_m:3 buffer_depth=3 | buffer_depth=4 | CATLASS stages | events for 6
preload | dtype=fp16 order=swizzle_m:3 | buffer_depth=1 | CATLASS stages | at least 2 L1 stages, not 1
full_load_a | chip=910b3 dtype=fp16 k=2048 | k=2049 | CATLASS full load | 264192 bytes, and each has half of L1, 262144
full_load_a | dtype=fp16 k=1024 k_l1_a=1024 | bias=1 | CATLASS full load | 262400 bytes
mx_matmul | order=swizzle_m:3 k_l1_a=128 scale_k_l1=384 | scale_k_l1=320 | CATLASS scales | 320, not a whole number of L1 chunks of 128
mx_matmul_aswt | buffer_depth=4 k_l1_a=512 scale_k_l1=16384 | scale_k_l1=16896 | CATLASS L1 | 532480 bytes, and L1 has 524288
splitk_matmul | dtype=fp16 order=swizzle_m:3 m=128 n=256 k_splits=4 | k_splits=5 | kernel setting | k_splits 4, not 5
pypto_matmul | dtype=fp16 trans_a=1 m=65535 | m=65536 | PyPTO axes | m is 65536, and this axis of A holds at most 65535
pypto_matmul | dtype=fp16 layout=nz n=32 | n=40 | PyPTO axes | k 4096 and n 40
pypto_matmul | dtype=int8 base_m=32 | base_m=48 | PyPTO alignment | 48, not a multiple of 32
pypto_matmul | dtype=fp16 k_l1_b=128 | k_l1_b=144 | PyPTO steps | k_l1_b is 144
pypto_matmul | dtype=fp16 base_m=256 base_k=128 | base_k=144 | R5 L0A | 73728 bytes of L0A, and a slot has 65536
pypto_matmul | dtype=fp16 k_l1_a=2048 | k_l1_a=2112 | R9 L1 | 540672, and L1 has 524288
ascendc_matmul | dtype=fp16 order=blocks:4x8 k=64 n=64 m=2147483647 | m=2147483648 | Ascend C sizes | 2147483648
ascendc_matmul | dtype=fp16 order=blocks:4x8 | order=row | Ascend C order | order is row
ascendc_matmul | dtype=fp16 order=blocks:4x8 m=49 | m=48 | Ascend C tile | base_m is 64, and m 48 rounds up to 48
ascendc_matmul | dtype=fp16 order=blocks:4x8 n=49 | n=48 | Ascend C tile | base_n is 64
ascendc_matmul | dtype=fp16 order=blocks:4x8 k=40 base_k=48 k_l1_a=240 | base_k=40 | Ascend C tile | 40, not a multiple of 16
ascendc_matmul | dtype=fp16 order=blocks:4x8 k_l1_b=128 | k=4097 | Ascend C steps | 65 L1 loads, not a multiple of the other's 33
ascendc_matmul | order=blocks:4x8 scale_k_l1=8128 | scale_k_l1=8192 | Ascend C scales | 8192, not 1 to 127 times k_l1_a 64
generic | dtype=fp16 repack_b=1 | layout=nz | repack | B is NZ already
generic | dtype=fp16 repack_a=1 | dtype=mxfp8 | repack | takes no MX
generic | dtype=fp16 step_m=2 k=256 k_l1_a=256 | k=257 | L1 tile | must hold all of k 257
pypto_matmul | dtype=fp16 k_l1_a=256 step_m=15 | step_m=16 | PyPTO L1 | 557056 bytes
split_m | groups=4 base_k=128 k_l1_a=256 | k_l1_a=192 | G1 chunks | the shorter L1 chunk is 192
split_m | groups=4 k_l1_a=256 scale_k_l1=512 | scale_k_l1=384 | G2 scale window | scale_k_l1 is 384
split_m | dtype=mxa8w4 groups=4 base_m=256 base_n=256 base_k=128 | base_m=272 | MXA8W4 tile | a side of the tile is 272
quant_matmul | chip=910b3 dtype=w8a8 order=swizzle_m:3 k_l1_a=128 | reserve=ub=128K | CATLASS UB | the per-token epilogue needs
ascendc_gemv | dtype=fp16 order=blocks:1x32 m=1 base_m=16 base_n=16 k_l1_a=4096 | k_l1_a=4160 | Ascend C L1 | 532480 bytes
"""
CASES = [[cell.strip() for cell in line.split("|")] for line in TABLE.strip().splitlines()]


@pytest.mark.parametrize(("name", "limit", "past", "rule", "words"), CASES)
def test_limit_is_legal_and_one_step_past_is_not(name, limit, past, rule, words):
    kernel, problem, config = judge(name, limit)
    assert kernel.broken_rules(problem, config) == []
    kernel, problem, config = judge(name, limit, past)
    broken = kernel.broken_rules(problem, config)
    assert any(message.startswith(f"{rule}: ") and words in message for message in broken), broken


def test_no_rule_is_left_out():
    assert {rule.name for kernel in TARGETS["any"].kernels for rule in kernel.rules} == {case[3] for case in CASES}


@pytest.mark.parametrize(("name", "limit", "past"), [case[:3] for case in CASES[::3]])
def test_sizes_as_columns_get_the_same_verdicts(name, limit, past):
    kernel, problem, config = judge(name, limit, past)
    sizes = [{"m": problem.m, "k": problem.k, "n": problem.n, "batch": 1}, {"m": 1, "k": 70, "n": 999, "batch": 1}]
    columns = problem.with_sizes(**{size: np.array([row[size] for row in sizes]) for size in sizes[0]})
    for rule in (*kernel.own_rules, *kernel.hazards):
        together = np.broadcast_to(rule.passes(columns, to_records(config).view(np.recarray)), 2).tolist()
        apart = [rule.passes(problem.with_sizes(**row), to_records(config).view(np.recarray)).all() for row in sizes]
        assert together == apart, rule.name


def plainly_legal(program, p, c):
    """R1 to R13, written out a second time from the programs' memory maps."""
    size, c0 = (0.5, 64) if p.dtype == "mxfp4" else (1, 32)
    base_m, base_n, base_k, chunk, window = (c[name] for name in ("base_m", "base_n", "base_k", "k_l1_a", "scale_k_l1"))

    def scales(length):
        return 2 * ceil(length / 64)

    def merge_is_legal(length, base, count, merged):
        tiles = ceil(length / base)
        last = length - (tiles - count) * base - (count - 1) * merged
        return count == 1 or (count <= tiles and 1 <= merged <= base and 1 <= last <= base)

    if program == "a_full_load":
        b_slot = base_n * (chunk * size + scales(window))
        resident = base_m * (ceil(p.k / 64) * 64 * size + scales(p.k))
        own = max(b_slot + resident, 262144) + b_slot <= 524288
        own = own and c["tail_m"] == 1 and c["cores"] % ceil(p.m / base_m) == 0
    else:
        own = (base_m + base_n) * ((2 if program == "swat_4_buffer" else 1) * chunk * size + scales(window)) <= 262144
    return (
        own
        and chunk % base_k == 0
        and chunk // base_k <= 255
        and c["cores"] <= 32
        and base_k % 64 == 0
        and base_m % (c0 if p.trans_a else 16) == 0
        and base_n % (16 if p.trans_b else c0) == 0
        and window >= chunk
        and window % 64 == 0
        and (window < 131072 or base_m == base_n == 16)
        and max(base_m, base_n) * base_k * size <= 32768
        and 4 * base_m * base_n <= (131072 if c["l0c_buffers"] > 1 and not program.startswith("k_tail") else 262144)
        and base_k <= 4032
        and (p.trans_a or merge_is_legal(p.m, base_m, c["merge_m"], c["merge_m_size"]))
        and (not p.trans_b or merge_is_legal(p.n, base_n, c["merge_n"], c["merge_n_size"]))
        and not (program == "swat_weight_nz" and p.trans_b and c["merge_n"] > 1 and c["merge_n_size"] % 16)
        and not (size < 1 and (p.k % 2 or (p.trans_a and p.m % 2) or (not p.trans_b and p.n % 2)))
    )


def random_settings(draw):
    base_k = draw.choice([64, 64, 96, 128, 128, 256, 512])
    chunk = base_k * draw.choice([1, 1, 2, 4, 8]) + draw.choice([0] * 9 + [64])
    settings = {"base_k": base_k, "k_l1_a": chunk, "l0c_buffers": draw.choice([1, 2])}
    settings["scale_k_l1"] = chunk * draw.choice([1, 2, 8, 32, 256]) + draw.choice([0] * 9 + [-64, 32, 64])
    settings["cores"] = draw.choice([32, 32, 32, 24, 7, 33])
    for axis in "mn":
        base = draw.choice([16, 40, 48, 64, 64, 128, 128, 192, 256, 256, 320])
        settings |= {f"base_{axis}": base, f"tail_{axis}": draw.choice([1, 1, 3])}
        settings |= {
            f"merge_{axis}": draw.choice([1, 1, 1, 2, 5]),
            f"merge_{axis}_size": base - draw.choice([0, 8, 16]),
        }
    return settings


def test_mx_legality_equals_an_independent_transcription():
    draw, verdicts = random.Random(0), []
    for _ in range(30):
        sizes = {name: draw.choice([256, 2 * draw.randint(1, 1500), draw.randint(1, 600)]) for name in "mkn"}
        flags = {"trans_a": draw.random() < 0.3, "trans_b": draw.random() < 0.7}
        problem = make_problem(dtype=draw.choice(["mxfp8", "mxfp4"]), **sizes, **flags)
        for kernel in TARGETS["cann-samples"].kernels:
            if kernel.refusal(problem) is None:
                configs = [kernel.complete(problem, random_settings(draw)) for _ in range(40)]
                expected = [plainly_legal(kernel.name, problem, config) for config in configs]
                assert kernel.legal(problem, to_records(*configs)).tolist() == expected
                verdicts += expected
    assert 0.05 < np.mean(verdicts) < 0.95


HAZARDS = """
swat_weight_nz | k=4129 | k=4128 | H1
swat_weight_nz | k=4096 | k=4097 | H1
swat_weight_nz | dtype=mxfp4 k=4098 | dtype=mxfp8 | H1
swat_weight_nz | trans_b=1 | trans_b=0 | H2
swat | base_m=32 base_n=80 m=320 n=800 | base_n=64 n=640 | H3
swat | base_m=16 base_n=16 k=64 | k=65 | H3
swat | m=4129 | m=4128 | H3
swat | m=4128 merge_m=2 merge_m_size=48 | merge_m=1 | H3
swat | m=64 n=2560 tail_m=5 | tail_m=2 | H3
swat | base_m=256 base_n=256 n=4160 m=48 | n=4144 | H3
k_tail_stepwise_copyout | base_m=256 base_n=128 m=16 n=256 k=64 | base_n=256 k=128 | H3
streamk | dtype=bf16 m=16 n=16 k=2048 k_splits=32 | k=2049 | H3
swat | dtype=mxfp4 trans_a=1 k=4098 base_m=128 | base_m=192 m=3840 | H4
swat_4_buffer | dtype=mxfp4 trans_a=1 k=4098 | base_m=128 | H4
a_full_load | dtype=mxfp4 trans_a=1 m=128 base_m=128 k=512 | k=514 | H4
streamk | dtype=bf16 m=64 n=64 | dtype=tf32 | H5
"""


@pytest.mark.parametrize("line", HAZARDS.strip().splitlines())
def test_hazards_are_flagged_and_stay_legal(line):
    name, safe, risky, hazard = (cell.strip() for cell in line.split("|"))
    for changes, expected in ([safe], []), ([safe, risky], [hazard]):
        kernel, problem, config = judge(name, *changes)
        assert kernel.broken_rules(problem, config) == []
        assert [message[:2] for message in kernel.met_hazards(problem, config)] == expected
