"""One cohort's analysis: fit a model, judge it on rows that it has not seen, store it, and score others."""

from typing import TYPE_CHECKING

from sparsehazard.lazy import import_on_first_use

if TYPE_CHECKING:
    from hazardbench.analysis.fitting import Analysis, FitSpec, analyse
    from hazardbench.analysis.model import Model, read_model
    from hazardbench.analysis.prediction import predict
    from hazardbench.analysis.report import fit
    from hazardbench.analysis.validation import validate
else:
    __getattr__, __dir__ = import_on_first_use(__name__)

__all__ = ["Analysis", "FitSpec", "Model", "analyse", "fit", "predict", "read_model", "validate"]
