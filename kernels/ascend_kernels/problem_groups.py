"""The options of a grouped matmul, in which several matrices B share the rows of A between them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of, whole_number

MAX_GROUPS = 1024  # the most that CANN's grouped operator takes
MAX_GROUPED_ROWS = 2**26  # NumPy draws at random from at most 10^9 rows
ROUTINGS = ("uniform", "even", "skewed")
UNGROUPED: dict[str, Any] = {"groups": 1, "routing": "none", "group_rows": "none"}


def checked_groups(given: Mapping[str, Any], m: int) -> dict[str, Any]:
    """Gives `groups`, `routing` and `group_rows` as a Problem holds them. One group is an ordinary matmul."""
    counts = parse_group_rows(given.get("group_rows", "none"))
    groups = whole_number("groups", given.get("groups", len(counts) or 1))
    if not 1 <= groups <= MAX_GROUPS:
        raise InputError(f"groups must be between 1 and {MAX_GROUPS}, not {groups}")
    routing = given.get("routing", "none")
    routing = "none" if str(routing).lower() == "none" else one_of("routing", routing, ROUTINGS)
    if counts and routing != "none":
        raise InputError("group_rows stands in place of a routing; give only one of them")
    if counts and len(counts) != groups:
        raise InputError(f"group_rows has {len(counts)} counts, and groups is {groups}")
    if counts and sum(counts) != m:
        are_totals = counts[-1] == m and list(counts) == sorted(counts)
        advice = "; give each group's own rows, not running totals" if are_totals else ""
        raise InputError(f"group_rows sums to {sum(counts)}, and m is {m}{advice}")
    if groups == 1:
        return UNGROUPED
    if m > MAX_GROUPED_ROWS:
        raise InputError(f"with groups, m can be at most {MAX_GROUPED_ROWS}, not {m}")
    if counts:
        return {"groups": groups, "routing": "none", "group_rows": " ".join(map(str, counts))}
    return {"groups": groups, "routing": ROUTINGS[0] if routing == "none" else routing, "group_rows": "none"}


def parse_group_rows(value: object) -> tuple[int, ...]:
    """Gives each group's rows from a list of counts, or from text such as "128,0,40". Gives none for "none"."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        words = list(value)
    elif str(value).lower() == "none":
        return ()
    else:
        words = re.split(r"\s*[,;\uff0c]\s*|\s+", str(value).strip(" \t[](),;"))
    if not 1 <= len(words) <= MAX_GROUPS:
        raise InputError(f"group_rows must have between 1 and {MAX_GROUPS} counts, not {len(words)}")
    counts = tuple(whole_number("each of group_rows", word) for word in words)
    if min(counts) < 0:
        raise InputError(f"group_rows cannot hold {min(counts)}; an empty group has 0 rows")
    return counts
