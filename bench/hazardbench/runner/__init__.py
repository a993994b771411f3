"""Running a study so that no work is lost."""

from hazardbench.runner.replaying import replay
from hazardbench.runner.running import run_study

__all__ = ["replay", "run_study"]
