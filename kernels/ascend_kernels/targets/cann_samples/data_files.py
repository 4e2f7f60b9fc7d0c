"""The raw .bin files that the programs of cann-samples read from `input/` and write to `output/`."""

from pathlib import Path

import numpy as np

from ascend_kernels.numerics.inputs import Inputs, make_inputs
from ascend_kernels.numerics.launch import require_memory
from ascend_kernels.numerics.layouts import stored_operands
from ascend_kernels.numerics.reference import BLOCK, expected_blocks
from ascend_kernels.numerics.tolerances import BOUND, EXACT, VENDOR, Tally, Verdict, rule_for
from ascend_kernels.problem import Problem
from ascend_kernels.problem_groups import parse_group_rows
from ascend_kernels.routing import drawn_problems
from hwmodel.codecs import code_type, decode, encode
from hwmodel.support.errors import InputError
from hwmodel.support.files import write_together

GOLDEN, NPU_OUTPUT = Path("output/cpu_output.bin"), Path("output/npu_out.bin")
_OUTPUTS = {"mxfp8": "bf16", "mxfp4": "bf16", "bf16": "bf16", "fp32": "fp32", "tf32": "fp32", "int8": "int32"}
_BF16_STEP = 2.0**-7  # at most, as a share of the value


def write_inputs(problem: Problem, layout: str, folder: Path, seed: int = 0) -> list[Path]:
    """Writes the files of `data_files` into a scratch folder."""
    files = data_files(problem, layout, seed)
    write_together({folder / name: content for name, content in files.items()})
    return [folder / name for name in files]


def data_files(problem: Problem, layout: str, seed: int = 0) -> dict[str, bytes]:
    """The inputs, with B as `nd` or `nz`, and the golden output, by name. A seed gives one golden for both layouts."""
    require_program(problem)
    require_memory(problem)
    problem = drawn_problems(problem)[0]  # a launcher runs one split of the rows
    inputs = make_inputs(problem, "vendor", seed)
    golden = np.empty((1, problem.m, problem.n), code_type(problem.out_dtype))
    for block in expected_blocks(problem, inputs, np.float64 if problem.format.integer else np.float32):
        golden[block.place] = encode(block.values, problem.out_dtype)
    files = {Path("input", name): content for name, content in _input_files(problem, inputs, layout).items()}
    if problem.groups > 1:
        files[Path("input/input_groupList.bin")] = np.array(parse_group_rows(problem.group_rows), "<i8")
    files[GOLDEN] = golden
    return {name.as_posix(): content.tobytes() for name, content in files.items()}


def check_output(problem: Problem, folder: Path) -> Verdict:
    """Compares a program's output with the golden file beside it."""
    require_program(problem)
    p, codes = problem, code_type(problem.out_dtype)
    rule = EXACT if p.format.integer else VENDOR if p.out_dtype == "fp32" else rule_for(p, "vendor")
    size = p.m * p.n * codes.itemsize
    if flaw := _flaw(folder / GOLDEN, size):
        raise InputError(f"{flaw}; to start again, remove {folder / NPU_OUTPUT}")
    if flaw := _flaw(folder / NPU_OUTPUT, size):
        return Verdict(False, rule, flaw)
    golden, output = (np.memmap(folder / name, codes, "r", shape=(p.m, p.n)) for name in (GOLDEN, NPU_OUTPUT))
    tally, rows = Tally(rule, p.out_dtype), max(1, BLOCK**2 // p.n)
    for row in range(0, p.m, rows):
        values = decode(np.asarray(golden[row : row + rows]), p.out_dtype)

        def one_step(where: tuple[np.ndarray, ...], values: np.ndarray = values) -> np.ndarray:
            return _BF16_STEP * np.abs(values[where])

        # How a device rounds inside an MMAD is not published, so the vendor's rule stands alone where it can judge.
        tally.add((0, row, 0), np.asarray(output[row : row + rows]), values, one_step if rule == BOUND else None)
    return tally.verdict()


def launcher_arguments(problem: Problem) -> list[str]:
    p = problem
    return [str(int(each)) for each in (*[p.groups] * (p.groups > 1), p.m, p.k, p.n, p.trans_a, p.trans_b)]


def require_program(problem: Problem) -> None:
    p = problem
    if p.dtype == "hif8":
        known = p.scale != "none" and p.out_dtype == "bf16"
    else:
        known = p.scale == "none" and p.out_dtype == _OUTPUTS.get(p.dtype)
    if not known or p.dtype_b != p.dtype or p.batch > 1 or p.bias or p.relu or p.epilogue != "none":
        pairs = ", ".join(f"{dtype} to {out_dtype}" for dtype, out_dtype in _OUTPUTS.items())
        raise InputError(
            f"no program of cann-samples has data files for this problem; they take {pairs} or scaled hif8 to bf16, "
            "with no batch, bias, ReLU or epilogue"
        )
    if p.groups > 1 and p.dtype not in ("mxfp8", "mxfp4", "hif8"):
        raise InputError(f"cann-samples has no grouped {p.dtype} program, and so no data files for one")
    if p.format.bits < 8 and (p.k % 2 or (p.trans_a and p.m % 2) or (not p.trans_b and p.n % 2)):
        raise InputError(f"{p}: two 4-bit values share a byte, so k and each contiguous axis must be even")


def _flaw(path: Path, size: int) -> str | None:
    if not path.is_file():
        return f"{path} is missing"
    found = path.stat().st_size
    return None if found == size else f"{path} has {found:,} bytes, and this problem's output has {size:,}"


def _input_files(problem: Problem, inputs: Inputs, layout: str) -> dict[str, np.ndarray]:
    a, b = stored_operands(problem, inputs, layout)
    if inputs.scale is not None:
        per_token = {"pertoken_scale.bin": np.ones(problem.groups, np.float32)} if problem.scale == "tensor" else {}
        return {"x1.bin": a.data, "x2.bin": b.data, "scale.bin": inputs.scale} | per_token
    files = {"input_a.bin": a.data, "input_b.bin": b.data, "input_scaleA.bin": a.scales, "input_scaleB.bin": b.scales}
    return {name: content for name, content in files.items() if content is not None}
