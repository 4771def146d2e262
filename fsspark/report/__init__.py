"""report.html: one self-contained page from a run's files. It needs no Spark."""

from fsspark.report.page import write_report

__all__ = ["write_report"]
