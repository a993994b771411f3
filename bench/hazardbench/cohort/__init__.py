"""A user's files as one cohort: features and outcomes joined by sample, and the steps that prepare them."""

from hazardbench.cohort.dataset import make_dataset, read_dataset
from hazardbench.cohort.features import load_matrix
from hazardbench.cohort.load import Cohort, load_cohort
from hazardbench.cohort.spec import CohortSpec, Sources

__all__ = ["Cohort", "CohortSpec", "Sources", "load_cohort", "load_matrix", "make_dataset", "read_dataset"]
