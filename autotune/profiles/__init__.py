"""Profiler files, and their conversion to our measurement CSV."""

from autotune.profiles.importer import Imported, import_profiles
from autotune.profiles.msprof import Launch, read_op_summary

__all__ = ["Imported", "Launch", "import_profiles", "read_op_summary"]
