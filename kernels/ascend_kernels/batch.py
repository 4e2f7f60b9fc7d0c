"""Many configs at once, each with its kernel and its sizes. One shape is a batch at one m."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import CONFIG, decode, to_records
from ascend_kernels.kernel import Kernel, Proposal
from ascend_kernels.labels import first_of_each, labels_of, places_by, record_labels
from ascend_kernels.problem import SIZES, Problem
from ascend_kernels.rule import LEGAL, failing, first_broken
from ascend_kernels.timing.predict import PREDICTION, predict
from hwmodel.support.compiled import Ints

THREAD_ROWS = 2048  # that a thread times at once: enough to pay for it, and few enough to keep all threads busy
NO_KERNEL = -1  # the kernel index of a row that only holds a place


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows are never changed in place: each method gives a new batch, or a column with one value for each row."""

    problem: Problem  # each of its sizes is one number for all rows, or a column
    kernels: tuple[Kernel, ...]  # batches that are joined or compared must have the same ones
    kernel_index: np.ndarray  # into `kernels`
    configs: np.ndarray  # CONFIG records
    time_us: np.ndarray  # predicted or measured; NaN until then
    # The PREDICTION records behind predicted times. A copy made with `replace` has none, so they cannot go stale.
    _predictions: np.ndarray | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, problem: Problem, proposals: Sequence[Proposal], kernels: Sequence[Kernel] = ()) -> "Batch":
        """Makes a batch of whole configs. Parameters that are not config fields are left out."""
        kernels = tuple(kernels or dict.fromkeys(each.kernel for each in proposals))
        kernel_index = np.array([kernels.index(each.kernel) for each in proposals], np.int64)
        configs = to_records(*(each.config for each in proposals))
        return cls(problem, kernels, kernel_index, configs, np.full(len(configs), np.nan))

    @classmethod
    def of_kernel(
        cls, problem: Problem, kernel: Kernel, configs: np.ndarray, kernels: Sequence[Kernel] = ()
    ) -> "Batch":
        """Makes a batch of one kernel's CONFIG records."""
        kernels, count = tuple(kernels or [kernel]), len(configs)
        kernel_index = np.full(count, kernels.index(kernel))
        return cls(problem, kernels, kernel_index, np.ascontiguousarray(configs), np.full(count, np.nan))

    def join(self, *others: "Batch") -> "Batch":
        """Appends the rows of batches whose problems differ from this one's in size only."""
        parts = (self, *others)
        sizes = {}
        for name in SIZES:
            values = [getattr(part.problem, name) for part in parts]
            if any(isinstance(value, np.ndarray) or value != values[0] for value in values):
                sizes[name] = np.concatenate([part.size(name) for part in parts])
        joined = Batch(
            self.problem.with_sizes(**sizes) if sizes else self.problem,
            self.kernels,
            np.concatenate([part.kernel_index for part in parts]),
            np.concatenate([part.configs.view(np.int64) for part in parts]).view(CONFIG),  # records copy far slower
            np.concatenate([part.time_us for part in parts]),
        )
        known = [part._predictions for part in parts if part._predictions is not None]
        if known and sum(map(len, known)) == len(joined):
            joined._remember(np.concatenate([each.view(np.uint8) for each in known]).view(PREDICTION))
        return joined

    def _remember(self, predictions: np.ndarray) -> None:
        object.__setattr__(self, "_predictions", predictions)

    def __len__(self) -> int:
        return len(self.configs)

    def __getitem__(self, rows: np.ndarray | slice | Sequence[int]) -> "Batch":
        """Picks rows by a mask, by their places or by a slice."""
        places = np.arange(len(self))[rows]
        sizes = {name: size[places] for name in SIZES if isinstance(size := getattr(self.problem, name), np.ndarray)}
        problem = self.problem.with_sizes(**sizes) if sizes else self.problem
        picked = Batch(
            problem, self.kernels, self.kernel_index[places], self.configs.take(places), self.time_us[places]
        )
        if self._predictions is not None:
            picked._remember(self._predictions.take(places))
        return picked

    def size(self, name: str) -> np.ndarray:
        """Gives one of the problem's sizes as a column."""
        size = getattr(self.problem, name)
        return size if isinstance(size, np.ndarray) else np.full(len(self), size)

    @property
    def m(self) -> np.ndarray:
        return self.size("m")

    @property
    def columns(self) -> Columns:
        """The configs as rules read them."""
        return Columns.of(self.problem, self.configs)

    def proposal(self, row: int) -> Proposal:
        return Proposal(self.kernels[self.kernel_index[row]], decode(self.configs[row]))

    def proposals(self) -> list[Proposal]:
        return [self.proposal(row) for row in range(len(self))]

    def problem_of(self, row: int) -> Problem:
        return self.problem.with_sizes(**{name: int(self.size(name)[row]) for name in SIZES})

    def at(self, m: Ints) -> "Batch":
        """Moves the rows to other m, where they have no times yet."""
        problem = self.problem.with_sizes(m=np.ascontiguousarray(m) if np.ndim(m) else int(m))
        return Batch(problem, self.kernels, self.kernel_index, self.configs, np.full(len(self), np.nan))

    def at_each(self, ms: np.ndarray) -> "Batch":
        """Repeats all rows at each of these m."""
        return self[np.tile(np.arange(len(self)), len(ms))].at(ms.repeat(len(self)))

    def among(self, kernels: tuple[Kernel, ...]) -> "Batch":
        """Gives the same rows as a batch of more kernels."""
        places = np.array([kernels.index(kernel) for kernel in self.kernels], np.int64)
        return replace(self, kernels=kernels, kernel_index=places[self.kernel_index])

    def with_times(self, time_us: np.ndarray) -> "Batch":
        return replace(self, time_us=time_us)

    def with_fields(self, **codes: Ints) -> "Batch":
        """Sets some fields. Nothing is derived again, and the rows have no times yet."""
        configs = self.configs.view(np.int64).copy().view(CONFIG)
        for name, column in codes.items():
            configs[name] = column
        return replace(self, configs=configs, time_us=np.full(len(self), np.nan))

    def by_kernel(self) -> Iterator[tuple[Kernel, np.ndarray, "Batch"]]:
        """Yields each kernel that has rows, with their places and the rows themselves."""
        for places in places_by(self.kernel_index):
            if (index := self.kernel_index[places[0]]) != NO_KERNEL:
                yield self.kernels[index], places, self if len(places) == len(self) else self[places]

    @cached_property
    def _first_broken(self) -> np.ndarray:
        """For each row, the place among its kernel's rules of the first that it breaks, or LEGAL."""
        broken = np.zeros(len(self), np.int64)
        for kernel, places, own in self.by_kernel():
            broken[places] = first_broken(kernel.rules, own.problem, own.configs)
        return broken

    def legal(self) -> np.ndarray:
        return self._first_broken == LEGAL

    def lacks_setting(self) -> np.ndarray:
        """Marks the rows that set a field to a value that their kernel does not have."""
        setting_rules = np.array([len(kernel.setting_rules) for kernel in self.kernels])  # these come first
        return ~self.legal() & (self._first_broken < setting_rules[self.kernel_index])

    def reasons(self) -> np.ndarray:
        """Gives the message of the first rule that each row breaks, or "" where it is legal."""
        reasons = np.full(len(self), "", object)
        for kernel, places, own in self.by_kernel():
            broken = self._first_broken[places]
            for index in np.unique(broken[broken != LEGAL]):
                chosen = broken == index
                reasons[places[chosen]] = kernel.rules[index].describe(own.problem, own.columns, chosen)
        return reasons

    @cached_property
    def hazards(self) -> dict[str, np.ndarray]:
        """For each hazard that some row has, by name: a mask of those rows."""
        found: dict[str, np.ndarray] = {}
        for kernel, places, own in self.by_kernel():
            for index, passes in failing(kernel.hazards, own.problem, own.configs) if kernel.hazards else ():
                found.setdefault(kernel.hazards[index].name, np.zeros(len(self), bool))[places] |= np.logical_not(
                    passes
                )
        return found

    def has_grave_hazard(self) -> np.ndarray:
        """Marks the rows with a hazard that is avoided wherever it can be."""
        grave = {hazard.name for kernel in self.kernels for hazard in kernel.hazards if not hazard.severity}
        return np.any(
            [np.zeros(len(self), bool), *(self.hazards[name] for name in grave & self.hazards.keys())], axis=0
        )

    def describe_hazard(self, name: str, row: int) -> str:
        own = self[[row]]
        hazard = next(each for each in self.kernels[own.kernel_index[0]].hazards if each.name == name)
        return hazard.describe(own.problem, own.columns, np.ones(1, bool))[0]

    def predictions(self, jobs: int = 1) -> np.ndarray:
        """Gives a PREDICTION for each row. The rows must be legal."""
        if self._predictions is not None:
            return self._predictions
        if jobs == 1 or len(self) < 2:
            return predict(self.problem, self.configs) if len(self) else np.zeros(0, PREDICTION)
        from joblib import Parallel, delayed, effective_n_jobs

        shares = np.array_split(np.arange(len(self)), max(effective_n_jobs(jobs), len(self) // THREAD_ROWS))
        return np.concatenate(Parallel(jobs, backend="threading")(delayed(self[each].predictions)() for each in shares))

    def timed(self, jobs: int = 1) -> "Batch":
        """Gives the rows with their predicted times. They must be legal."""
        predictions = self.predictions(jobs)
        timed = self.with_times(predictions["time_us"].copy())
        timed._remember(predictions)
        return timed

    def field_labels(self, names: Sequence[str]) -> np.ndarray:
        """Labels the rows by some fields, whatever their kernel and sizes."""
        return labels_of(*(self.configs[name] for name in names))

    @cached_property
    def config_labels(self) -> np.ndarray:
        """Labels the rows by kernel and config, whatever their sizes."""
        return labels_of(record_labels(self.configs), self.kernel_index)

    @property
    def labels(self) -> np.ndarray:
        """Labels the rows by kernel, config and m."""
        return labels_of(self.config_labels, self.m)

    def distinct(self) -> "Batch":
        return self[first_of_each(self.labels)]

    def fastest_first(self) -> np.ndarray:
        """Orders the rows by time.

        Ties go to all cores, the plain algorithm, no split or merge, fewer buffers, the lower tile and the earlier row.
        """
        c = self.configs
        intricacy = c["tail_m"] * c["tail_n"] + c["merge_m"] + c["merge_n"] + c["buffer_depth"] + c["l0c_buffers"]
        times = self.time_us.astype(np.float32)  # so that rounding errors break no tie
        return np.lexsort((c["base_m"], intricacy, c["algorithm"], -c["cores"], times))
