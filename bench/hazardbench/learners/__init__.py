"""Learners: the built-in methods, users' own, and the adapters that give them all one form."""

from hazardbench.learners.adapters import Learner, adapt, demands
from hazardbench.learners.answers import Fitted
from hazardbench.learners.builtins import BUILTINS, Builtin
from hazardbench.learners.resolving import describe, method_keys, resolve

__all__ = ["BUILTINS", "Builtin", "Fitted", "Learner", "adapt", "demands", "describe", "method_keys", "resolve"]
