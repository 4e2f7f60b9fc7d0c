"""The speed targets: the first command, searches, prediction, score and verify."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import autotune
from benchmarks.inputs import SEED, candidates_of_few_shapes, candidates_of_many_shapes
from benchmarks.probes import score_seconds, search_seconds
from benchmarks.timing import Row, seconds, seeded_shapes
from benchmarks.versions import BOTH, CURRENT, compared

FLAGSHIP = "--shape 4096 1024 32768"
_SCORED_ROWS = 100_000
NUMPY_PRODUCT = """
import ml_dtypes, numpy as np
rng = np.random.default_rng(0)
def dequantised(rows):
    values = rng.integers(56, 80, (rows, 1024), np.uint8).view(ml_dtypes.float8_e4m3fn).astype(np.float32)
    scales = rng.integers(127, 130, (rows, 32), np.uint8).view(ml_dtypes.float8_e8m0fnu).astype(np.float32)
    return values * scales.repeat(32, axis=1)
(dequantised(4096) @ dequantised(32768).T).astype(ml_dtypes.bfloat16)
"""


def _first_command(folder: Path) -> Iterator[Row]:
    search = f"search {FLAGSHIP}"
    for version in BOTH:
        version.command(search, folder=folder)
    first = (each.command(search, folder=folder, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)) for each in BOTH)
    yield "the first `search`, compile included; CPU", compared(*(each.cpu_seconds for each in first)), "0.5 x"
    later = (each.command(search, folder=folder, repeats=3) for each in BOTH)
    yield "a later `search` as a command; CPU", compared(*(each.cpu_seconds for each in later)), ""


def _searches(folder: Path) -> Iterator[Row]:
    for count, options, target in ((40, {}, "1 x"), (8, {"target": "any"}, "0.5 x")):
        searches = [shape | options for shape in seeded_shapes(SEED, count)]
        times = [version.call(search_seconds, searches, folder=folder) for version in BOTH]
        for name, average in (("mean", np.mean), ("median", np.median)):
            work = f"a search in-process{' under `any`' * bool(options)}, {name} of {count} shapes; CPU"
            yield work, compared(*map(average, times)), target


def _prediction() -> Iterator[Row]:
    shapes, config = seeded_shapes(SEED, 10), {"base_m": 128, "base_n": 256, "base_k": 128}
    calls = (partial(autotune.predict, config=config), autotune.search)
    one, search = (np.median([seconds(partial(call, **shape), 3) for shape in shapes]) for call in calls)
    yield "`predict` of one config", f"{one * 1e3:.2f} ms: {search / one:.0f} times as fast as a search", "100 times"


def _scores(folder: Path) -> Iterator[Row]:
    for shapes, make in (("20", candidates_of_few_shapes), ("as many", candidates_of_many_shapes)):
        make(_SCORED_ROWS).to_csv(folder / "rows.csv", index=False)
        times = [version.call(score_seconds, "rows.csv", version is CURRENT, folder=folder) for version in BOTH]
        clock, cpu = (compared(*pair) for pair in zip(*times, strict=True))
        yield f"`score` of {_SCORED_ROWS:,} rows with {shapes} shapes", f"{clock}; CPU {cpu}", "0.5 x"


def _verify(folder: Path) -> Iterator[Row]:
    verify = CURRENT.command(f"verify {FLAGSHIP}", folder=folder)
    product = CURRENT.python("-c", NUMPY_PRODUCT, folder=folder)
    memory = compared(verify.megabytes, product.megabytes, "MB")
    yield "`verify` against NumPy; CPU", f"{compared(verify.cpu_seconds, product.cpu_seconds)}; {memory}", "1.5 x"


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in (_first_command(folder), _searches(folder), _prediction(), _scores(folder), _verify(folder)):
            yield from rows
