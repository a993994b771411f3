"""One cohort's analysis: fit a model, judge it on rows that it has not seen, store it, and score others."""

import pkgutil
from typing import TYPE_CHECKING, Any

from hazardbench.analysis.fitting import Analysis, FitSpec, analyse
from hazardbench.analysis.model import Model, read_model
from hazardbench.analysis.prediction import predict

if TYPE_CHECKING:
    from hazardbench.analysis.report import fit
    from hazardbench.analysis.validation import validate

__all__ = ["Analysis", "FitSpec", "Model", "analyse", "fit", "predict", "read_model", "validate"]

_DRAWING = {"fit": "report", "validate": "validation"}


def __getattr__(name: str) -> Any:
    """What draws is imported on first use, since neither workers nor plain scoring need matplotlib."""
    if name not in _DRAWING:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_DRAWING[name]}:{name}")
