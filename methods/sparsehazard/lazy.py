"""Packages that import a name when it is first used (PEP 562), so that nobody waits for what they do not need."""

import ast
import inspect
import pkgutil
import sys
from collections.abc import Callable
from typing import Any


def import_on_first_use(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, for the names that it imports under `if TYPE_CHECKING`.

    Those statements are thus the only list, and whatever reads the source sees all that the package can give.
    """
    module = sys.modules[package]
    statements = (node for node in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(node, ast.ImportFrom))
    homes = {alias.name: statement.module for statement in statements for alias in statement.names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(module, name, pkgutil.resolve_name(f"{homes[name]}:{name}"))
        return getattr(module, name)

    return find, lambda: sorted({*vars(module), *homes})
