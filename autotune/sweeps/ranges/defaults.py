"""The default at each m of a range, and the recommendation's policy applied to rows at many m."""

from contextlib import suppress

import numpy as np

from ascend_kernels.config import NZ, encode
from autotune.samplers.screening import rank_within
from autotune.sweeps.ranges.rows import ROW, Family, identities, moved, places_by
from autotune.tuning.policy import Policy
from autotune.tuning.search import Search
from hwmodel.support.errors import InputError

_NONE = -1  # in place of a kernel


class Defaults:
    """Each m is worked out when first needed. A Search does the same for one m, at twenty times the cost."""

    def __init__(self, family: Family, low: int, high: int):
        self._family, self._low = family, low
        self._known = np.zeros(high - low + 1, bool)
        self._references = np.zeros(len(self._known), ROW)  # time_us is infinite where the settings bar it
        self._references["kernel"], self._references["time_us"] = _NONE, np.inf
        self._hazards = np.zeros(len(self._known), np.int64)

    def references(self, m: np.ndarray) -> np.ndarray:
        if len(new := np.unique(m[~self._known[m - self._low]])):
            self._work_out(new)
        return self._references[m - self._low]

    def times(self, m: np.ndarray) -> np.ndarray:
        """Infinite where there is no default."""
        return self.references(m)["time_us"]

    def rows(self, m: np.ndarray) -> np.ndarray:
        """The defaults at those m that have one."""
        references = self.references(m)
        return references[np.isfinite(references["time_us"])]

    def is_default(self, rows: np.ndarray) -> np.ndarray:
        references = self.references(rows["m"])
        return (identities(references) == identities(rows)) & np.isfinite(references["time_us"])

    def admitted(self, rows: np.ndarray) -> np.ndarray:
        """Where the layout is allowed, and a row has no hazard that the default at its m lacks."""
        family = self._family
        admitted = family.search.allow_nz | (rows["config"]["layout"] != NZ)
        doubtful = np.flatnonzero(admitted & (family.hazards(rows) != 0))
        admitted[doubtful] = self.is_default(rows[doubtful])
        doubtful = doubtful[~admitted[doubtful] & (self._hazards[rows["m"][doubtful] - self._low] != 0)]
        ms = rows["m"][doubtful]
        references = self.references(ms)
        # One policy serves all m at which the default and its hazards are the same.
        for alike in places_by(
            identities(moved(references, self._hazards[ms - self._low] << 16 | rows["kernel"][doubtful]))
        ):
            own = rows[doubtful[alike]]
            policy = self._policy(own["m"], references[alike[0]])
            admitted[doubtful[alike]] = policy.admits(family.kernels[own["kernel"][0]], own["config"])
        return admitted

    def clear(self, rows: np.ndarray) -> np.ndarray:
        """Where a timed row may be recommended in place of the default."""
        references = self.references(rows["m"])
        gains = 1 - rows["time_us"] / references["time_us"]
        clear = (gains >= self._family.search.options.min_gain) & (gains > 0)
        hopeful = np.flatnonzero(clear & np.isfinite(references["time_us"]))
        for places in places_by(rows["m"][hopeful]):
            own = hopeful[places]
            policy = self._policy(rows["m"][own[0]], references[own[0]])
            clear[own] = gains[own] >= policy.margins(rows["config"][own])
        clear[clear] = self.admitted(rows[clear])
        return clear

    def _policy(self, m: np.ndarray, reference: np.void) -> Policy:
        family, search = self._family, self._family.search
        proposal = None if reference["kernel"] == _NONE else family.proposal(reference)
        return Policy(family.at(m), proposal, search.options.min_gain, search.allow_nz)

    def _work_out(self, ms: np.ndarray) -> None:
        family = self._family
        tilings = family.timed(self._baselines(ms) if family.search.options.baseline else self._vendor_tilings(ms))
        barred = np.zeros(len(tilings), bool) if family.search.options.baseline else ~family.usable(tilings)
        order = np.lexsort((tilings["time_us"], barred))
        tilings["time_us"][barred] = np.inf
        fastest = tilings[order[rank_within(tilings["m"][order]) == 0]]
        self._references[fastest["m"] - self._low] = fastest
        self._hazards[fastest["m"] - self._low] = family.hazards(fastest)
        self._known[ms - self._low] = True

    def _vendor_tilings(self, ms: np.ndarray) -> np.ndarray:
        family, found = self._family, [np.zeros(0, ROW)]
        problems = [family.at(m) for m in ms]
        for kernel in family.kernels:
            if kernel.fixed.get("layout") == "nz" and not family.search.allow_nz:
                continue
            users: dict[tuple[tuple[str, object], ...], list[int]] = {}
            for problem in problems:
                if (tiling := kernel.vendor_tiling(problem)) is not None:
                    users.setdefault(tuple(tiling.items()), []).append(problem.m)
            by_fields: dict[tuple[str, ...], list[tuple[int, ...]]] = {}
            for items, own in users.items():
                codes = encode(dict(items))
                by_fields.setdefault(tuple(codes), []).extend((m, *codes.values()) for m in own)
            for names, table in by_fields.items():
                m, *columns = np.array(table).T
                found.append(family.completed(kernel, m, dict(zip(names, columns, strict=True))))
        tilings = np.concatenate(found)
        return tilings[family.legal(tilings) & (family.search.allow_nz | (tilings["config"]["layout"] != NZ))]

    def _baselines(self, ms: np.ndarray) -> np.ndarray:
        family, found = self._family, [np.zeros(0, ROW)]
        for m in ms:
            with suppress(InputError):  # it is not legal at this m
                found.append(family.rows(m, Search(family.at(m), family.search.options).contenders))
        return np.concatenate(found)
