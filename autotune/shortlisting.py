"""A shortlist: the model's fastest configs, of which no two agree in the fields that the user's kernel has."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import Config, field_name
from ascend_kernels.labels import first_of_each, labels_of
from autotune.keywords import ShortlistKeywords, refuse_others, with_listed_keywords
from autotune.options import within
from autotune.samplers.pool import Pool
from autotune.samplers.screening import every_tile, screen
from autotune.samplers.traits import SIDES
from autotune.space.settings import KERNEL
from autotune.space.space import Space
from autotune.tuning.search import Search, split_options
from hwmodel.support.errors import InputError, NoConfigError

TOP, MAX_TOP = 8, 1000
_DOUBT = 0.1  # the screening refines tiles this far behind the leader, as a list needs more than one winner
_VARIED_LEADERS = 8


class Listed(TypedDict):
    kernel: str
    config: Config
    time_us: float  # predicted


@with_listed_keywords
def shortlist(
    *, m: int, k: int, n: int, top: int = TOP, vary: Sequence[str] | str = SIDES, **options: Unpack[ShortlistKeywords]
) -> list[Listed]:
    """Lists the `top` fastest configs under the model that differ in the fields `vary`, fastest first.

    Each has the best values of its other fields; fix with `space` those that your kernel cannot change.

    >>> listed = shortlist(m=512, k=4096, n=4096, dtype="bf16", top=4, vary=["base_m", "base_n"])
    >>> len({(each["config"]["base_m"], each["config"]["base_n"]) for each in listed})
    4
    """
    refuse_others(options, tuple(ShortlistKeywords.__annotations__))
    top, names, search = (
        checked_top(top),
        varied_names(vary),
        Search(*split_options({"m": m, "k": k, "n": n, **options})),
    )
    batch = distinct_in(promising(search, search.space, names, top), names)[:top]
    if not len(batch):
        raise NoConfigError(f"no config may be recommended for {search.problem}; a search of it says why")
    pairs = zip(batch.proposals(), batch.time_us.tolist(), strict=True)
    return [Listed(kernel=kernel.name, config=config, time_us=time_us) for (kernel, config), time_us in pairs]


def checked_top(top: Any) -> int:
    return within("top", top, 1, MAX_TOP)


def varied_names(vary: Sequence[str] | str) -> tuple[str, ...]:
    """Gives our names for a list of fields, or for a text such as "baseM,baseN"."""
    if not (names := vary.replace(",", " ").split() if isinstance(vary, str) else vary):
        raise InputError("vary must name at least one field, such as base_m")
    return tuple(dict.fromkeys(map(field_name, names)))


def promising(search: Search, space: Space, names: Sequence[str], top: int) -> Batch:
    """Gives timed configs that may be recommended, fastest first, with the best for `top` values of these fields."""
    policy, seeds = search.policy, search.first_batch()
    screened = screen(space, policy.handicapped_us, seeds, doubt=_DOUBT)
    screened = screened[np.isfinite(screened.handicapped_us)]
    leaders = screened.places["number"][first_of_each(_labels(screened.batch, names))[:_VARIED_LEADERS]]
    batch = screened.batch.join(*map(Pool(space, policy.handicapped_us, seeds).neighbours, leaders))
    if len(distinct_in(batch, names)) < top:
        batch = batch.join(every_tile(space))
    batch = batch[policy.admitted(batch)]
    return batch[batch.fastest_first()]


def distinct_in(batch: Batch, names: Sequence[str]) -> Batch:
    """Keeps the first row for each set of values of these fields, among which may be "kernel"."""
    return batch[first_of_each(_labels(batch, names))]


def _labels(batch: Batch, names: Sequence[str]) -> np.ndarray:
    columns = (batch.kernel_index if name == KERNEL else batch.configs[name] for name in names)
    return labels_of(np.zeros(len(batch), np.int64), *columns)
