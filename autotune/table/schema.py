"""What table.json holds. Its writer and every reader hold it against this schema, through `checked_table`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

from hwmodel.support.errors import InputError
from hwmodel.support.schema import Limit, validated

FORMAT_VERSION = 1  # keys may be added within a version, so each new one is NotRequired
_LARGEST = 1e300  # leaves out infinity and NaN, and whole numbers that no float holds


def _are_times(ends: list[Any]) -> bool:
    return len(ends) == 2 and all(end is None or 0 <= end < _LARGEST for end in ends)


_TWO_TIMES = Limit("two times, at m_min and at m_max", _are_times)
Number = Annotated[float, Limit("a finite number", lambda number: abs(number) < _LARGEST)]
# One number for the whole interval, or those at m_min and at m_max.
Figure = Number | Annotated[list[Number | None], Limit("two numbers", lambda ends: len(ends) == 2)] | None
PlainText = Annotated[str, Limit("text without a NUL", lambda text: "\0" not in text)]


class EntryData(TypedDict):
    """One config for an interval of m."""

    m_min: int
    m_max: int
    kernel: str
    config: dict[str, Any]  # a field that is newer than the table is absent, and has its neutral value
    tiling_data: dict[str, Any]  # at m_min
    m_fields: list[str]  # the fields of tiling_data that are m itself
    source: str  # of the times: "model" or "measured"
    workspace_bytes: int
    time_us: Annotated[list[float], _TWO_TIMES]
    default_us: Annotated[list[float | None], _TWO_TIMES]
    target: NotRequired[str]  # of the kernel, which may differ from the group's
    hazards: NotRequired[list[str]]  # a sentence for each
    checked: NotRequired[bool]  # whether the output of a run on the device matched a reference
    low_us: NotRequired[Figure]  # the range of time_us
    high_us: NotRequired[Figure]
    gain_low: NotRequired[Figure]  # the range of the gain, as a share of the time that it is over
    gain_high: NotRequired[Figure]
    gain_over: NotRequired[str | None]  # what default_us is the time of
    uncalibrated: NotRequired[list[str]]  # the traits that no measurement backs
    profiled_us: NotRequired[Figure]  # of one call in the user's profile
    profiled_op: NotRequired[str]  # the operator that ran it there


class Loss(TypedDict):
    """How much slower the entries are than fresh searches, as shares of those searches' times."""

    samples: int
    mean: Number
    worst: Number
    worst_beyond_margin: NotRequired[Number]
    worst_over_default: NotRequired[Number]


class Candidate(TypedDict):
    kernel: str
    config: dict[str, Any]


class DefaultData(Candidate):
    """The default's config for an interval of m."""

    m_min: int
    m_max: int


class Remarks(TypedDict):
    """What the search at one m said about the entry that it chose."""

    m: int
    sentences: list[str]


class GroupData(TypedDict):
    """The entries of one problem and target."""

    names: list[str]
    problem: dict[str, bool | int | PlainText]  # every option but m
    unusual: list[str]  # the options that a lookup must name
    soc: str
    cores: int
    altered: dict[str, int]  # the cores and buffer sizes in which a chip file differs from its SoC
    hardware: NotRequired[dict[str, Any]]  # for a chip file: its contents, without the timing constants
    target: str
    loss: NotRequired[Loss]
    candidates: list[Candidate]  # the top configs of each kernel
    defaults: NotRequired[list[DefaultData]]  # rising, without the m whose default is unknown
    remarks: NotRequired[list[Remarks]]
    entries: list[EntryData]


class Failure(TypedDict):
    name: str
    problem: str
    error: str


class KernelLimit(TypedDict):
    """What `max_kernels` cost, as shares of the times without it."""

    limit: int
    used: int
    mean_cost: Number
    worst_cost: Number
    worst_at: NotRequired[str | None]


class TableData(TypedDict):
    format_version: int
    complete: bool
    failures: list[Failure]
    model: NotRequired[str | None]  # the name of the model whose layers these are
    notes: NotRequired[list[str]]  # that the sweep printed
    model_fingerprint: str
    job_fingerprint: str
    dtypes: list[str]
    chips: list[str]
    loss: Loss
    max_kernels: KernelLimit | None
    # By option, what its other spellings mean. A dtype such as w8a8 means several options.
    spellings: dict[str, dict[str, bool | int | str | dict[str, str]]]
    groups: list[GroupData]


def checked_table(data: Any, path: Path | str) -> dict[str, Any]:
    """Gives `data` back if it fits the schema and its parts agree with each other."""
    validated(TableData, data, path, allow_unknown_keys=True)
    if flaw := next(_contradictions(data), None):
        raise InputError(f"{path}: {flaw}")
    return data


def _contradictions(table: TableData) -> Iterator[str]:
    options = table["spellings"].keys() - {"target"}
    yield from (f"spellings.{name}: is missing" for name in ("dtype", "chip") if name not in options)
    for name, meaning in table["spellings"]["dtype"].items():
        if isinstance(meaning, dict) and not {"dtype"} <= meaning.keys() <= options:
            yield f"spellings.dtype.{name[:40]}: should give a dtype, and only options that the table has"
    for number, group in enumerate(table["groups"]):
        place, problem = f"groups[{number}]", group["problem"]
        for name in sorted({"k", "n", *options, *group["unusual"]} - problem.keys()):
            yield f"{place}.problem.{name[:40]}: is missing"
        for name in sorted(problem.keys() - {"k", "n", *options}):
            yield f"{place}.problem.{name[:40]}: is not an option"
        if [type(problem[name]) for name in ("k", "n", "dtype", "chip")] != [int, int, str, str]:
            yield f"{place}.problem: k and n should be whole numbers, and dtype and chip text"
        covered = 0
        for row, entry in enumerate(group["entries"]):
            if not covered < entry["m_min"] <= entry["m_max"]:
                yield f"the interval of {place}.entries[{row}] is empty, or out of order"
            covered = entry["m_max"]
