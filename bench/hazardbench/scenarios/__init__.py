"""Sources of replicates: simulations, plasmode scenarios, users' generators and real cohorts."""

from hazardbench.scenarios.sources import Survey, make_replicate, survey, true_effects

__all__ = ["Survey", "make_replicate", "survey", "true_effects"]
