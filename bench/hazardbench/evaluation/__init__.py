"""The one pipeline: learners are fitted to a replicate's splits and scored. Studies, `fit` and `compare` all use it."""

from hazardbench.cohort import make_dataset
from hazardbench.evaluation.comparing import compare

__all__ = ["compare", "make_dataset"]
