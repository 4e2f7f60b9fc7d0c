"""Many configs at once, as named columns of codes: what rules read."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from ascend_kernels.config import CONFIG, FIELDS, decode_column
from ascend_kernels.field import Derivation
from ascend_kernels.problem import Problem
from hwmodel.support.compiled import Ints


class UnboundError(AttributeError):
    """A field was read that has no value yet. A space adds its axes one at a time, and waits with such a rule."""


class Columns:
    """Each field is a column, or one code for all rows. Derived fields are worked out when first read."""

    def __init__(self, problem: Problem, values: Mapping[str, Ints], derived: Mapping[str, Derivation] | None = None):
        self._problem, self._derived = problem, derived or {}
        self.__dict__.update(values)

    @classmethod
    def of(cls, problem: Problem, records: np.ndarray) -> "Columns":
        return cls(problem, {name: records[name] for name in FIELDS})

    @classmethod
    def compact(cls, problem: Problem, records: np.ndarray) -> "Columns":
        """As `of`, but a field that all rows share is one code. Most are, so rules run several times as fast."""
        if not len(records):
            return cls.of(problem, records)
        table = np.ascontiguousarray(records).view(np.int64).reshape(len(records), len(FIELDS))
        values = list(table[0])
        for place in np.flatnonzero((table != table[0]).any(axis=0)):
            values[place] = table[:, place].copy()
        return cls(problem, dict(zip(FIELDS, values, strict=True)))

    def __getattr__(self, name: str) -> Ints:
        if name.startswith("_") or name not in self._derived:
            raise UnboundError(f"the config has no {name}", name=name)
        value = self.__dict__[name] = self._derived[name](self._problem, self)
        return value

    def records(self, count: int) -> np.ndarray:
        values = [getattr(self, name) for name in FIELDS]
        is_column = [isinstance(value, np.ndarray) for value in values]
        table = np.empty((count, len(FIELDS)), np.int64)
        table[:] = [0 if varies else value for value, varies in zip(values, is_column, strict=True)]
        for place in compress(range(len(FIELDS)), is_column):
            table[:, place] = values[place]
        return table.view(CONFIG)[:, 0]


class Readable:
    """Columns with names in place of codes, so that `c.layout == "nz"` works."""

    def __init__(self, columns: Columns):
        self._columns = columns

    def __getattr__(self, name: str) -> Any:
        codes = getattr(self._columns, name)
        return decode_column(name, codes) if name in FIELDS else codes

    __getitem__ = __getattr__
