"""Single values as people type them: `4096.0`, `TRUE`, `baseM`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from math import isfinite
from unicodedata import normalize

from hwmodel.support.errors import InputError, unknown

_FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "on"), True),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "off"), False),
}


def squash(name: object) -> str:
    """A spelling without case, spaces or punctuation, so that `baseM`, `Base M` and `base_m` are one name."""
    return re.sub(r"[\s_.-]", "", normalize("NFKC", str(name))).lower()  # Chinese keyboards type full-width letters


def whole_number(name: str, value: object) -> int:
    match = re.fullmatch(r"([+-]?\d{1,18})(\.0{1,2}|\.0{4,})?", str(value).strip())  # 4.000 may mean four thousand
    if not match:
        grouped = re.fullmatch(r"\d{1,3}([\s,.']\d{3})+", str(value).strip())
        wanted = "without thousands separators" if grouped else "of at most 18 digits"
        raise InputError(f"{name} must be a whole number {wanted}, not {str(value)[:40]!r}")
    return int(match[1])


def number(name: str, value: object) -> float:
    with suppress(ValueError):
        if isfinite(read := float(str(value))):
            return read
    raise InputError(f"{name} must be a number, not {str(value)[:40]!r}")


def flag(name: str, value: object) -> bool:
    try:
        return _FLAGS[str(value).strip().lower()]
    except KeyError:
        raise InputError(f"{name} must be true or false, not {value!r}") from None


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    by_spelling = {squash(choice): choice for choice in choices}
    try:
        return by_spelling[squash(value)]
    except KeyError:
        raise unknown(name, value, by_spelling.values()) from None


def parse_shape(text: str) -> dict[str, int]:
    """m, k and n from "4096 1024 32768" or "4096x1024x32768", and the vendor's two transpose flags if they follow."""
    words = re.split(r"[\s,xX*\u00d7]+", text.strip())
    if len(words) not in (3, 5):
        raise InputError(f"a shape is M K N, optionally followed by two transpose flags, not {text.strip()!r}")
    sizes = {name: whole_number(name, word) for name, word in zip("mkn", words, strict=False)}
    return sizes | {name: flag(name, word) for name, word in zip(("trans_a", "trans_b"), words[3:], strict=False)}
