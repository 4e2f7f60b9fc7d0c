"""The table's own lookup, as a module that needs only the standard library."""

from autotune.export.result import Export, Request
from autotune.table import python_module


def lookup_module(request: Request) -> Export:
    return Export({request.out: python_module(request.table)})
