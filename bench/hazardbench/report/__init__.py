"""Tables, figures and the page."""

from typing import TYPE_CHECKING

from sparsehazard.lazy import import_on_first_use

if TYPE_CHECKING:
    from hazardbench.report.study_page import write_report
else:
    __getattr__, __dir__ = import_on_first_use(__name__)

__all__ = ["write_report"]
