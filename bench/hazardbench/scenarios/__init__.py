"""Sources of replicates: simulations, plasmode scenarios, users' generators and real cohorts."""

from hazardbench.scenarios.sources import Survey, make_replicate, survey

__all__ = ["Survey", "make_replicate", "survey"]
