"""Methods: the built-ins, users' own, and the one door through which all are fitted."""

from hazardbench.methods.builtins import BUILTINS, Builtin, row_name
from hazardbench.methods.door import Method, fit_split
from hazardbench.methods.resolving import describe, method_keys, resolve

__all__ = ["BUILTINS", "Builtin", "Method", "describe", "fit_split", "method_keys", "resolve", "row_name"]
