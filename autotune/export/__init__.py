"""Turns a table into files that a target takes. What a format cannot express is refused, never approximated."""

from autotune.export.formats import FORMATS, export_table
from autotune.export.result import Export

__all__ = ["FORMATS", "Export", "export_table"]
