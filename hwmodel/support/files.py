"""Reading and writing whole files. Imports stay light, since a table lookup comes through here."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hwmodel.support.errors import InputError

MIB = 2**20
MAX_FILE_BYTES = 256 * MIB
MAX_NESTING = 32
ENCODINGS = ("utf_8", "utf_16", "gb18030", "cp1252")  # PowerShell writes UTF-16, and Excel one of the last two
_CHINESE_WORD = re.compile(rb"([\xb0-\xd7][\xa1-\xfe]){2}")  # in GBK; as cp1252, four signs or accents in a row


def read_text(path: Path | str, limit: int = MAX_FILE_BYTES) -> str:
    """The text of a file of at most `limit` bytes, in one of ENCODINGS, with every line ending as a newline."""
    too_large = InputError(f"{path}: larger than the limit of {limit / MIB:g} MiB")
    try:
        if Path(path).stat().st_size > limit:
            raise too_large
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > limit:  # a pipe has no size to ask for
        raise too_large
    text = _decoded(data)
    if text is None or "\0" in text:
        raise InputError(f'{path}: not a text file that autotune reads; save it as UTF-8 (in Excel, as "CSV UTF-8")')
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decoded(data: bytes) -> str | None:
    with suppress(UnicodeDecodeError):  # UTF-8 is never left to a guess: with accents, it also passes for GB18030
        return data.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    encodings = [name for name in ENCODINGS if name != "cp1252" or not _CHINESE_WORD.search(data)]
    # Columns of numbers and signs are not prose, so no text is too odd; nor does a cell get to name the encoding.
    match = from_bytes(data, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False).best()
    return None if match is None else str(match)


def read_json(path: Path | str, limit: int = MAX_FILE_BYTES) -> Any:
    text = read_text(path, limit)
    too_deep = InputError(f"{path}: nested more than {MAX_NESTING} levels deep")
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON, or cut off ({error.msg})") from None
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(MAX_NESTING):
        children = (child for each in level for child in (each.values() if isinstance(each, dict) else each))
        level = [child for child in children if isinstance(child, (dict, list))]
    if level:
        raise too_deep
    return data


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is repeated")
        mapping[key] = value
    return mapping


def write_atomically(path: Path | str, content: str | bytes) -> None:
    """Afterwards the file holds all of `content` or, whatever went wrong, just what it held before."""
    write_together({Path(path): content})


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """No file is replaced until all are on the disk, so a full disk leaves no mix of old and new ones."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            data = as_bytes(content)
            if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which a rename would replace
                path.write_bytes(data)
            else:
                drafts[path] = _target(path).parent / f".{os.urandom(8).hex()}.tmp"
                _write_draft(drafts[path], data)
        for path, draft in drafts.items():
            if path.is_file():
                draft.chmod(path.stat().st_mode)
            draft.replace(_target(path))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # users know nothing of the draft
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def as_bytes(content: str | bytes) -> bytes:
    """What a file holds once `content` is written to it."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))  # a link stays a link


def _write_draft(draft: Path, data: bytes) -> None:
    with suppress(FileExistsError):  # where that is a file, opening the draft says so more clearly
        draft.parent.mkdir(parents=True)
    with draft.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
