"""Digests of a package's files, which tell whether something that was cached or saved is still current."""

import hashlib
from functools import cache
from importlib import import_module
from pathlib import Path


@cache
def source_digest(package: str, pattern: str = "*.py") -> str:
    """Changes whenever a matching file, at any depth of the package, is edited, added, moved or removed."""
    folder, digest = Path(import_module(package).__path__[0]), hashlib.sha256()
    for path in sorted(folder.rglob(pattern)):
        digest.update(path.relative_to(folder).as_posix().encode() + b"\0" + path.read_bytes() + b"\0")
    return digest.hexdigest()[:16]
