"""Arguments of `pypto.set_cube_tile_shapes`: calls to paste, and the table's lookup to find them at run time."""

from autotune.export.render import render
from autotune.export.selection import intervals_of
from autotune.table import Table, python_module


def tile_shapes(table: Table) -> str:
    return render("pypto.py", intervals=intervals_of(table.groups, "pypto"), lookup=python_module(table))
