"""Users' code: finding it by name, and telling when it has changed."""

import ast
import hashlib
import importlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from hazardbench.errors import UserError

_OURS = ("sparsehazard", "hazardbench")


def load(reference: str, folder: Path) -> Any:
    """The object that `module:name` names. A module in `folder` comes before an installed one."""
    if sys.path[0] != str(folder):
        sys.path.insert(0, str(folder))
    return find(reference)


def find(reference: str) -> Any:
    """The object that `module:name` names, where Python looks already."""
    module, _, name = reference.partition(":")
    # Cached bytecode is judged by size and whole seconds, and so can outlive a quick edit.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return reduce(getattr, name.split("."), importlib.import_module(_dotted(module)))
    except Exception as error:
        raise UserError(f"cannot load {reference!r}: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = before


def _dotted(module: str) -> str:
    """A module may also be written as its file: `code/mine.py`."""
    return module.removeprefix("./").removesuffix(".py").replace("/", ".")


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_digest(module: str, folder: Path) -> str:
    """A digest of a module and all that it imports, in turn, read without running any of it.

    Comments and layout play no part. A library that a user's code imports counts by its version.
    """
    found: dict[str, str] = {}
    waiting = [_dotted(module)]
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names and (twin := folder / f"{package}.py").is_file():
            raise UserError(f"{twin} has the name of one of Python's own modules; rename it")
        if name in found or package in sys.stdlib_module_names or not (path := _locate(name, folder)):
            continue
        if package not in _OURS and {"site-packages", "dist-packages"} & set(path.parts):
            found[package] = _version(package)
        else:
            parent = name if path.stem == "__init__" else name.rpartition(".")[0]
            found[name], imports = _read(path.read_bytes(), parent)
            waiting += [one for one in imports if package not in _OURS or one.startswith(_OURS)]
    return digest(sorted(found.items()))


def _locate(name: str, folder: Path) -> Path | None:
    """A module's source file. `find_spec` alone would run the parents."""
    package, *inner = name.split(".")
    if not package:
        return None
    spec = PathFinder.find_spec(package, [str(folder), *sys.path]) or importlib.util.find_spec(package)
    if spec is None:
        return None
    if not spec.submodule_search_locations:
        return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") and not inner else None
    stems = [Path(root, *inner) for root in spec.submodule_search_locations]
    files = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next(filter(Path.is_file, files), None)


@cache
def _version(package: str) -> str:
    return " ".join(sorted(map(importlib.metadata.version, _distributions().get(package, []))))


_distributions = cache(importlib.metadata.packages_distributions)


@lru_cache(maxsize=512)
def _read(source: bytes, package: str) -> tuple[str, list[str]]:
    """The digest of a source without its comments and docstrings, and the names that it may import."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Loading it will say so.
        return digest(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return digest(ast.unparse(tree)), list(_imports(tree, package))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
