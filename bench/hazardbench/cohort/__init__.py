"""A user's files as one cohort: features and outcomes joined by sample, and the steps that prepare them."""

from hazardbench.cohort.features import load_matrix
from hazardbench.cohort.load import Cohort, load_cohort
from hazardbench.cohort.preparation import Preparation, make_preparation
from hazardbench.cohort.spec import CohortSpec, Sources

__all__ = ["Cohort", "CohortSpec", "Preparation", "Sources", "load_cohort", "load_matrix", "make_preparation"]
