"""The lookup table: intervals of m for each shape. Reading one needs only the standard library."""

from autotune.table.file import load_table
from autotune.table.lookup import Entry, Group, MissError, Table
from autotune.table.python_module import python_module
from autotune.table.schema import FORMAT_VERSION

__all__ = ["FORMAT_VERSION", "Entry", "Group", "MissError", "Table", "load_table", "python_module"]
