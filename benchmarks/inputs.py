"""Seeded inputs that this version and the released one both read."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from ascend_kernels.config import decode_column
from ascend_kernels.problem import make_problem
from autotune.options import SearchOptions
from autotune.tuning.search import Search
from benchmarks.timing import seeded_shapes

SEED = 2027
CONFIGS = Path(__file__).parents[1] / "configs"
_RELEASED_FIELDS = (
    *("base_m", "base_n", "base_k", "k_l1_a", "k_l1_b", "scale_k_l1", "buffer_depth", "l0c_buffers", "full_load"),
    *("layout", "tail_m", "tail_n", "merge_m", "merge_m_size", "merge_n", "merge_n_size", "cores"),
)
_PROFILE_HEADER = "Name,Type,Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types\n"
_LAUNCH = 'MatMul,MatMulV2,50.0,"""{m},{k};{k},{n}""",FLOAT16;FLOAT16,ND;ND,"""{m},{n}""",FLOAT16\n'


def candidates_of_few_shapes(rows: int) -> pd.DataFrame:
    """Draws legal configs evenly from the spaces of 20 shapes, small tiles included."""
    rng, frames = np.random.default_rng(SEED), []
    for shape in seeded_shapes(SEED, 20, 8192, 32768):
        space = Search(make_problem(**shape), SearchOptions()).space
        drawn = space.batch(rng.integers(0, space.legal, rows // 20))
        kernels = np.array([kernel.name for kernel in drawn.kernels])[drawn.kernel_index]
        fields = {name: decode_column(name, drawn.configs[name]) for name in _RELEASED_FIELDS}
        frames.append(pd.DataFrame(shape | {"kernel": kernels} | fields))
    return pd.concat(frames, ignore_index=True)


def candidates_of_many_shapes(rows: int) -> pd.DataFrame:
    """Gives each row a shape of its own, and a usual tile."""
    rng = np.random.default_rng(SEED)
    tiles = {name: rng.choice([64, 128, 256], rows) for name in ("base_m", "base_n")}
    return pd.DataFrame(seeded_shapes(SEED, rows, 8192, 32768)).assign(**tiles, base_k=128)


def write_shapes(path: Path, count: int) -> None:
    """Writes a sweep file."""
    path.write_text(yaml.safe_dump({"shapes": seeded_shapes(SEED, count, 4096, 16384)}))


def write_profile(path: Path, shapes: int, calls: int) -> None:
    launches = "".join(_LAUNCH.format(**shape) for shape in seeded_shapes(SEED, shapes, 4096, 16384))
    path.write_text(_PROFILE_HEADER + launches * calls)
