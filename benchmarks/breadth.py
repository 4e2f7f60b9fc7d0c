"""Every dtype, target, sampler and command on a small input and a large one, and growth at ten times the size."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import autotune
from autotune.accuracy.measurements import SHIPPED
from autotune.samplers.named import SAMPLERS
from benchmarks.targets import SEED, write_candidates
from benchmarks.timing import Row, Usage, command, seconds, seeded_shapes

SMALL, LARGE = {"m": 24, "k": 1536, "n": 2560}, {"m": 6100, "k": 13824, "n": 10240}
SEARCHES: list[dict[str, Any]] = [
    *({"dtype": dtype} for dtype in ("mxfp8", "mxfp4", "bf16", "fp16", "fp32", "tf32", "int8", "fp8", "hif8")),
    *({"dtype": dtype, "chip": "910b3"} for dtype in ("bf16", "int4")),
    *({"target": target} for target in ("catlass", "pypto", "ascendc", "any")),
    {"dtype": "bf16", "target": "any"},
    *({"sampler": sampler, "trials": 200} for sampler in SAMPLERS),
]
PROFILE_HEADER = "Name,Type,Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types\n"


def _words(options: dict[str, Any]) -> str:
    others = (f"--{name} {value}" for name, value in options.items() if name not in SMALL)
    return " ".join(["--shape {m} {k} {n}".format(**options), *others])


def _searches(folder: Path) -> Iterator[Row]:
    autotune.search(**SMALL)
    for options in SEARCHES:
        called = [seconds(partial(autotune.search, **shape, **options)) for shape in (SMALL, LARGE)]
        typed = [command(f"search {_words(shape | options)}", folder=folder).seconds for shape in (SMALL, LARGE)]
        figures = "Python {:.2f}, {:.2f} s; command {:.1f}, {:.1f} s".format(*called, *typed)
        target = "3 s" if options.get("target") == "any" else "" if "sampler" in options else "0.5 s"
        yield f"search, {' '.join(map(str, options.values()))}: small, large", figures, target


def _growth(work: str, usual: Usage, tenfold: Usage) -> Row:
    times, memory = (
        f"{usual.seconds:.1f} to {tenfold.seconds:.1f} s",
        f"{usual.megabytes:.0f} to {tenfold.megabytes:.0f} MB",
    )
    return f"{work}, then ten times that", f"{times}; {memory}", "at most linear"


def _write_inputs(folder: Path, scale: int) -> None:
    write_candidates(folder / f"candidates{scale}.csv", 20_000 * scale)
    shapes = seeded_shapes(SEED, 10 * scale, 4096, 16384)
    (folder / f"sweep{scale}.yaml").write_text(yaml.safe_dump({"shapes": shapes}))
    header, *rows = SHIPPED.read_text().splitlines(keepends=True)
    (folder / f"measured{scale}.csv").write_text(header + "".join(rows) * scale)
    launch = 'MatMul,MatMulV2,50.0,"""{m},{k};{k},{n}""",FLOAT16;FLOAT16,ND;ND,"""{m},{n}""",FLOAT16\n'
    launches = "".join(launch.format(**shape) for shape in shapes) * 1000
    (folder / f"kernel_details{scale}.csv").write_text(PROFILE_HEADER + launches)


def _tenfold(folder: Path) -> Iterator[Row]:
    def grown(words: str, shape: dict[str, int], size: str) -> Row:
        sizes = (shape, shape | {size: 10 * shape[size]})
        return _growth(
            f"`{words}` at {size} {shape[size]:,}", *(command(f"{words} {_words(s)}", folder=folder) for s in sizes)
        )

    yield from (grown("search", LARGE, size) for size in "mkn")
    yield grown("explain --trace trace.json", LARGE, "m")
    yield grown("verify", {"m": 500, "k": 2000, "n": 3000}, "m")
    for scale in (1, 10):
        _write_inputs(folder, scale)
    for work, words in (
        ("`score` of 20,000 rows", "score candidates{}.csv --out scored.csv"),
        ("`sweep` of 10 shapes", "sweep sweep{0}.yaml --out swept{0}"),
        ("`report` of 10 shapes", "report swept{}"),
        ("`export` of 10 shapes", "export swept{}/table.json --format cann-samples --out t.h"),
        ("`validate` of 241 rows", "validate measured{}.csv"),
        ("`import` of 10,000 launches", "import kernel_details{}.csv --chip 910b3 --out imported.csv"),
    ):
        yield _growth(work, *(command(words.format(scale), folder=folder) for scale in (1, 10)))
    a, b = (np.random.default_rng(SEED).normal(size=size).astype(np.float32) for size in ((2000, 2048), (2048, 2048)))
    times = (seconds(partial(autotune.matmul, a[:m], b, dtype="bf16"), 2) for m in (200, 2000))
    yield "`autotune.matmul` at 200 2048 2048, then ten times m", "{:.2f} to {:.2f} s".format(*times), "at most linear"


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_searches(Path(folder)), *_tenfold(Path(folder))]
