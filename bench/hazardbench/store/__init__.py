"""Where results are kept, and how they are read."""

from hazardbench.store.database import locked, report_lock
from hazardbench.store.results import Failure, Results, read_results

__all__ = ["Failure", "Results", "locked", "read_results", "report_lock"]
