"""Arguments of `pypto.set_cube_tile_shapes`: calls to paste, and the table's lookup to find them at run time."""

from autotune.export.intervals import hazards_of, intervals_of
from autotune.export.render import render
from autotune.export.result import Export, Request
from autotune.table import python_module


def tile_shapes(request: Request) -> Export:
    intervals = intervals_of(request.table.groups, request.targets)
    return Export(
        {request.out: render("pypto.py", intervals=intervals, lookup=python_module(request.table))},
        hazards=hazards_of(intervals),
    )
