"""report.html: what a sweep or a search found, as one file that works offline."""

from autotune.report.page import write_report

__all__ = ["write_report"]
