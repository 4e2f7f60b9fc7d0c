"""Decides, for each key that a table touches, which config the bank gets, or why it gets none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import product

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import Config, encode
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import cann
from ascend_kernels.targets.cann.bank import Key, key_of, kinds_sharing_key, operator_of, sizes_sharing_key
from autotune.accuracy.uncertainty import MIN_GAIN, gain_ranges
from autotune.export.intervals import Interval
from autotune.profiles.operators import reads_bank
from autotune.table.sources import MEASURED
from hwmodel.chips.chip import Chip, family_files

_BUFFERS = ("l1_bytes", "l0a_bytes", "l0b_bytes", "l0c_bytes", "ub_bytes", "bias_table_bytes", "fixpipe_buffer_bytes")
_NEARBY = 2  # the ratio of two m within which a measurement speaks for both; a range is measured more closely than that


class LeftOut(StrEnum):
    NO_GAIN = "the operator's own tiling may be as fast"
    PROFILE_AS_FAST = "the profile is already as fast"
    OTHER_OPERATOR = "the profile shows another operator, which reads no bank"
    NO_GAIN_NEARBY = "the gain is only predicted, and your device showed none at the nearest m that it ran"
    UNKNOWN_DEFAULT = "the operator's own time is unknown; --evaluator torch measures it, where a bank has any effect"
    UNCHECKED = "this kind of entry needs its output checked on your device, with --evaluator torch"
    SHARED_K = "k is unaligned, and other k that share the key would get wrong sums"
    SHARED_KEY = "the config is illegal for another problem that shares the key"
    SAME_ID = "another key has the same hash, and CANN would keep either"


@dataclass(frozen=True)
class Entry:
    """The part of a table's interval that falls under one key."""

    interval: Interval
    problem: Problem  # at the highest m of that part
    count: int  # of the m in that part
    left_out: LeftOut | None = None

    @property
    def nz(self) -> bool:
        return self.interval.config["layout"] == "nz"

    @property
    def measured(self) -> bool:
        return self.interval.entry["source"] == MEASURED

    @cached_property
    def key(self) -> Key:
        return key_of(self.problem, self.nz)

    @cached_property
    def default(self) -> Config | None:
        """The operator's own tiling, where we know it."""
        return None if self.interval.kernel is cann.QUANT else cann.BASE.default(self.problem, self.nz)

    @cached_property
    def knowledge(self) -> dict[str, int]:
        return self.interval.kernel.tiling_data(self.problem, self.interval.config)


def bank_entries(intervals: Sequence[Interval]) -> list[Entry]:
    """Gives one entry for each key. Where several share one, a measurement decides before a prediction."""
    rivals: dict[tuple[object, ...], list[Entry]] = {}
    ran = _runs_on_device(intervals)
    for interval in intervals:
        for entry in _judged(interval):
            if not (entry.left_out or entry.measured) and _fails_nearby(entry.problem.m, ran[id(interval.group)]):
                entry = replace(entry, left_out=LeftOut.NO_GAIN_NEARBY)
            chip = entry.problem.chip
            rivals.setdefault((chip.name, chip.cores, operator_of(entry.problem), *entry.key.values()), []).append(
                entry
            )

    def precedence(entry: Entry) -> tuple[bool, bool, int, bool]:
        return entry.measured, entry.problem.l2 == "cold", entry.count, entry.left_out is None

    return [max(alike, key=precedence) for alike in rivals.values()]


def _runs_on_device(intervals: Sequence[Interval]) -> dict[int, dict[int, bool]]:
    """For each group, by its id: the m that were tuned through PyTorch, and whether that found a gain."""
    ran: dict[int, dict[int, bool]] = {id(each.group): {} for each in intervals}
    for each in intervals:
        if each.entry["source"] == MEASURED and each.entry.get("checked"):
            ran[id(each.group)][each.m_max] = not _lacks_measured_gain(next(_by_key(each)))
    return ran


def _fails_nearby(m: int, gained_at: Mapping[int, bool]) -> bool:
    """Says whether the nearest runs around m found no gain, as where the operator reads no bank."""
    below = max((each for each in gained_at if m / _NEARBY <= each < m), default=None)
    above = min((each for each in gained_at if m < each <= m * _NEARBY), default=None)
    nearest = [gained_at[each] for each in (below, above) if each]
    return bool(nearest) and not any(nearest)


def _judged(interval: Interval) -> list[Entry]:
    entries = list(_by_key(interval))
    if not interval.kernel.retilable(interval.problem):
        return [replace(entry, left_out=LeftOut.SHARED_K) for entry in entries]
    if contradiction := _contradicted_by_profile(interval):
        return [replace(entry, left_out=contradiction) for entry in entries]
    is_measured = entries[0].measured
    reasons = [_lacks_measured_gain(each) for each in entries] if is_measured else _lack_predicted_gain(entries)
    if _needs_check(interval) and not (is_measured and interval.entry.get("checked")):
        reasons = [reason or LeftOut.UNCHECKED for reason in reasons]
    if not all(reasons):
        reasons = [reason or unsafe for reason, unsafe in zip(reasons, _unsafe(interval, entries), strict=True)]
    return [replace(entry, left_out=reason) for entry, reason in zip(entries, reasons, strict=True)]


def _contradicted_by_profile(interval: Interval) -> LeftOut | None:
    entry = interval.entry
    if (op := entry.get("profiled_op")) and not reads_bank(op, interval.problem):
        return LeftOut.OTHER_OPERATOR
    profiled_us = entry.get("profiled_us")
    is_as_fast = profiled_us is not None and np.min(profiled_us) <= max(entry["time_us"])
    return LeftOut.PROFILE_AS_FAST if is_as_fast else None


def _by_key(interval: Interval) -> Iterator[Entry]:
    m = interval.problem.m
    while m <= interval.m_max:
        last = min(sizes_sharing_key(interval.problem.with_sizes(m=m), "m")[-1], interval.m_max)
        yield Entry(interval, interval.problem.with_sizes(m=last), last - m + 1)
        m = last + 1


def _needs_check(interval: Interval) -> bool:
    """QuantBatchMatmulV3's fields are inferred. A hazard marks the kinds of entry that have failed on a device."""
    return interval.kernel is cann.QUANT or bool(interval.kernel.met_hazards(interval.problem, interval.config))


def _stored_gains(interval: Interval) -> list[float | None]:
    """Gives the gains at the two ends of an interval, or None where the table has no time for the default."""
    times = zip(interval.entry["time_us"], interval.entry["default_us"], strict=True)
    return [1 - time_us / default_us if default_us else None for time_us, default_us in times]


def _lacks_measured_gain(entry: Entry) -> LeftOut | None:
    gains = [gain for gain in _stored_gains(entry.interval) if gain is not None]
    if not gains:
        return LeftOut.UNKNOWN_DEFAULT
    # With no default config to keep, a search hands out its fastest trial, even one that gains only by noise.
    enough = min(gains) >= MIN_GAIN if entry.default is None else min(gains) > 0
    enough &= all(low is None or low > 0 for low in entry.interval.entry.get("gain_low") or ())
    return None if enough and entry.default != entry.interval.config else LeftOut.NO_GAIN


def _lack_predicted_gain(entries: Sequence[Entry]) -> list[LeftOut | None]:
    """Predicts again at each key, since the table has times only for the ends, and may have had another baseline."""
    interval = entries[0].interval
    if all(gain is not None and gain <= 0 for gain in _stored_gains(interval)):
        return [LeftOut.NO_GAIN] * len(entries)
    reasons: list[LeftOut | None] = [LeftOut.UNKNOWN_DEFAULT] * len(entries)
    if known := {place: Proposal(cann.BASE, each.default) for place, each in enumerate(entries) if each.default}:
        ms = np.array([entries[place].problem.m for place in known])
        ours = Batch.of(interval.problem, [Proposal(interval.kernel, interval.config)]).at_each(ms).timed()
        theirs = Batch.of(interval.problem, list(known.values())).at(ms).timed()
        for place, is_sure in zip(known, gain_ranges(ours, theirs).low > 0, strict=True):
            reasons[place] = None if is_sure else LeftOut.NO_GAIN
    return reasons


def _unsafe(interval: Interval, entries: Sequence[Entry]) -> list[LeftOut | None]:
    """Holds each entry against every problem that shares its key."""
    kernel, config, problem = interval.kernel, interval.config, interval.problem
    ks, ns = (sizes_sharing_key(problem, name) for name in "kn")
    shared_ms = [sizes_sharing_key(each.problem, "m") for each in entries]
    ms = range(shared_ms[0][0], shared_ms[-1][-1] + 1)
    m, k, n = (grid.ravel() for grid in np.meshgrid(ms, ks, ns, indexing="ij"))
    tuned = {name: code for name, code in encode(config).items() if name in kernel.tunes}  # the shape sets the others
    legal = np.ones(len(m), bool)
    for kind in kinds_sharing_key(replace(problem, chip=_within_real_buffers(problem.chip))):
        neighbours = kind.with_sizes(m=m, k=k, n=n)
        legal &= kernel.legal(neighbours, kernel.records(neighbours, tuned, len(m)))
    legal_at_m = legal.reshape(len(ms), -1)

    def fault(entry: Entry, own_ms: range) -> LeftOut | None:
        corners = product(*({sizes[0], sizes[-1]} for sizes in (own_ms, ks, ns)))  # no field falls as a size grows
        needed = (kernel.tiling_data(problem.with_sizes(m=m, k=k, n=n), config) for m, k, n in corners)
        is_safe = all(legal_at_m[m - ms[0]].all() for m in own_ms) and all(each == entry.knowledge for each in needed)
        return None if is_safe else LeftOut.SHARED_KEY

    return [fault(entry, own_ms) for entry, own_ms in zip(entries, shared_ms, strict=True)]


def _within_real_buffers(chip: Chip) -> Chip:
    """A chip file may describe larger buffers than the device that will read the bank has."""
    real = family_files()[chip.family]["constants"]
    return chip.with_constants({name: min(getattr(chip, name), real[name]["value"]) for name in _BUFFERS})
