"""Stand-ins for torch and torch_npu, on NumPy. Their operators read a tuning bank as CANN's are known to.

They share no code with autotune. An entry changes the time, and a bad one gives wrong numbers. The file
`device.json` beside them says how the device behaves, and `calls.log` gets a line for each process.
"""

import json

TORCH = r"""
import types
import numpy as np

float32, float16, bfloat16, int8, int32 = "float32", "float16", "bfloat16", "int8", "int32"
_random = np.random.default_rng()


def _rounded(values, dtype):
    if dtype == bfloat16:
        bits = np.asarray(values, np.float32).view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)
    return np.asarray(values).astype(dtype).astype(np.float32)


class Tensor:
    def __init__(self, values, dtype=float32, device="cpu", transposed=False, nz=False):
        self.values, self.dtype, self.device, self.transposed, self.nz = values, dtype, device, transposed, nz

    def to(self, what):
        if what in ("npu", "cpu"):
            return Tensor(self.values.view(), self.dtype, what)
        return Tensor(_rounded(self.values, what), what, self.device)

    def t(self): return Tensor(self.values.T, self.dtype, self.device, not self.transposed, self.nz)
    def cpu(self): return self.to("cpu")
    def float(self): return self.to(float32)
    def abs(self): return Tensor(np.abs(self.values))
    def mean(self): return Tensor(self.values.mean())
    def reshape(self, *shape): return Tensor(self.values.reshape(shape))
    def all(self): return bool(self.values.all())
    def sum(self): return self.values.sum()
    def numel(self): return self.values.size
    def __invert__(self): return Tensor(~self.values)


def _elementwise(function):
    def method(self, other):
        assert self.device == getattr(other, "device", "cpu") == "cpu"
        return Tensor(function(self.values, getattr(other, "values", other)))
    return method


for _name, _function in dict(add=np.add, sub=np.subtract, mul=np.multiply, rmul=np.multiply, truediv=np.divide,
                             le=np.less_equal).items():
    setattr(Tensor, f"__{_name}__", _elementwise(_function))


def manual_seed(seed):
    global _random
    _random = np.random.default_rng(seed)


def randint(low, high, shape, dtype):
    return Tensor(_random.integers(low, high, shape).astype(np.float32), dtype)


def matmul(a, b, bias=None):
    if a.device == "cpu":
        return Tensor(a.values @ b.values)
    sums = npu.launch("MatMulV3", a, b, a.dtype, bias is not None)
    return Tensor(sums + (0 if bias is None else bias.values), device="npu").to(a.dtype)


nn = types.SimpleNamespace(functional=types.SimpleNamespace(linear=lambda a, w, bias: matmul(a, w.t(), bias)))
"""

TORCH_NPU = r'''
import atexit, json, os, types
from pathlib import Path
import torch

HERE = Path(__file__).parent
DEVICE = json.loads((HERE / "device.json").read_text())
CODES = {"float32": 0, "float16": 1, "bfloat16": 1, "int8": 2}
clock_us, banks, products, log = 0.0, {}, {}, {"launches": 0, "operands": set(), "hit": None}


@atexit.register
def _write_log():
    with (HERE / "calls.log").open("a") as file:
        print(json.dumps(log | {"operands": len(log["operands"])}), file=file)


def _bank(op):
    if op not in banks:
        name = f"{DEVICE['soc']}_{DEVICE['cores']}_AiCore_{op}_runtime_kb.json"
        path = Path(os.environ.get("TUNE_BANK_PATH", "/nowhere"), DEVICE["soc"], "unified_bank", name)
        banks[op] = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        assert all(line.keys() == {"id", "info_dict", "knowledge", "op", "version"} for line in banks[op])
    return banks[op]


def _key(a, b, out_dtype, bias, per_channel):
    sizes = dict(zip("mkn", (*a.values.shape, b.values.shape[1])))
    units = {"m": 16, "k": {"float32": 8, "int8": 32}.get(a.dtype, 16), "n": 16}
    key = {name: -(-size // units[name]) * units[name] for name, size in sizes.items()}
    key |= {f"{name}_align_flag": key[name] == size for name, size in sizes.items()}
    key |= {f"batch_{x}{i}": 1 for x in "ab" for i in (1, 2, 3, 4)} | {f"reserved_params{i + 1}": 0 for i in range(6)}
    key |= dict(l1_fused_num=0.0, aub_double_num=1.0, bub_double_num=1.0, fused_double_operand_num=0.0)
    key |= dict(a_dtype=CODES[a.dtype], b_dtype=CODES[b.dtype], out_dtype=CODES[out_dtype])
    key |= dict(a_format=2, b_format=29 if b.nz else 2, out_format=2, reserved_bool=per_channel)
    return key | dict(trans_a_flag=a.transposed, trans_b_flag=b.transposed, bias_flag=bias)


def launch(op, a, b, out_dtype, bias, per_channel=False):
    """Takes 5000 us with no entry. An entry takes 4000 us on all cores, and longer on fewer."""
    global clock_us
    key = _key(a, b, out_dtype, bias, per_channel)
    hits = [line["knowledge"] for line in _bank(op) if line["info_dict"] == key and DEVICE["reads_bank"]]
    entry = log["hit"] = hits[0] if hits else None
    log["launches"] += 1
    log["operands"].add(id(b.values))
    summed = entry["singleCoreK"] if entry and entry.get("tilingEnable") == 0 else a.values.shape[1]
    if summed not in products:
        products[summed] = a.values[:, :summed] @ b.values[:summed]
    sums = products[summed].copy()
    if not entry:
        clock_us += 5000
        return sums
    cores = entry.get("usedCoreNum") or entry["m_dim"] * entry["n_dim"]
    clock_us += 4000 * (DEVICE["cores"] / cores) ** 0.5
    overlong = entry.get("tilingEnable") == 0 and entry["singleCoreM"] > entry["baseM"]
    if overlong or (DEVICE["faulty"] and cores > 2):
        sums[-1, -1] += 64
    return sums


class Event:
    def __init__(self, enable_timing): assert enable_timing
    def record(self): self.at_us = clock_us
    def elapsed_time(self, end): return (end.at_us - self.at_us) / 1000


def npu_format_cast(tensor, code):
    assert code == 29 and torch.npu.config.allow_internal_format
    return torch.Tensor(tensor.values, tensor.dtype, "npu", nz=True)


def npu_quant_matmul(x, w, scale, pertoken_scale, bias, output_dtype):
    whole = bias is not None and bias.dtype == "int32"
    sums = launch("QuantBatchMatmulV3", x, w, output_dtype, whole, scale.numel() > 1)
    out = (sums + (bias.values if whole else 0)) * scale.values
    if pertoken_scale is not None:
        out = out * pertoken_scale.values[:, None]
    return torch.Tensor(out + (0 if bias is None or whole else bias.values), device="npu").to(output_dtype)


torch.npu = types.SimpleNamespace(
    Event=Event, launch=launch, synchronize=lambda: None, get_device_name=lambda: DEVICE["soc"],
    config=types.SimpleNamespace(allow_internal_format=False), matmul=types.SimpleNamespace(allow_hf32=False),
)
'''


class StandInDevice:
    """Puts the two modules in a folder, on the path of this process and of those that it starts."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        folder.mkdir()
        (folder / "torch.py").write_text(TORCH)
        (folder / "torch_npu.py").write_text(TORCH_NPU)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
        self.behave()

    def behave(self, soc="Ascend910B3", cores=20, reads_bank=True, faulty=False):
        behaviour = {"soc": soc, "cores": cores, "reads_bank": reads_bank, "faulty": faulty}
        (self.folder / "device.json").write_text(json.dumps(behaviour))

    @property
    def runs(self):
        log = self.folder / "calls.log"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
