"""Changes to a problem itself that may make it faster, whatever its tiling."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ascend_kernels.problem import Problem
from hwmodel.formats import FORMATS, FRACTAL
from hwmodel.support.compiled import round_up
from hwmodel.timing.transfers import LINE_BYTES

TOKENS, TRANSPOSE, NZ_WEIGHT, PAD_N, PAD_K = "tokens", "transpose", "nz", "pad_n", "pad_k"
KINDS = (TOKENS, TRANSPOSE, NZ_WEIGHT, PAD_N, PAD_K)  # the least work for the user first

_TOKEN_STEPS = (128, 256, 512, 1024)  # tile heights, and whole rounds of them
_MOST_TOKENS_CUT = 1 / 8
_MOST_PADDING = 1 / 4
_CROWDED_PITCH_BYTES = 16 * 1024  # rows that are a multiple of this apart compete for the same banks


class Change(NamedTuple):
    kind: str
    problem: Problem
    nz: bool  # whether the weight is then in the NZ layout
    advice: str
    runs: float = 1  # of the changed problem that do the work of one run of the original


def changes_to(problem: Problem, nz: bool) -> Iterator[Change]:
    """Yields every change that is worth predicting, in the order of KINDS. A kind may come several times."""
    yield from _fewer_tokens(problem, nz)
    if _may_be_weight(problem):
        stored = "[k,n], as `w.t().contiguous()`" if problem.trans_b else "[n,k], as a linear layer does"
        advice = f"If B is a weight, store it {stored}, once when it is loaded."
        yield Change(TRANSPOSE, replace(problem, trans_b=not problem.trans_b), nz, advice)
        if not nz:
            advice = (
                "If B is a weight that is not trained, store it in the NZ layout, once when it is loaded: set "
                "`torch.npu.config.allow_internal_format = True`, then `torch_npu.npu_format_cast(w, 29)`."
            )
            yield Change(NZ_WEIGHT, problem, True, advice)
    yield from _paddings(problem, nz)


def _may_be_weight(problem: Problem) -> bool:
    """A transposed A marks a weight's gradient, and a batch of B marks attention. In both, B is new in every call."""
    return not problem.trans_a and (problem.batch == 1 or problem.broadcast == "b")


def _fewer_tokens(problem: Problem, nz: bool) -> Iterator[Change]:
    if problem.groups > 1 or not _may_be_weight(problem):
        return
    for m in sorted({problem.m // step * step for step in _TOKEN_STEPS}, reverse=True):
        if problem.m * (1 - _MOST_TOKENS_CUT) <= m < problem.m:
            advice = (
                f"m={problem.m} is just past a cliff. Limit a batch to {m} tokens, and leave the rest for the next "
                "one. The saving is for the same tokens in all."
            )
            yield Change(TOKENS, problem.with_sizes(m=m), nz, advice, runs=problem.m / m)


def _paddings(problem: Problem, nz: bool) -> Iterator[Change]:
    for n in _padded_sizes(problem.n, problem.format_b.bits):
        advice = (
            f"Pad n from {problem.n} to {n} with zeros in B, and let the next layer take the wider output. Copying "
            f"the output instead costs about {_copy_us(problem, problem.n, problem.out_dtype):.0f} us a call."
        )
        yield Change(PAD_N, problem.with_sizes(n=n), nz, advice)
    for k in _padded_sizes(problem.k, problem.format.bits):
        advice = (
            f"Pad k from {problem.k} to {k} with zeros in A and B, and let the layer before write the padded A. "
            f"Copying A instead costs about {_copy_us(problem, k, problem.dtype):.0f} us a call."
        )
        yield Change(PAD_K, problem.with_sizes(k=k), nz, advice)


def _padded_sizes(size: int, bits: int) -> list[int]:
    """Gives the next whole fractal, half line and line, and a line more where the pitch would be a crowded one."""
    line = LINE_BYTES * 8 // bits
    sizes = {round_up(size, step) for step in (FRACTAL, line // 2, line)}
    sizes |= {each + line for each in sizes if each * bits // 8 % _CROWDED_PITCH_BYTES == 0}
    return sorted(
        int(each) for each in sizes if size < each <= max(size * (1 + _MOST_PADDING), round_up(size, FRACTAL))
    )


def _copy_us(problem: Problem, width: int, dtype: str) -> float:
    """Estimates one more launch that reads and writes m rows of this width in HBM."""
    size = problem.batch * problem.m * width * FORMATS[dtype].bits / 8
    return problem.chip.timing["launch_us"] + 2 * size / (problem.chip.hbm_tb_s * 1e6)
