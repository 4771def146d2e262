"""report.html: one self-contained page from a run's files. It needs no Spark."""

from fsspark.report.page import evaluation_html, framed, selection_html, selection_page, write_report

__all__ = ["evaluation_html", "framed", "selection_html", "selection_page", "write_report"]
