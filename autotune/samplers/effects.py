"""What a device may do that neither the model nor its known errors foresee, as parts of a covariance.

A user's program is not the kernel that we model, so any trait may move its time. Each effect is small until the
measurements show otherwise. Sizes are standard deviations of log times, set on simulated devices.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from ascend_kernels.config import fields_with
from ascend_kernels.field import Role
from autotune.samplers.traits import SIDES, Traits, alignment

_ONE_TRAIT = 0.006
_ONE_SIDE = 0.01
_TOGETHER = 0.01
_EXTRA = 0.1  # the model knows nothing of an extra parameter
# Gaps are in lengths over which an effect changes much.
_DOUBLINGS_PER_GAP = 2.0
_KINDS_APART = 3.0
_CORES_PER_GAP = 0.4  # as a share of the chip's
_TRAITS_PER_GAP = 3.0  # in the effect of all traits together
_BALANCE = fields_with(Role.BALANCE)


class Effect(NamedTuple):
    size: float
    correlations: Callable[[np.ndarray, np.ndarray], np.ndarray]  # between two lists of candidates, by their rows
    is_of_tile: bool = False  # which is what matters most in a program that is unlike our kernel


def effects_of(traits: Traits, extras: Collection[str], cores: int) -> list[Effect]:
    """Lists the effects of the traits in which the candidates differ."""
    axes = {name: _Axis(np.log2(column + 1) / _DOUBLINGS_PER_GAP) for name, column in traits.amounts.items()}
    axes |= {name: _Axis(traits.amounts[name] > traits.amounts[name].min(), is_kind=True) for name in _BALANCE}
    axes["cores"] = _Axis(traits.amounts["cores"] / cores / _CORES_PER_GAP)
    axes |= {f"alignment of {name}": _Axis(np.log2(alignment(traits.amounts[name])).clip(0, 7) / 2) for name in SIDES}
    axes |= {name: _Axis(column, is_kind=True) for name, column in traits.kinds.items()}
    axes = {name: axis for name, axis in axes.items() if len(axis.values) > 1}
    sizes = dict.fromkeys(SIDES, _ONE_SIDE) | dict.fromkeys(extras, _EXTRA)
    return [
        *(Effect(sizes.get(name, _ONE_TRAIT), axis.correlations, name in SIDES) for name, axis in axes.items()),
        Effect(_TOGETHER, _together([axes[name] for name in SIDES if name in axes], 1.0), is_of_tile=True),
        Effect(_TOGETHER, _together(list(axes.values()), _TRAITS_PER_GAP)),
    ]


class _Axis:
    """One trait of all candidates. It has few distinct values, so correlations are worked out for those."""

    def __init__(self, column: np.ndarray, is_kind: bool = False):
        self.values, self._places = np.unique(column.astype(float), return_inverse=True)
        self._is_kind = is_kind

    def _gaps(self, columns: np.ndarray) -> np.ndarray:
        gaps = abs(self.values[:, None] - self.values[self._places[columns]])
        return (gaps > 0) * _KINDS_APART if self._is_kind else gaps

    def squared_gaps(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (self._gaps(columns) ** 2)[self._places[rows]]

    def correlations(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return _matern(self._gaps(columns))[self._places[rows]]


def _together(axes: Sequence[_Axis], length: float) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    def correlations(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        squares = sum((axis.squared_gaps(rows, columns) for axis in axes), np.zeros((len(rows), len(columns))))
        return _matern(np.sqrt(squares) / length)

    return correlations


def _matern(gaps: np.ndarray) -> np.ndarray:
    """Gives the correlation of an effect that is smooth, but may turn sharply."""
    scaled = np.sqrt(3) * gaps
    return (1 + scaled) * np.exp(-scaled)
