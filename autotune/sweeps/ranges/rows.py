"""Configs of several kernels at several m, as one array: what filling a range of m works on."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import CONFIG, Config, decode, encode, to_records
from ascend_kernels.kernel import Kernel, Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.timing.predict import predict
from autotune.tuning.search import Search
from hwmodel.support.compiled import Ints

ROW = np.dtype([("m", np.int64), ("kernel", np.int64), ("config", CONFIG), ("time_us", np.float64)])
_HASH_FACTORS = np.random.default_rng(0).integers(2**62, size=ROW.itemsize // 8 - 1) | 1


def identities(rows: np.ndarray) -> np.ndarray:
    """A hash of each row's m, kernel and config."""
    words = np.ascontiguousarray(rows).view(np.int64).reshape(len(rows), ROW.itemsize // 8)
    return words[:, :-1] @ _HASH_FACTORS


def distinct(rows: np.ndarray) -> np.ndarray:
    return rows[np.sort(np.unique(identities(rows), return_index=True)[1])]


def moved(rows: np.ndarray, m: Ints) -> np.ndarray:
    """The same configs at other m."""
    rows = rows.copy()
    rows["m"] = m
    return rows


def crossed(rows: np.ndarray, ms: np.ndarray) -> np.ndarray:
    """Each of the configs at each m."""
    return moved(np.tile(rows, len(ms)), ms.repeat(len(rows)))


def places_by(labels: np.ndarray) -> list[np.ndarray]:
    """For each distinct label, where it occurs."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


class Family:
    """One search's problem, kernels and settings, at any m."""

    def __init__(self, search: Search, builds: Sequence[Config] = ()):
        """With `builds`, only configs that agree with one of them are usable."""
        self.search, self.settings, self.kernels, self.builds = search, search.settings, search.kernels, builds

    def kernel(self, name: str) -> Kernel:
        return next(each for each in self.kernels if each.name == name)

    def at(self, m: Ints) -> Problem:
        return self.search.problem.with_sizes(m=np.ascontiguousarray(m) if np.ndim(m) else int(m))

    def rows(self, m: Ints, proposals: Sequence[Proposal]) -> np.ndarray:
        rows = np.zeros(len(proposals), ROW)
        rows["m"], rows["config"] = m, to_records(*(each.config for each in proposals))
        rows["kernel"] = [self.kernels.index(each.kernel) for each in proposals]
        return rows

    def proposal(self, row: np.void) -> Proposal:
        return Proposal(self.kernels[row["kernel"]], decode(row["config"]))

    def completed(self, kernel: Kernel, m: np.ndarray, codes: Mapping[str, Ints]) -> np.ndarray:
        """Rows from some fields. The kernel derives the others, which may depend on m."""
        rows = np.zeros(len(m), ROW)
        rows["m"], rows["kernel"] = m, self.kernels.index(kernel)
        with np.errstate(all="ignore"):
            rows["config"] = Columns(self.at(m), codes, kernel.derived).records(len(m))
        return rows

    def by_kernel(self, rows: np.ndarray) -> Iterator[tuple[Kernel, np.ndarray]]:
        return ((self.kernels[rows["kernel"][own[0]]], own) for own in places_by(rows["kernel"]))

    def legal(self, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(rows), bool)
        for kernel, own in self.by_kernel(rows):
            mask[own] = kernel.legal(self.at(rows["m"][own]), rows["config"][own])
        return mask

    def usable(self, rows: np.ndarray) -> np.ndarray:
        """Where a row is legal, and the user's settings and rules allow it."""
        mask = np.array([kernel in self.settings.kernels for kernel in self.kernels])[rows["kernel"]]
        for name, codes in self.settings.codes.items():
            mask &= np.isin(rows["config"][name], codes)
        if self.builds:
            mask &= np.any([self._is_built(rows, build) for build in self.builds], axis=0)
        mask[mask] = self.legal(rows[mask])
        for own in places_by(rows["m"]) if self.settings.rules else ():  # users' rules expect one m at a time
            problem = self.at(rows["m"][own[0]])
            for rule in self.settings.rules:
                if len(own := own[mask[own]]):
                    mask[own] = rule.passes(problem, Columns.of(problem, rows["config"][own]))
        return mask

    def _is_built(self, rows: np.ndarray, build: Config) -> np.ndarray:
        mask = np.array([kernel.name == build["kernel"] for kernel in self.kernels])[rows["kernel"]]
        for name, code in encode(build).items():
            mask &= rows["config"][name] == code
        return mask

    def hazards(self, rows: np.ndarray) -> np.ndarray:
        """A bit for each of its kernel's hazards that a row has."""
        bits = np.zeros(len(rows), np.int64)
        for kernel, own in self.by_kernel(rows):
            problem = self.at(rows["m"][own])
            columns = Columns.of(problem, rows["config"][own])
            for bit, hazard in enumerate(kernel.hazards):
                bits[own] |= np.logical_not(hazard.passes(problem, columns)) << bit
        return bits

    def hazard_names(self, rows: np.ndarray) -> list[str]:
        met = set(zip(rows["kernel"].tolist(), self.hazards(rows).tolist(), strict=True))
        hazards = (
            (hazard, bits >> bit) for index, bits in met for bit, hazard in enumerate(self.kernels[index].hazards)
        )
        return sorted({hazard.name for hazard, bits in hazards if bits & 1})

    def timed(self, rows: np.ndarray) -> np.ndarray:
        """These rows, which must be legal, with their predicted times."""
        rows = rows.copy()
        if len(rows):
            rows["time_us"] = predict(self.at(rows["m"]), rows["config"])["time_us"]
        return rows
