"""Study files: what they may say, and how they are read."""

from hazardbench.study.loading import load_study, narrow, pick, pick_one, shipped_studies
from hazardbench.study.spec import Generated, MethodSpec, Scenario, Simulation, Study, Validation

__all__ = [
    "Generated",
    "MethodSpec",
    "Scenario",
    "Simulation",
    "Study",
    "Validation",
    "load_study",
    "narrow",
    "pick",
    "pick_one",
    "shipped_studies",
]
