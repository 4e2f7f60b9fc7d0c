"""Profiler files, and their conversion to our measurement CSV."""

from autotune.profiles.importer import Imported, import_profiles
from autotune.profiles.measurement import Measurement
from autotune.profiles.msprof import Launch, read_op_summary

__all__ = ["Imported", "Launch", "Measurement", "import_profiles", "read_op_summary"]
