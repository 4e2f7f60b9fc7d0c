"""The lookup table: intervals of m for each shape. Reading one needs only the standard library."""

from autotune.table.file import FORMAT_VERSION, load_table
from autotune.table.lookup import Entry, Group, Table
from autotune.table.python_module import python_module

__all__ = ["FORMAT_VERSION", "Entry", "Group", "Table", "load_table", "python_module"]
