"""One cohort's analysis: fit a model, judge it on rows that it has not seen, store it, and score others."""

from hazardbench.analysis.fitting import Analysis, FitSpec, analyse
from hazardbench.analysis.model import Model, read_model
from hazardbench.analysis.prediction import predict, validate
from hazardbench.analysis.report import fit

__all__ = ["Analysis", "FitSpec", "Model", "analyse", "fit", "predict", "read_model", "validate"]
