"""Every key of a study file as Markdown, from the models that read it. Run this file to print that."""

import ast
import inspect
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue
from pydantic.fields import FieldInfo

from hazardbench.study.messages import _FILLED_BY_LOADER
from hazardbench.study.spec import Entry, Study
from hazardbench.summary.published import Benchmarks

Model = type[BaseModel]

_TYPES = {bool: "true or false", int: "integer", float: "number", str: "text", Path: "path"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_SCENARIOS = {"Simulation": "A simulation", "Generated": "With a `generator`", "Validation": "With `data` or `cohorts`"}


@dataclass(frozen=True)
class Key:
    name: str
    type: str
    default: str
    meaning: str


# The loader expands these before any model sees them. Each is shown in place of the field that it leaves behind.
_EXPANDED = {
    "varied": Key("vary", "table (list)", "none", "A [grid](../study-files.md#grids) over other keys, or `params`."),
    "cohort": Key(
        "cohorts", "text, or a list", "none", "[Many cohorts](../cohorts.md#many-cohorts): folders, or `data` tables."
    ),
}


def keys_of(model: Model) -> list[Key]:
    """The keys that a user may write, without a `kind` that only picks this model."""
    keys = []
    for name, field in model.model_fields.items():
        if name in _EXPANDED:
            keys.append(_EXPANDED[name])
        elif name not in _FILLED_BY_LOADER and not (name == "kind" and not meaning(model, name)):
            is_named_by_loader = name == "name" and issubclass(model, Study | Entry)
            default = "see the meaning" if is_named_by_loader else _default(field)
            keys.append(
                Key(field.alias or name, _type(field.annotation, field.metadata), default, meaning(model, name))
            )
    return keys


def meaning(model: Model, name: str) -> str:
    """The docstring under a field, in the nearest class that has one."""
    ours = (base for base in model.__mro__ if base.__module__.startswith("hazardbench."))
    return next(filter(None, (_docstrings(base).get(name) for base in ours)), "")


@cache
def _docstrings(model: type) -> dict[str, str]:
    """pydantic can read these too, but then every command would wait for it."""
    found = {}
    for statements in pairwise(ast.parse(inspect.getsource(model)).body[0].body):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = " ".join(text.split())
    return found


def _type(annotation: Any, metadata: Iterable[Any] = ()) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        rules = [rule for extra in arguments[1:] for rule in getattr(extra, "metadata", [extra])]
        return _type(arguments[0], [*metadata, *rules])
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_type(one, metadata) for one in arguments if one is not NoneType))
    if origin is Literal:
        return " or ".join(f"`{json.dumps(value)}`" for value in arguments)
    if origin is dict:
        return "table" if arguments[1] is JsonValue else f"table ({_type(arguments[1])})"
    if origin:
        return f"list ({_type(arguments[0])})"
    if annotation is NoneType:
        return ""
    bounds = [
        f"{sign} {getattr(rule, key):g}" for rule in metadata for key, sign in _BOUNDS.items() if hasattr(rule, key)
    ]
    return f"{'table' if issubclass(annotation, BaseModel) else _TYPES[annotation]} {', '.join(bounds)}".strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "**required**"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel):
        return f'`kind = "{value.kind}"`' if hasattr(value, "kind") else "none"
    if value is None or value in ("", [], (), {}):
        return "none"
    if isinstance(value, dict):
        return f"`{{ {', '.join(f'{key} = {item}' for key, item in value.items())} }}`"
    return f"`{json.dumps(value)}`"


def _models_in(annotation: Any) -> list[Model]:
    if isinstance(annotation, type(BaseModel)):
        return [annotation]
    return list(dict.fromkeys(model for argument in get_args(annotation) for model in _models_in(argument)))


def tables(path: str, models: list[Model], seen: set[tuple[Model, ...]]) -> Iterator[tuple[str, list[Model]]]:
    """Each TOML table's dotted name with the models that may read it, from this one down. None comes twice."""
    if not models or tuple(models) in seen:
        return
    seen.add(tuple(models))
    yield path, models
    for model in models:
        for name, field in model.model_fields.items():
            if name not in _FILLED_BY_LOADER:
                yield from tables(f"{path}.{field.alias or name}".lstrip("."), _models_in(field.annotation), seen)


def all_tables() -> list[tuple[str, list[Model]]]:
    study = sorted(tables("", [Study], set()), key=lambda table: table[0].startswith("report"))
    return [*study, *tables("published", [Benchmarks], set())]


def _heading(model: Model) -> str:
    if kind := model.model_fields.get("kind"):
        return " or ".join(f'`kind = "{value}"`' for value in get_args(kind.annotation))
    return _SCENARIOS.get(model.__name__, "Without a `kind`")


def _table(keys: list[Key]) -> str:
    rows = [f"| `{key.name}` | {key.type} | {key.default} | {key.meaning} |" for key in keys]
    return "\n".join(["| key | type | default | meaning |", "|---|---|---|---|", *rows]) if rows else ""


def _section(path: str, models: list[Model]) -> Iterator[str]:
    """The keys that all of its models share, and then each one's own."""
    yield f"## `{path}`" if path else "## The top of the file"
    shared = [key for key in keys_of(models[0]) if all(key in keys_of(model) for model in models)]
    if len(models) == 1:
        yield inspect.cleandoc(models[0].__doc__ or "")
    elif shared:
        yield "Every kind takes these keys."
    yield _table(shared)
    for model in models if len(models) > 1 else ():
        yield f"### {_heading(model)}"
        yield inspect.cleandoc(model.__doc__ or "")
        yield _table([key for key in keys_of(model) if key not in shared])


def markdown() -> str:
    return "\n\n".join(filter(None, (part for table in all_tables() for part in _section(*table))))


if __name__ == "__main__":
    print(markdown())
