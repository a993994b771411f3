"""Tables, figures and the page."""

from hazardbench.report.study_page import write_report

__all__ = ["write_report"]
