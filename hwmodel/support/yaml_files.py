"""YAML as people write it."""

import re
from pathlib import Path
from typing import Any

import yaml

from hwmodel.support.errors import InputError
from hwmodel.support.files import MAX_NESTING, MIB, read_text

MAX_YAML_BYTES = 4 * MIB
MAX_VALUES = 200_000  # with every alias written out

# Only these bare words are anything but text. YAML 1.1 would make numbers of 910_93, 0x10, 010 and 1:30, and
# False of `no`; here each reaches the field that knows what it means.
_BARE_WORDS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,17})",
    "float": r"[-+]?(([0-9]{1,30}\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?|[0-9]{1,30}[eE][-+]?[0-9]{1,2})",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{words})$")) for tag, words in _BARE_WORDS.items()]
    }


def read_yaml(path: Path | str) -> Any:
    """The file's data, or None if it is empty."""
    return parse_yaml(read_text(path, MAX_YAML_BYTES), path)


def parse_yaml(text: str, path: Path | str) -> Any:
    try:
        _check_size(text)
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_keys(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if "\t" in "".join(text.split("\n")[line : line + 1]):
            cause += "; indent with spaces, not tabs"
        raise InputError(f"{path}, line {line + 1}: {cause}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None


def _refusal(cause: str, place: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=place.start_mark)


def _check_size(text: str) -> None:
    """Measures the data before any of it is built, since a few aliases can stand for billions of values."""
    values = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # the values and levels that an alias stands for
    unclosed: list[tuple[str | None, int]] = []  # each open list or mapping's anchor, and the values before it
    deepest = [0]  # the deepest level reached inside each of them
    for event in yaml.parse(text, _Loader):
        if getattr(event, "tag", None):
            raise _refusal("tags are not supported; put text that starts with ! in quotes", event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise _refusal(f"the alias *{event.anchor} needs a complete &{event.anchor} above it", event)
            size, levels = anchored[event.anchor]
            values += size
            deepest[-1] = max(deepest[-1], len(unclosed) + levels)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
            anchored[event.anchor] = (1, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            deepest.append(len(unclosed))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), reached = unclosed.pop(), deepest.pop()
            anchored[anchor] = (values - before, reached - len(unclosed))
            deepest[-1] = max(deepest[-1], reached)
        if deepest[-1] > MAX_NESTING:
            raise _refusal(f"nested more than {MAX_NESTING} levels deep", event)
        if values > MAX_VALUES:
            raise _refusal(f"more than {MAX_VALUES:,} values, counting what aliases stand for", event)


def _check_keys(node: yaml.Node) -> None:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _refusal("a key must be a single word, not a list or mapping", key)
            if key.value in lines:
                raise _refusal(f"the key {key.value!r} is repeated from line {lines[key.value]}", key)
            lines[key.value] = key.start_mark.line + 1
            _check_keys(value)
