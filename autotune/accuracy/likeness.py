"""How alike two runs are, as a distance. One unit is a change that could well bring out another effect of the chip."""

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import NZ, l1_m, l1_n
from autotune.accuracy.error_model import Table
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints
from hwmodel.timing.requests import LINE_BYTES
from hwmodel.timing.transfers import WORST_PITCH_BYTES

# Each coordinate, with the change in it that makes one unit. These are our judgement.
COORDINATES = {
    "tile_rows": 1.5,  # doublings, like the next nine
    "tile_cols": 1.5,
    "mmad_cycles": 1.5,
    "load_bytes": 2.0,  # of the smaller load
    "row_bytes_a": 1.5,
    "row_bytes_b": 1.5,
    "misalignment_across_k": 1.0,  # how much worse rows are aligned than their length allows
    "misalignment_along_k": 2.0,
    "even_pitch_a": 2.0,  # the largest power of two that divides the pitch
    "even_pitch_b": 2.0,
    "busy_cores": 0.5,  # as a share of the chip's
    "missed_bytes": 0.5,  # as a share of all that pass L2
}
FARTHEST = 3.0  # beyond this, a measurement says nothing more or less
_LANDMARK_GAP = 0.3  # measured configs that lie closer together are stored as one
_MOST_LANDMARKS = 256
# Sizes above these behave alike.
_LONG_ROW_BYTES, _LARGE_LOAD_BYTES, _LONG_MMAD_CYCLES = 1024, 65536, 512
_HARMLESS_PITCH_BYTES = 8192  # a pitch whose largest power of two is no more than this crowds nothing


def coordinates_of(batch: Batch, predictions: np.ndarray) -> np.ndarray:
    """Gives a row of COORDINATES, in units, for each row of the batch."""
    p, c = batch.problem, batch.columns
    rows, cols = (
        np.minimum(l1_m(c), np.maximum(p.m // p.groups, FRACTAL)),
        np.minimum(l1_n(c), np.maximum(p.n, FRACTAL)),
    )
    chunk_a, chunk_b = np.minimum(c.k_l1_a, p.k), np.minimum(c.k_l1_b, p.k)
    bytes_a, bytes_b = p.format.bits / 8, p.format_b.bits / 8
    row_a, odd_a, even_a = _rows(*((rows, p.m) if p.trans_a else (chunk_a, p.k)), bytes_a, c.repack_a > 0)
    row_b, odd_b, even_b = _rows(
        *((chunk_b, p.k) if p.trans_b else (cols, p.n)), bytes_b, (c.layout == NZ) | (c.repack_b > 0)
    )
    macs = np.minimum(c.base_m, rows) * np.minimum(c.base_n, cols) * np.minimum(c.base_k, p.k)
    load_bytes = np.minimum(rows * chunk_a * bytes_a, cols * chunk_b * bytes_b)
    values = (
        np.log2(rows),
        np.log2(cols),
        np.log2(np.minimum(macs / p.chip.types[p.dtype].macs_per_cycle, _LONG_MMAD_CYCLES)),
        np.log2(np.minimum(load_bytes, _LARGE_LOAD_BYTES)),
        row_a,
        row_b,
        np.maximum(odd_a * p.trans_a, odd_b * (not p.trans_b)),
        np.maximum(odd_a * (not p.trans_a), odd_b * p.trans_b),
        even_a,
        even_b,
        np.minimum(1.0, predictions["mac_us"] / predictions["multiplying_us"]) * c.cores / p.chip.cores,
        np.minimum(1.0, predictions["hbm_bytes"] / predictions["l2_bytes"]),
    )
    return np.column_stack(values) / list(COORDINATES.values())


def _rows(length: Ints, pitch: Ints, element_bytes: float, blocked: Ints) -> tuple[np.ndarray, ...]:
    """Describes an operand's rows in global memory, in doublings: length, misalignment and evenness of the pitch."""
    row_bytes, pitch_bytes = (np.ceil(each * element_bytes).astype(np.int64) for each in (length, pitch))
    starts = row_bytes | pitch_bytes | LINE_BYTES
    doublings = np.log2(np.minimum(row_bytes, _LONG_ROW_BYTES))
    misalignment = np.floor(np.minimum(doublings, np.log2(LINE_BYTES))) - np.log2(starts & -starts)
    evenness = np.log2(np.clip(pitch_bytes & -pitch_bytes, _HARMLESS_PITCH_BYTES, WORST_PITCH_BYTES))
    return (
        np.where(blocked, np.log2(_LONG_ROW_BYTES), doublings),
        np.where(blocked, 0.0, misalignment.clip(0, 4)),
        np.where(blocked, np.log2(_HARMLESS_PITCH_BYTES), evenness),
    )


def distance_from(landmarks: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Gives each row's distance from the nearest landmark."""
    if not len(landmarks):
        return np.full(len(coordinates), FARTHEST)
    nearest = ((landmarks**2).sum(axis=1) - 2 * coordinates @ landmarks.T).min(axis=1) + (coordinates**2).sum(axis=1)
    return np.sqrt(nearest.clip(0, FARTHEST**2))


def landmark_array(landmarks: Table) -> np.ndarray:
    return np.array([landmarks[name] for name in COORDINATES]).T if landmarks else np.empty((0, len(COORDINATES)))


def landmarks_among(coordinates: np.ndarray) -> Table:
    """Thins measured rows to a few that stand for them all, taking the farthest from those taken each time."""
    chosen: list[int] = []
    gaps = np.full(len(coordinates), np.inf)
    while len(gaps) and gaps.max() > _LANDMARK_GAP and len(chosen) < _MOST_LANDMARKS:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(coordinates - coordinates[chosen[-1]], axis=1))
    return dict(zip(COORDINATES, coordinates[chosen].T.round(2).tolist(), strict=True))
