"""Users' code: finding it by name, keeping it apart, and telling when it has changed."""

import ast
import hashlib
import importlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache, reduce
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from hazardbench.errors import UserError

_OURS = ("sparsehazard", "hazardbench")
_OUR_FOLDERS = [Path(root) for name in _OURS for root in importlib.import_module(name).__path__]
_PYTHON = Path(os.__file__).parent


class CodeChanged(UserError):
    """A method's code is no longer that of its key. It stops the run, and is no fit's failure."""


class Scope:
    """The modules and search path of one user's module, which are in place only inside `with scope:`.

    Each plug-in thus imports its helpers itself, and `loaded` has the `state` of all that it has run, however it
    came by it.
    """

    active: "Scope | None" = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.loaded: dict[str, str] = {}
        self._modules: dict[str, ModuleType] = {}
        self._path = [str(folder), *sys.path]

    def __enter__(self) -> None:
        self._outside = Scope.active, sys.path, sys.dont_write_bytecode, set(sys.modules)
        # Cached bytecode is judged by size and whole seconds, and so can outlive a quick edit.
        Scope.active, sys.path, sys.dont_write_bytecode = self, self._path, True
        sys.modules.update(self._modules)

    def __exit__(self, *raised: object) -> None:
        self._path = sys.path
        Scope.active, sys.path, sys.dont_write_bytecode, before = self._outside
        for name in sys.modules.keys() - before:
            spec = getattr(sys.modules[name], "__spec__", None)
            if spec and _is_users(spec.origin or next(iter(spec.submodule_search_locations or [""]))):
                self._modules[name] = sys.modules.pop(name)


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("exec", "open") and (scope := Scope.active):
        file = str(getattr(arguments[0], "co_filename", arguments[0]))
        is_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if _is_users(file) if file.endswith(".py") else is_read and _is_package_data(Path(file).absolute()):
            Scope.active = None  # Reading the file is an event too.
            if (name := relative(Path(file), scope.folder)) not in scope.loaded:
                scope.loaded[name] = state(name, scope.folder)
            Scope.active = scope


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & {*path.parts} or {_PYTHON, *_OUR_FOLDERS} & {*path.parents})


def _is_users(file: str) -> bool:
    """Whether it is a Python file, or a package's folder, that no installer put there."""
    path = Path(file).absolute()
    return bool(file) and not _is_installed(path) and (path.is_dir() or (path.suffix == ".py" and path.is_file()))


def _is_package_data(path: Path) -> bool:
    """Whether it is another file in such a package, or in a folder of one."""
    if _is_installed(path) or "__pycache__" in path.parts:
        return False
    return any((folder / "__init__.py").is_file() for folder in path.parents[:2]) and path.is_file()


def scope(reference: str, folder: Path) -> Scope:
    """The scope of `module:name`, which all names of that module share."""
    return _scope(_module(reference), folder.absolute())


@cache
def _scope(module: str, folder: Path) -> Scope:
    if not _scope.cache_info().currsize:
        sys.addaudithook(_on_audit)
    return Scope(folder)


def load(reference: str, folder: Path) -> Any:
    """The object that `module:name` names. A module in `folder` comes before an installed one."""
    try:
        with scope(reference, folder):
            module = importlib.import_module(_module(reference))
        return reduce(getattr, reference.partition(":")[2].split("."), module)
    except Exception as error:
        raise UserError(f"cannot load {reference!r}: {type(error).__name__}: {error}") from error


def _module(reference: str) -> str:
    """A module may also be written as its file: `code/mine.py:name`."""
    return reference.partition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:20]


def relative(path: Path, folder: Path) -> str:
    """A file's name from the study's folder, if it lies there, so that the study can move."""
    path, folder = path.resolve(), folder.resolve()
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def state(name: str, folder: Path) -> str:
    """A digest of a file of code, or "" if there is none. That of an R file is the one that R can compute."""
    if not (path := folder / name).is_file():
        return ""
    source = path.read_bytes()
    return _read(source, "")[0] if path.suffix == ".py" else hashlib.md5(source, usedforsecurity=False).hexdigest()


def changed(loaded: Mapping[str, str], folder: Path) -> list[str]:
    """The files that are no longer as they were loaded."""
    return [name for name, was in loaded.items() if state(name, folder) != was]


def code_digest(reference: str, folder: Path) -> str:
    """A digest of a module and all that it imports, in turn, read without running any of it.

    Comments and layout play no part. A library that a user's code imports counts by its release.
    """
    found: dict[str, str] = {}
    waiting, seen = [_module(reference)], set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names and (twin := folder / f"{package}.py").is_file():
            raise UserError(f"{twin} has the name of one of Python's own modules; rename it")
        if name in found or package in sys.stdlib_module_names or not (path := _locate(name, folder)):
            continue
        if package not in _OURS and {"site-packages", "dist-packages"} & set(path.parts):
            found[package] = _release(package)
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
def _release(package: str) -> str:
    """Its version, and the digests of its files unless they differ by platform.

    A maintainer installs change after change under one version.
    """
    parts = []
    for found in map(importlib.metadata.distribution, _distributions().get(package, [])):
        parts.append(found.version)
        if found.read_text("direct_url.json") or "-none-any" in (found.read_text("WHEEL") or ""):
            own = [file for file in found.files or () if file.parts[0].partition(".")[0] == package]
            parts += [f"{file} {file.hash.value}" for file in own if file.hash and file.suffix != ".pyc"]
    return digest(*sorted(parts))


_distributions = cache(importlib.metadata.packages_distributions)


@lru_cache(maxsize=512)
def _read(source: bytes, package: str) -> tuple[str, list[str]]:
    """The digest of a source without its comments and docstrings, and the names that it may import."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Loading it will say so.
        return digest(source), []
    for node in _statements(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return digest(ast.unparse(tree)), list(_imports(tree, package))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` without the expressions, which are nine nodes of ten."""
    yield node
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield from _statements(child)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            if base != "sparsehazard":
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
                continue
            library = importlib.import_module(base)  # It imports every estimator, so only the names taken count.
            for name in (alias.name for alias in node.names):
                if name in library.__all__:
                    yield getattr(library, name).__module__
                else:
                    yield base if name == "*" else f"{base}.{name}"
