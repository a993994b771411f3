"""Sources of replicates: simulations, plasmode scenarios, users' generators and real cohorts."""

from hazardbench.scenarios.sources import Survey, make_replicate, survey
from hazardbench.scenarios.streams import Streams

__all__ = ["Streams", "Survey", "make_replicate", "survey"]
