"""Every kind of search on a small shape and a large one, and every command at its usual size and at ten times that."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import autotune
from autotune.accuracy.measurements import SHIPPED
from benchmarks.inputs import CONFIGS, SEED, candidates_of_few_shapes, write_profile, write_shapes
from benchmarks.probes import search_seconds
from benchmarks.timing import Row, seconds
from benchmarks.versions import CURRENT, RELEASED, compared

SMALL, LARGE = {"m": 24, "k": 1536, "n": 2560}, {"m": 6100, "k": 13824, "n": 10240}
_RELEASED_SEARCHES: list[dict[str, Any]] = [
    *({"dtype": dtype} for dtype in ("mxfp4", "bf16", "fp32", "int8", "fp8", "hif8")),
    *({"dtype": dtype, "chip": "910b3"} for dtype in ("bf16", "int4")),
    *({"target": target} for target in ("catlass", "pypto", "ascendc")),
    *({"sampler": sampler, "trials": 200} for sampler in ("tpe", "random", "grid")),
]
_NEW_SEARCHES: list[dict[str, Any]] = [
    *({"dtype": dtype, "chip": "910b3"} for dtype in ("w8a8", "w8a16")),
    {"dtype": "fp16", "chip": "910b3", "target": "cann"},
    *({"groups": groups} for groups in (8, 256)),
]
# What is run, and its words, in which {0} is 1 or 10. A later one may read what an earlier one wrote.
_COMMANDS = {
    "`search` at m = 6,100": "search --shape {m} 13824 10240",
    "`explain --trace` at m = 6,100": "explain --trace trace.json --shape {m} 13824 10240",
    "`verify` at m = 610": "verify --shape {verified_m} 2000 3000",
    "`score` of 20,000 rows": "score ../candidates{0}.csv --out scored{0}.csv",
    "`sweep` of 10 shapes": "sweep ../sweep{0}.yaml --jobs 1 --out swept{0}",
    "`report` of 10 shapes": "report swept{0}",
    "`export` of 10 shapes": "export swept{0}/table.json --format cann-samples --out tilings{0}.h",
    "`import` of 10,000 launches": "import ../kernel_details{0}.csv --chip 910b3 --out imported{0}.csv",
}
_NEW_COMMANDS = {
    "`audit` of 10,000 launches, 10 shapes": "audit ../kernel_details{0}.csv --chip 910b3",
    "`shortlist` of 8 configs": "shortlist --shape 6100 13824 10240 --top {top}",
    "`kit` of 10 shapes": "kit ../sweep{0}.yaml --command ./bench_{{base_m}}_{{base_n}}_{{base_k}} --out kit{0}",
    "`validate` of the shipped measurements": "validate ../measured{0}.csv",
}
_LIGHT_COMMANDS = ("--help", "chips", f"layers {CONFIGS / 'models/llama-3-8b.json'}")


def _searches(folder: Path) -> Iterator[Row]:
    def times(version: Any, kinds: list[dict[str, Any]]) -> np.ndarray:
        searches = [shape | options for options in kinds for shape in (SMALL, LARGE)]
        return np.reshape(version.call(search_seconds, searches, folder=folder), (-1, 2))

    kinds = [*_RELEASED_SEARCHES, *_NEW_SEARCHES]
    before = times(RELEASED, _RELEASED_SEARCHES)
    for index, (options, now) in enumerate(zip(kinds, times(CURRENT, kinds), strict=True)):
        figures = map(compared, now, before[index]) if index < len(before) else (f"{each:.3g} s" for each in now)
        yield f"search, {' '.join(f'{n}={v}' for n, v in options.items())}: small; large", "; ".join(figures), ""


def _write_inputs(folder: Path, scale: int) -> None:
    candidates_of_few_shapes(20_000 * scale).to_csv(folder / f"candidates{scale}.csv", index=False)
    write_shapes(folder / f"sweep{scale}.yaml", 10 * scale)
    write_profile(folder / f"kernel_details{scale}.csv", 10 * scale, 1000)
    header, *rows = SHIPPED.read_text().splitlines(keepends=True)
    (folder / f"measured{scale}.csv").write_text(header + "".join(rows) * scale)


def _commands(folder: Path) -> Iterator[Row]:
    now, before = folder / "now", folder / "before"
    now.mkdir()
    before.mkdir()
    for scale in (1, 10):
        _write_inputs(folder, scale)
    for work, words in (_COMMANDS | _NEW_COMMANDS).items():
        lines = [words.format(scale, m=6100 * scale, verified_m=610 * scale, top=8 * scale) for scale in (1, 10)]
        usual, tenfold = (CURRENT.command(line, folder=now) for line in lines)
        figure = f"{usual.cpu_seconds:.3g} s"
        if work in _COMMANDS:
            figure = compared(usual.cpu_seconds, RELEASED.command(lines[0], folder=before).cpu_seconds)
        yield work, f"{figure}; at ten times the size {tenfold.cpu_seconds:.3g} s, {tenfold.megabytes:.0f} MB", ""
    CURRENT.command("search --shape 64 64 64 --out one", folder=now)
    RELEASED.command("search --shape 64 64 64 --out one", folder=before)
    for words in (*_LIGHT_COMMANDS, "lookup one/table.json --shape 64 64 64"):
        used = CURRENT.command(words, folder=now, repeats=3), RELEASED.command(words, folder=before, repeats=3)
        yield f"`{words.split()[0]}`", compared(*(each.cpu_seconds for each in used)), ""
    for chip in ("950pr", "910b3"):
        fit = CURRENT.command(f"calibrate {SHIPPED} --chip {chip} --out {chip}.yaml", folder=now)
        yield f"`calibrate` of {chip} on the shipped measurements", f"{fit.cpu_seconds:.3g} s", ""


def _matmul() -> Iterator[Row]:
    a, b = (np.random.default_rng(SEED).normal(size=size).astype(np.float32) for size in ((2000, 2048), (2048, 2048)))
    times = (seconds(partial(autotune.matmul, a[:m], b, dtype="bf16"), 2) for m in (200, 2000))
    yield "`autotune.matmul` at 200 2048 2048", "{:.3g} s; at ten times m {:.3g} s".format(*times), ""


def run() -> Iterator[Row]:
    """All times but that of `autotune.matmul` are CPU times."""
    with tempfile.TemporaryDirectory() as name:
        for rows in (_searches(Path(name)), _commands(Path(name)), _matmul()):
            yield from rows
