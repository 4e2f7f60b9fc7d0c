"""report.html: what a sweep or a search found, as one file that works offline."""

from autotune.report.page import report_page, write_report

__all__ = ["report_page", "write_report"]
