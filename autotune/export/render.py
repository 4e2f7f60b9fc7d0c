"""Fills the templates. Text from a table reaches them only through the `c_text` and `python_text` filters."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def c_text(text: str) -> str:
    """A C++ string literal in which no character can end the string or the line, or start a trigraph."""
    data = text.encode(errors="backslashreplace")
    plain = (chr(byte) if bytes([byte]).isalnum() or byte in b" _.,:-=" else f"\\{byte:03o}" for byte in data)
    return f'"{"".join(plain)}"'


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(c_text=c_text, python_text=ascii)
    return environment.get_template(f"{template}.j2").render(values)
