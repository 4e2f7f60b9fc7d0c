"""Programs that stand in for msprof, for the vendor's launchers and for a user's benchmark."""

import json
import sys
import time
from pathlib import Path

import psutil

SHEBANG = f"#!{sys.executable} -IS\n"

# Like the real one, it exits with 0 whatever became of the program.
MSPROF = r"""
import os, subprocess, sys
folder = sys.argv[1].removeprefix("--output=") + "/PROF_000001_20260101000000000_ABC/mindstudio_profiler_output"
subprocess.run(sys.argv[2:])
if os.path.exists("launches"):
    os.makedirs(folder)
    with open(folder + "/op_summary_20260101000000.csv", "w", encoding="utf-8-sig") as file:
        print("Device_id,Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us),Block Num,aicore_time(us),"
              "aic_mac_time(us),aic_scalar_time(us),aic_mte1_time(us),aic_mte2_time(us),aic_fixpipe_time(us),"
              "aic_icache_miss_rate", file=file)
        for start, line in enumerate(open("launches")):
            name, us = line.split()
            pipes = f"{us},4,1.5,3,5,2,0.02" if "Matmul" in name else ",".join(["N/A"] * 7)
            print(f'0,{name},{name},AI_CORE,"{start}.0\t",{us},32,{pipes}', file=file)
    os.remove("launches")
"""

# Its warm launch takes US + baseN / 16 microseconds, or US + 16 with its own tiling.
LAUNCHER = r"""
import os, shutil, struct, sys
here, name = os.path.split(os.path.realpath(sys.argv[0]))
os.chdir(here)
with open(LOG, "a") as log:
    size = os.path.getsize("input/input_b.bin")
    print(name, os.environ.get("ASCEND_RT_VISIBLE_DEVICES"), here, size, *sys.argv[1:], file=log)
if FAULT == "gives up":
    sys.exit(print("cannot open the input"))
us = US + 16
if EDITED:
    tiling = open(os.environ["AUTOTUNE_TILING"], "rb").read()
    print("[autotune] tiling", tiling.hex() + "00" * (FAULT == "other tiling"))
    us = US + struct.unpack_from("<5I", tiling)[4] / 16
else:
    print("[QuantMatmul Tiling Data]\n  m                  :", sys.argv[1])
    print("  usedCoreNum        : 3" * (FAULT == "other chip"))
shutil.copy("output/cpu_output.bin", "output/npu_out.bin")
if FAULT == "wrong result":
    open("output/npu_out.bin", "r+b").write(bytes(64))
if FAULT == "chatty":
    print("an element differs\n" * 200_000)
if os.system(f"{sys.executable} -IS verify_result.py"):
    sys.exit(1)
warm = "" if FAULT == "one launch" else f"QuantMatmulMxKernel {us}\n"
open("launches", "w").write(f"MemSet 1\nQuantMatmulMxKernel 999\nMemSet 1\n{warm}MemSet 2\n")
"""


def write_program(path, body, **constants):
    path.parent.mkdir(exist_ok=True)
    path.write_text(SHEBANG + "".join(f"{name} = {value!r}\n" for name, value in constants.items()) + body)
    path.chmod(0o755)
    return path


def write_launcher(folder, kernel, us, edited=True, fault=None, family="quant_matmul_mxfp8"):
    path = folder / "launchers" / f"{family}_{kernel}"
    write_program(path, LAUNCHER, US=us, EDITED=edited, FAULT=fault, LOG=str(folder / "launches.log"))


def write_bench(folder, body="print(sys.argv[1])", name="bench"):
    """A program that adds its arguments to NAME.log, and then runs `body`."""
    log = "import json, os, sys, time\nwith open(LOG, 'a') as log: print(json.dumps(sys.argv[1:]), file=log)\n"
    return write_program(folder / name, log + body, LOG=str(folder / f"{name}.log"))


def calls(folder, name="bench"):
    log = Path(folder, f"{name}.log")
    return [tuple(json.loads(line)) for line in log.read_text().splitlines()] if log.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
