"""The speed targets: search, prediction, score, start-up, verify, calibrate and the first compile."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import autotune
from ascend_kernels.config import FIELDS, decode_column, to_records
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import find_kernel
from ascend_kernels.timing.predict import predict
from autotune.accuracy.measurements import SHIPPED
from autotune.options import SearchOptions
from autotune.tuning.search import Search
from benchmarks.timing import Row, command, python, seconds, seeded_shapes

SEED = 2027
FLAGSHIP = "--shape 4096 1024 32768"
MODEL = Path(__file__).parent.parent / "configs/models/llama-3-8b.json"
BARE_IMPORT = "import numba, optuna, pandas, ml_dtypes, typer, yaml, joblib"
NUMPY_PRODUCT = """
import ml_dtypes, numpy as np
rng = np.random.default_rng(0)
def dequantised(rows):
    values = rng.integers(56, 80, (rows, 1024), np.uint8).view(ml_dtypes.float8_e4m3fn).astype(np.float32)
    scales = rng.integers(127, 130, (rows, 32), np.uint8).view(ml_dtypes.float8_e8m0fnu).astype(np.float32)
    return values * scales.repeat(32, axis=1)
(dequantised(4096) @ dequantised(32768).T).astype(ml_dtypes.bfloat16)
"""


def write_candidates(path: Path, rows: int) -> None:
    """Legal configs drawn evenly from the spaces of 20 shapes, small tiles included."""
    rng, frames = np.random.default_rng(SEED), []
    for shape in seeded_shapes(SEED, 20, 8192, 32768):
        space = Search(make_problem(**shape), SearchOptions()).space
        drawn = space.at(rng.integers(0, space.legal, rows // 20))
        kernels = np.array([part.kernel.name for part in space.parts])[drawn["kernel"]]
        frames.append(
            pd.DataFrame(shape | {"kernel": kernels} | {n: decode_column(n, drawn["config"][n]) for n in FIELDS})
        )
    pd.concat(frames).to_csv(path, index=False)


def _in_process() -> Iterator[Row]:
    autotune.search(m=100, k=1000, n=1000)
    shapes = [*seeded_shapes(SEED, 60), {"m": 16384, "k": 131072, "n": 131072}, {"m": 16383, "k": 131071, "n": 131071}]
    times = [seconds(lambda shape=shape: autotune.search(**shape)) for shape in shapes]
    yield (
        "one search in-process, 62 shapes",
        f"median {np.median(times):.2f} s, worst {max(times):.2f} s",
        "0.15 s, 1 s",
    )
    problem = make_problem(m=4096, k=1024, n=32768)
    config = to_records(find_kernel(problem, "swat").default(problem) or {})
    yield (
        "one prediction at 4096 1024 32768",
        f"{seconds(lambda: predict(problem, config), 200) * 1e3:.3f} ms",
        "0.3 ms",
    )


def _commands(folder: Path) -> Iterator[Row]:
    write_candidates(folder / "candidates.csv", 100_000)
    yield (
        "`score` on 100,000 rows",
        f"{command('score candidates.csv --out scored.csv', folder=folder).seconds:.1f} s",
        "5 s",
    )

    search = command(f"search {FLAGSHIP}", folder=folder, repeats=5)
    bare = python("-c", BARE_IMPORT, folder=folder, repeats=5)
    ratios = f"{search.seconds / bare.seconds:.2f} x a bare import"
    yield "`search` as a command", f"{search.seconds:.2f} s: {ratios}; {search.megabytes:.0f} MB", "1.3 x; 500 MB"

    command(f"search {FLAGSHIP} --out out", folder=folder)
    for words in (
        "--help",
        "chips",
        f"layers {MODEL}",
        f"lookup out/table.json {FLAGSHIP}",
        "export out/table.json --format cann-samples --out t.h",
    ):
        yield f"`{words.split()[0]}`", f"{command(words, folder=folder, repeats=5).seconds:.2f} s", "0.3 s"

    verify, product = command(f"verify {FLAGSHIP}", folder=folder), python("-c", NUMPY_PRODUCT, folder=folder)
    memory = f"{verify.megabytes:.0f} against {product.megabytes:.0f} MB"
    yield (
        "`verify` of 4096 1024 32768, as a command",
        f"{verify.seconds:.1f} s: {verify.seconds / product.seconds:.1f} x NumPy; {memory}",
        "2 x, less memory",
    )

    fits = (command(f"calibrate {SHIPPED} --chip {chip} --out chip.yaml", folder=folder) for chip in ("950pr", "910b3"))
    yield "`calibrate` on the shipped measurements, both families", f"{sum(fit.seconds for fit in fits):.0f} s", "60 s"
    first = python(
        "-m", "autotune", "search", *FLAGSHIP.split(), folder=folder, variables={"NUMBA_CACHE_DIR": str(folder)}
    )
    yield "first compile", f"{first.seconds - search.seconds:.0f} s", "30 s"


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_in_process(), *_commands(Path(folder))]
