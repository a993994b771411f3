"""From a study's method table to the code that it names, and to the key of its results."""

import importlib.util
import inspect
import json
from collections.abc import Sequence
from pathlib import Path

import sparsehazard
from hazardbench import plugins
from hazardbench.errors import UserError
from hazardbench.methods import door
from hazardbench.methods.bridge import PROGRAMS, Program
from hazardbench.methods.builtins import BUILTINS, Builtin
from hazardbench.study import MethodSpec, unknown


def describe(spec: MethodSpec) -> Builtin:
    """A built-in's entry, or one like it for a user's method."""
    if spec.use in BUILTINS:
        return BUILTINS[spec.use]
    module, _, name = spec.use.rpartition(":")
    if not (module and name):
        raise UserError(f"{unknown('method', spec.use, BUILTINS)} (your own is written module:name)")
    return Builtin(spec.use, "")


def resolve(spec: MethodSpec, folder: Path) -> door.Method:
    """Load a method, and check its parameters' names."""
    try:
        entry = describe(spec)
        if entry.library and not importlib.util.find_spec(entry.library):
            raise UserError(f"it needs an extra: pip install 'hazardbench[{entry.library}]'")
        if program := _program(spec, folder):
            program.command()
        target = program or plugins.load(entry.target, folder)
        if not callable(target):
            raise UserError(f"{spec.use} is neither a class nor a function")
        method = door.Method(target, {**entry.params, **spec.params}, entry.rows, spec.record)
        _check_params(method)
    except UserError as error:
        raise UserError(f"method {spec.family or spec.name!r}: {error}") from error
    return method


def method_keys(specs: Sequence[MethodSpec], folder: Path) -> dict[str, str]:
    """By name, a digest of each method's parameters and of the code that it runs."""
    code = {use: _code(spec, folder) for use, spec in {spec.use: spec for spec in specs}.items()}
    return {
        spec.name: plugins.digest(code[spec.use], json.dumps(spec.params, sort_keys=True), spec.record)
        for spec in specs
    }


def _code(spec: MethodSpec, folder: Path) -> str:
    entry = describe(spec)
    module, _, name = entry.target.rpartition(":")
    if module == "sparsehazard" and hasattr(sparsehazard, name):
        module = getattr(sparsehazard, name).__module__  # The package itself imports every estimator.
    program = _program(spec, folder)
    modules = door.__name__, entry.library, "" if program else module
    digests = [plugins.code_digest(one, folder) for one in modules if one]
    digests += map(plugins.file_digest, program.sources() if program else ())
    return plugins.digest(entry.target, entry.params, entry.rows, *digests)


def _program(spec: MethodSpec, folder: Path) -> Program | None:
    target = describe(spec).target
    file, _, function = target.rpartition(":") if ":" in target else (target, "", "")
    if function and not file.lower().endswith(".r"):
        return None
    return Program((PROGRAMS if spec.use in BUILTINS else folder) / file, function)


def _check_params(method: door.Method) -> None:
    parameters = door.parameters_of(method.target)
    offered = door.ESTIMATOR_ARGUMENTS if isinstance(method.target, type) else door.FUNCTION_ARGUMENTS
    named = {k: v for k, v in parameters.items() if v.kind not in (v.VAR_KEYWORD, v.VAR_POSITIONAL)}
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in method.params.keys() - named:
            raise UserError(f"params: {unknown('parameter', name, named)}")
    for name, parameter in named.items():
        if parameter.default is inspect.Parameter.empty and name not in (*offered, *method.params):
            raise UserError(f"its argument {name!r} is neither in params nor one of {', '.join(offered)}")
