"""Validation errors in the study file's own words, with the place and the nearest valid key or value."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hazardbench.errors import unknown
from hazardbench.study.spec import Study

_SHOWN = 8
_FILLED_BY_LOADER = {"family", "varied", "folder", "narrowed", "cohort", "train"}


def explain(error: ValidationError, raw: dict[str, Any]) -> str:
    """One line for each mistake. Those that `vary` repeats are told once."""
    # A misspelt key also leaves the right one missing, so it is told first.
    details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    lines = list(dict.fromkeys(_line(detail, raw) for detail in details))
    if len(lines) > _SHOWN:
        lines[_SHOWN:] = [f"and {len(lines) - _SHOWN} more"]
    return "\n".join(lines)


def _line(detail: ErrorDetails, raw: dict[str, Any]) -> str:
    keys, tables = _walk(detail["loc"])
    context, given = detail.get("ctx", {}), detail["input"]
    match detail["type"]:
        case "extra_forbidden":
            valid = [field.alias or key for table in tables for key, field in table.model_fields.items()]
            valid += [key for key, sign in (("vary", "varied"), ("cohorts", "cohort")) if sign in valid]
            problem = unknown("key", keys.pop(), (key for key in valid if key not in _FILLED_BY_LOADER))
        case "missing" if "data" in keys:
            option = ".".join(map(str, keys[keys.index("data") :]))
            problem = f"is missing; put it in the study file or give --set {option}=..."
        case "missing":
            problem = "is missing"
        case "union_tag_not_found":
            problem = "kind is missing"
        case "union_tag_invalid":
            problem = unknown("kind", context["tag"], re.findall("'(.*?)'", context["expected_tags"]))
        case "literal_error":
            problem = unknown("value", given, re.findall("'(.*?)'", context["expected"]))
        case "value_error":
            problem = str(context["error"])
        case "model_type" | "model_attributes_type" | "dict_type":
            problem = f"should be a table, {{ key = value }}, not {given!r:.60}"
        case _:
            problem = f"{detail['msg'].removeprefix('Input ')}, not {given!r:.60}"
    return ": ".join([*_place(keys, raw), problem])


def _walk(location: tuple[int | str, ...]) -> tuple[list[int | str], list[type[BaseModel]]]:
    """Drop the tags of unions from pydantic's location, and find the tables that could hold its last key."""
    keys: list[int | str] = []
    tables: list[type[BaseModel]] = [Study]
    for part in location:
        if len(tables) > 1 and (tagged := [table for table in tables if part in _tags(table)]):
            tables = tagged
            continue
        keys.append(part)
        fields = [f for table in tables for key, f in table.model_fields.items() if part == (f.alias or key)]
        if fields:
            tables = list(_tables(fields[0].annotation))
    return keys, tables


def _tags(table: type[BaseModel]) -> tuple[str, ...]:
    kind = table.model_fields.get("kind")
    return get_args(kind.annotation) if kind else (table.__name__,)


def _tables(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type(BaseModel)):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _tables(argument)


def _place(keys: list[int | str], raw: dict[str, Any]) -> list[str]:
    place = []
    match keys:
        case ["scenario" | "method" as noun, int(index), *rest]:
            place, keys = [f"{noun} {raw[noun][index]['family']!r}"], rest
    if keys:
        place.append(".".join(str(key + 1 if isinstance(key, int) else key) for key in keys))
    return place


def explain_syntax(message: str, text: str) -> str:
    """tomllib's message with the line that it names. R's way of writing values is the usual cause."""
    if not (place := re.search(r"at line (\d+)", message)):
        return message
    line = text.split("\n")[int(place[1]) - 1].strip("\r ")
    message += f": {line[:120]!r}"
    if message.startswith("Invalid value"):
        message += '. Values are written as true, false, 0.5, "text" and [1, 3].'
    return message
