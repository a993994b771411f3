"""From a study's method table to its learner, and to the key of its results."""

import importlib.util
import json
import pkgutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from operator import methodcaller
from pathlib import Path

from hazardbench import plugins
from hazardbench.bridge import PROGRAMS, Program, is_r
from hazardbench.errors import UserError, unknown
from hazardbench.learners import adapters
from hazardbench.learners.builtins import BUILTINS, Builtin
from hazardbench.study import MethodSpec


def describe(spec: MethodSpec) -> Builtin:
    """A built-in's entry, or one like it for a user's method, whose rows are known only once it has run."""
    if spec.use in BUILTINS:
        entry = BUILTINS[spec.use]
        signatures = {f"signature{k}": methodcaller("with_signature", k) for k in spec.signature}
        return replace(entry, rows={**entry.rows, **signatures})
    module, _, name = spec.use.rpartition(":")
    if not (module and name):
        raise UserError(f"{unknown('method', spec.use, BUILTINS)} (your own is written module:name)")
    return Builtin(spec.use, "")


def resolve(spec: MethodSpec, folder: Path, demands: Collection[str] = ()) -> adapters.Learner:
    """Load a method, and check that it has its parameters and can take what the data demand."""
    try:
        learner = _load(spec, folder)
        learner.check(demands)
    except UserError as error:
        raise UserError(f"method {spec.family or spec.name!r}: {error}") from error
    return learner


def _load(spec: MethodSpec, folder: Path) -> adapters.Learner:
    entry = describe(spec)
    if entry.library and not importlib.util.find_spec(entry.library):
        raise UserError(f"it needs an extra: pip install 'hazardbench[{entry.library}]'")
    if spec.signature and not entry.has_signature:
        able = ", ".join(name for name, one in BUILTINS.items() if one.has_signature)
        raise UserError(f"it gives no signature; only {able} does")
    fields = {"rows": entry.rows, "record": spec.record, "positive_times": entry.positive_times}
    params = {**entry.params, **spec.params}
    if program := _program(spec, folder):
        return adapters.adapt(program, params, **fields, trusted=True, scope=program)
    if spec.use in BUILTINS:
        return adapters.adapt(pkgutil.resolve_name(entry.target), params, **fields, trusted=True)
    return adapters.adapt(plugins.load(spec.use, folder), params, **fields, scope=plugins.scope(spec.use, folder))


def method_keys(specs: Sequence[MethodSpec], folder: Path) -> dict[str, str]:
    """By name, a digest of each method's parameters and of the code that its source names."""
    code = {use: _code(spec, folder) for use, spec in {spec.use: spec for spec in specs}.items()}
    return {
        spec.name: plugins.digest(code[spec.use], json.dumps(spec.params, sort_keys=True), spec.record, spec.signature)
        for spec in specs
    }


def _code(spec: MethodSpec, folder: Path) -> str:
    entry, program = describe(spec), _program(spec, folder)
    module = entry.target
    if spec.use in BUILTINS and module.startswith("sparsehazard:"):
        module = pkgutil.resolve_name(module).__module__  # The package itself imports every estimator.
    modules = adapters.__name__, entry.library, "" if program else module
    digests = [plugins.code_digest(one, folder) for one in modules if one]
    digests += [plugins.state(str(file), folder) for file in (program.sources if program else ())]
    return plugins.digest(entry.target, entry.params, BUILTINS.get(spec.use, entry).rows, *digests)


def _program(spec: MethodSpec, folder: Path) -> Program | None:
    target = describe(spec).target
    file, _, function = target.rpartition(":") if ":" in target else (target, "", "")
    if function and not is_r(target):
        return None
    return Program((PROGRAMS if spec.use in BUILTINS else folder).absolute() / file, function, folder)
