"""Times one matmul through PyTorch on an Ascend NPU, under a tuning bank of one entry or of none.

It checks the output against a reference, and prints microseconds on its last line. It needs only torch and torch_npu,
so it can be copied to another machine. CANN reads a bank once in a process, so each entry takes a run of its own.

    python time_torch_matmul.py --shape 4096 4096 6144 --dtype bf16 --trans-b --soc Ascend910B3 --cores 20
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

Tensor = Any
TORCH_DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "tf32": "float32", "int8": "int8"}
ROUNDING = {"fp16": 2**-11, "bf16": 2**-8, "fp32": 2**-20}  # relative; fp32's allows for another order of summation
NZ_FORMAT = 29
ROUNDS = 5
ROUND_US = 20_000  # long enough that the host's 16 to 30 us around a pair of events do not count
MAX_LAUNCHES = 200  # in a round, to stay within the device's queue
MAX_COPIES = 1024  # of the operands. Only those under about 400 KB need more to leave L2, and the host sets their pace


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", type=int, nargs=3, required=True, metavar=("M", "K", "N"))
    parser.add_argument("--dtype", choices=TORCH_DTYPES, required=True)
    parser.add_argument("--out-dtype", choices=("fp16", "bf16"), default="bf16", help="for int8 inputs")
    parser.add_argument("--scale", choices=("tensor", "channel", "token"), default="token", help="for int8 inputs")
    parser.add_argument("--bias", choices=("fp16", "bf16", "fp32", "int32"), help="add a bias of this type")
    parser.add_argument("--trans-a", action="store_true", help="A is stored as K x M")
    parser.add_argument("--trans-b", action="store_true", help="B is stored as N x K, as in a linear layer")
    parser.add_argument("--nz", action="store_true", help="cast B to the NZ layout")
    parser.add_argument("--evict-bytes", type=int, default=0, help="for a cold L2, rotate operands of this total size")
    parser.add_argument("--soc", required=True, help="the device's full name, such as Ascend910B3")
    parser.add_argument("--cores", type=int, required=True, help="the device's cube cores")
    parser.add_argument("--entry", help="one line of a bank; without it the operator chooses its own tiling")
    return parser.parse_args()


def write_bank(root: Path, args: argparse.Namespace) -> None:
    folder = root / args.soc / "unified_bank"
    folder.mkdir(parents=True)
    if args.entry:
        name = f"{args.soc}_{args.cores}_AiCore_{json.loads(args.entry)['op']}_runtime_kb.json"
        (folder / name).write_text(args.entry + "\n")


class Matmul:
    """The operands, the call, and what it should give. Operands are small whole numbers, so that sums are exact."""

    def __init__(self, torch: Any, torch_npu: Any, args: argparse.Namespace):
        self.torch, self.torch_npu, self.args = torch, torch_npu, args
        m, k, n = args.shape
        self.quantised = args.dtype == "int8"
        self.out_dtype = args.out_dtype if self.quantised else args.dtype.replace("tf32", "fp32")
        self.a = self.draw(-4, 4, (k, m) if args.trans_a else (m, k)) / (1 if self.quantised else 4)
        self.b = self.draw(-4, 4, (n, k) if args.trans_b else (k, n)) / (1 if self.quantised else 4)
        self.bias = self.draw(-64, 64, (n,)) if args.bias else None
        self.scale = self.draw(1, 8, (1 if args.scale == "tensor" else n,)) / 64
        self.token_scale = self.draw(1, 8, (m,)) / 8 if args.scale == "token" else None

    def draw(self, low: int, high: int, shape: tuple[int, ...]) -> Tensor:
        return self.torch.randint(low, high + 1, shape, dtype=self.torch.int8).float()

    def on_device(self, values: Tensor, dtype: str) -> Tensor:
        if values is None:
            return None
        return values.to(getattr(self.torch, TORCH_DTYPES.get(dtype, dtype))).to("npu")

    def oriented(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        return a.t() if self.args.trans_a else a, b.t() if self.args.trans_b else b

    def expected(self) -> Tensor:
        sums = self.torch.matmul(*self.oriented(self.a, self.b))
        bias = 0 if self.bias is None else self.bias
        if not self.quantised:
            return sums + bias
        scale = self.scale if self.token_scale is None else self.scale * self.token_scale.reshape(-1, 1)
        return (sums + bias) * scale if self.args.bias == "int32" else sums * scale + bias

    def new_call(self) -> Callable[[], Tensor]:
        """Puts another copy of the operands on the device, and gives a function that multiplies it."""
        torch, args = self.torch, self.args
        a, b = self.on_device(self.a, args.dtype), self.on_device(self.b, args.dtype)
        a, b = self.oriented(a, self.torch_npu.npu_format_cast(b, NZ_FORMAT) if args.nz else b)
        bias = self.on_device(self.bias, args.bias if self.quantised else args.dtype)
        if self.quantised:
            scale, token_scale = self.on_device(self.scale, "fp32"), self.on_device(self.token_scale, "fp32")
            output = getattr(torch, TORCH_DTYPES[self.out_dtype])
            multiply = self.torch_npu.npu_quant_matmul
            return lambda: multiply(a, b, scale, pertoken_scale=token_scale, bias=bias, output_dtype=output)
        if bias is None:
            return lambda: torch.matmul(a, b)
        weight = b.t()
        return lambda: torch.nn.functional.linear(a, weight, bias)


def check(output: Tensor, expected: Tensor, rounding: float) -> None:
    size = expected.abs()
    close = (output.cpu().float() - expected).abs() <= 2 * rounding * (size + size.mean())  # false for a NaN
    if not close.all():
        sys.exit(f"wrong output: {int((~close).sum())} of {close.numel()} values differ from the reference")


def time_launches(torch: Any, launch: Callable[[], Tensor], count: int) -> float:
    """Gives the microseconds of one launch, as the mean of `count` of them."""
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    for _ in range(count):
        launch()
    end.record()
    torch.npu.synchronize()
    return start.elapsed_time(end) * 1000 / count


def measure(args: argparse.Namespace) -> float:
    import torch
    import torch_npu

    if (soc := torch.npu.get_device_name()) != args.soc:
        sys.exit(f"this device is {soc}, and would not read a bank for {args.soc}; tune with --chip {soc}")
    if args.nz:
        torch.npu.config.allow_internal_format = True
    if args.dtype == "tf32":
        torch.npu.matmul.allow_hf32 = True
    torch.manual_seed(0)
    matmul = Matmul(torch, torch_npu, args)
    expected, rounding = matmul.expected(), ROUNDING[matmul.out_dtype]
    operand_bytes = (matmul.a.numel() + matmul.b.numel()) * {"int8": 1, "fp16": 2, "bf16": 2}.get(args.dtype, 4)
    copies = min(1 + math.ceil(args.evict_bytes / operand_bytes), MAX_COPIES)
    calls = cycle([matmul.new_call() for _ in range(copies)])

    def launch() -> Tensor:
        return next(calls)()

    # The first output shows tiles that are never written, which a later one could inherit from freed memory.
    check(launch(), expected, rounding)
    count = min(math.ceil(ROUND_US / time_launches(torch, launch, 2)), MAX_LAUNCHES)
    time_us = statistics.median(time_launches(torch, launch, count) for _ in range(ROUNDS))
    check(launch(), expected, rounding)
    return time_us


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="autotune-bank-") as root:
        write_bank(Path(root), args)
        os.environ["TUNE_BANK_PATH"] = root  # an empty bank too, since it hides any that the user has
        print(f"{measure(args):.3f}")


if __name__ == "__main__":
    main()
