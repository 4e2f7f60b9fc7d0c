"""Merges a table's entries into the bank's files, and tells the user what that will and will not do."""

import re
import shlex
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ascend_kernels.problem import Problem
from ascend_kernels.targets.cann.bank import QUANT_MATMUL, VARIABLE, bank_file, bank_line, key_id, operator_of
from ascend_kernels.targets.cann.reach import probably_runs_matmul_v2, probably_skips_quant_bank
from autotune.export.bank.entries import Entry, LeftOut, bank_entries
from autotune.export.bank.existing import hidden_banks, read_bank
from autotune.export.intervals import Interval, hazards_of, intervals_of
from autotune.export.result import Export, Request
from hwmodel.support.compiled import Ints
from hwmodel.support.errors import InputError


@dataclass(frozen=True)
class _Merged:
    """One file of the bank."""

    path: Path
    entries: list[Entry]  # those that are left out too
    lines: list[str]
    replaced: int  # of the lines that were there
    kept: int
    kept_for_left_out: int  # of those kept, how many retile a shape that this table leaves alone

    @property
    def written(self) -> list[Entry]:
        return [each for each in self.entries if not each.left_out]


def bank_folder(request: Request) -> Export:
    intervals = intervals_of(request.table.groups, request.targets)
    by_file: dict[Path, list[Entry]] = {}
    for entry in bank_entries(intervals):
        by_file.setdefault(request.out / _file_of(entry.problem), []).append(entry)
    files = [_merge(path, own) for path, own in by_file.items()]
    written = [entry for file in files for entry in file.written]
    left_out = Counter(entry.left_out.value for file in files for entry in file.entries if entry.left_out)
    reached = {id(entry.interval) for entry in written if entry.measured}  # a measured gain shows it
    in_doubt = [each for each in intervals if id(each) not in reached]
    to_v2 = _shapes([each for each in in_doubt if "profiled_op" not in each.entry], probably_runs_matmul_v2)
    past_bank = _shapes(in_doubt, probably_skips_quant_bank)
    hidden = hidden_banks(request.out) if written else []
    setting = f"export {VARIABLE}={shlex.quote(str(request.out.resolve()))}" if written else None
    measured = sum(entry.measured for entry in written)
    summary = [
        f"Entries written: {len(written)} ({measured} measured, {len(written) - measured} predicted to gain).",
        *_listed(
            f"Entries left out: {left_out.total()}.", [f"{count}: {why}" for why, count in left_out.most_common()]
        ),
        *(line for file in files for line in _file_notes(file)),
        *_listed("These shapes probably go to MatMulV2, where a bank does nothing:", to_v2),
        *_listed(f"{QUANT_MATMUL} probably tiles these shapes without reading its bank:", past_bank),
        *(f"Setting {VARIABLE} hides your bank in {root}. To keep it, export into a copy of it." for root in hidden),
        *(["To use the bank, set this before PyTorch starts:", setting] if setting else ["There is nothing to set."]),
    ]
    facts = {
        **{"written": len(written), "measured": measured, "left_out": left_out.total(), "reasons": dict(left_out)},
        **{"probably_matmul_v2": to_v2, "probably_skips_bank": past_bank},
        **{"hidden_banks": [str(root) for root in hidden], "setting": setting},
    }
    texts = {file.path: "".join(f"{line}\n" for line in file.lines) for file in files if file.written}
    return Export(texts, summary, hazards_of(each.interval for each in written), facts)


def _file_of(problem: Problem) -> Path:
    if not re.fullmatch(r"Ascend[\w-]+", problem.chip.name):
        raise InputError(f"a bank's files are named after the SoC, such as Ascend910B3, and not {problem.chip.name!r}")
    return bank_file(problem.chip, operator_of(problem))


def _merge(path: Path, entries: Sequence[Entry]) -> _Merged:
    existing = read_bank(path)
    key_of_id = {line.id: line.key for line in existing}
    judged, ours, left_alone = [], {}, {}
    for entry in entries:
        number = key_id(entry.key)
        if not entry.left_out and key_of_id.setdefault(number, entry.key) != entry.key:
            entry = replace(entry, left_out=LeftOut.SAME_ID)
        if entry.left_out:
            left_alone[number] = entry.key
        else:
            ours[number] = bank_line(operator_of(entry.problem), entry.key, entry.knowledge)
        judged.append(entry)
    kept = [line for line in existing if line.id not in ours or line.key != key_of_id[line.id]]
    return _Merged(
        path,
        judged,
        lines=[*(line.text for line in kept), *ours.values()],
        replaced=len(existing) - len(kept),
        kept=len(kept),
        kept_for_left_out=sum(line.id is not None and left_alone.get(line.id) == line.key for line in kept),
    )


def _file_notes(file: _Merged) -> Iterator[str]:
    if file.written and (file.kept or file.replaced):
        yield f"Of the lines already in {file.path}, {file.kept} were kept and {file.replaced} replaced."
    if file.kept_for_left_out:
        yield f"{file.path} still has {file.kept_for_left_out} earlier entries for shapes that are now left out."
    if file.path.exists() and not file.path.stat().st_mode & stat.S_IWUSR:
        yield f"Make {file.path} writable: CANN ignores a read-only bank, and then its built-in one too."


def _shapes(intervals: Sequence[Interval], is_out_of_reach: Callable[[Problem], Ints]) -> list[str]:
    """Names the shapes that a bank probably does not reach."""
    found: dict[str, list[int]] = {}
    for each in intervals:
        ms = np.arange(each.problem.m, each.m_max + 1)
        name = f"{', '.join(each.group.data['names'])} {each.group}".strip()
        found.setdefault(name, []).extend(ms[is_out_of_reach(each.problem.with_sizes(m=ms))].tolist())
    return [f"{name}: m {_as_ranges(ms)}" for name, ms in found.items() if ms]


def _as_ranges(numbers: Sequence[int]) -> str:
    rising = np.unique(numbers)
    runs = np.split(rising, np.flatnonzero(np.diff(rising) > 1) + 1)
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    return [heading, *(f"  {item}" for item in items)] if items else []
