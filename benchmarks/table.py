"""The tables of two models: the time to make them, their loss, and the time to look up in one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from timeit import repeat

import numpy as np
import yaml

import autotune
from benchmarks.inputs import CONFIGS, SEED
from benchmarks.probes import table_losses
from benchmarks.timing import Row
from benchmarks.versions import BOTH, CURRENT, compared

_MOST_TOKENS = 8192
_LAYERS, _SAMPLES_PER_LAYER = 5, 24
_LOOKUPS = 100_000


def _write_deepseek(path: Path) -> None:
    """Writes the example with expert parallelism, for every token count and every layer."""
    sweep = yaml.safe_load((CONFIGS / "deepseek-v3-ep.yaml").read_text())
    model = sweep["model"]
    model |= {"config": str(CONFIGS / model["config"]), "tokens": {"from": 1, "to": _MOST_TOKENS}}
    del model["layers"]["lm_head"]["m"]
    path.write_text(yaml.safe_dump(sweep))


def run() -> Iterator[Row]:
    """Sweeps run as one process, so that all their CPU time is counted."""
    logs = np.random.default_rng(SEED).uniform(0, np.log(_MOST_TOKENS), (_LAYERS, _SAMPLES_PER_LAYER))
    with tempfile.TemporaryDirectory() as name:
        folder, llama, times, losses = Path(name), CONFIGS / "llama-3-8b.yaml", [], []
        for index, version in enumerate(BOTH):
            version.command("search --shape 64 64 64", folder=folder)
            times.append(version.command(f"sweep --jobs 1 --out {index}", llama, folder=folder).cpu_seconds)
            losses.append(version.call(table_losses, str(index), np.exp(logs).astype(int).tolist(), folder=folder))
        yield "Llama-3-8B, every m to 8192; CPU", compared(*times), "0.5 x"
        now, before = (f"{np.mean(each):.3%}, worst {max(each):.2%}" for each in losses)
        yield f"its loss at {logs.size} random m", f"{now}, against {before}", "no greater"
        both_cores = (
            each.command(f"sweep --jobs 2 --out both{i}", llama, folder=folder) for i, each in enumerate(BOTH)
        )
        yield "the same table on 2 cores", compared(*(each.seconds for each in both_cores)), "0.5 x"

        _write_deepseek(folder / "deepseek.yaml")
        deepseek = CURRENT.command("sweep deepseek.yaml --jobs 1 --out deepseek", folder=folder).cpu_seconds
        yield "DeepSeek-V3 with grouped experts, against Llama; CPU", compared(deepseek, times[0]), "4 x"
        lookup = autotune.load_table(folder / "0").lookup
    one = min(repeat("lookup(m=300, k=4096, n=6144)", globals={"lookup": lookup}, number=_LOOKUPS)) / _LOOKUPS
    yield "a lookup in a table", f"{one * 1e6:.2f} us", ""
