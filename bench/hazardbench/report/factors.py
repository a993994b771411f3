"""What `vary` varied: the factors of a set of scenarios, their names in print, and their columns in a CSV file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from hazardbench.store import Results

_LISTED = 8
_NAMES = {
    "covariates.rho": "Correlation",
    "censoring.rate": "Censoring",
    "effects.size": "Effect size",
    "effects.number": "Effects",
    "times.shape": "Shape",
}
_AXIS_TITLES = {"n": "Sample size, n", "p": "Variables, p"}
_FIXED_COLUMNS = {"scenario", "replicate", "method", "metric", "value", "status"}
_FIXED_COLUMNS |= {"mean", "sd", "mcse", "n", "failed", "published", "verdict"}

Settings = Mapping[str, Any]
"""A value for each key."""


def words(value: object) -> str:
    """A study file's value in running text. Of a path only the file's name is told."""
    match value:
        case {"kind": "own", "use": use, **rest}:
            return " ".join([use, words(rest.get("params", {}))]).strip()
        case {"kind": kind, **rest}:
            return f"{kind} ({words(rest)})" if rest else str(kind)
        case dict():
            return "; ".join(f"{key.replace('_', ' ')} {words(item)}" for key, item in value.items())
        case list() | tuple() if len(value) > _LISTED:
            return f"{words(value[:2])}, ..., {words(value[-1])}"
        case list() | tuple():
            items = ("-".join(map(str, item)) if isinstance(item, list) else words(item) for item in value)
            return ", ".join(items) or "none"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.12g}"
        case Path():
            return value.name
    return str(value)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True)
class Wording:
    """Keys and their values in print, by a study's labels."""

    labels: Mapping[str, str]

    def key(self, key: str) -> str:
        return self.labels.get(key) or _NAMES.get(key, key)

    def axis(self, keys: Sequence[str]) -> str:
        if len(keys) > 1:
            return ", ".join(map(self.key, keys))
        return self.labels.get(keys[0]) or _AXIS_TITLES.get(keys[0]) or self.key(keys[0])

    def value(self, key: str, value: object) -> str:
        text = words(value)
        plain = text.replace("-", "\u2212") if _is_number(value) else self.labels.get(text, text)
        return self.labels.get(f"{key}={text}", plain)

    def settings(self, settings: Settings) -> str:
        """As in "n = 100, p = 50". A value with a label of its own stands alone."""
        return ", ".join(
            self.labels.get(f"{key}={words(value)}") or f"{self.key(key)} = {self.value(key, value)}"
            for key, value in settings.items()
        )


@dataclass(frozen=True)
class Factor:
    """One key, or several that vary together."""

    keys: tuple[str, ...]
    levels: Sequence[Settings]
    """Numbers rise. Anything else is in the study's order."""
    level_of: dict[str, int]
    """By the name of a scenario, or of a method's row."""

    @classmethod
    def of(cls, keys: Sequence[str], settings: Mapping[str, Settings]) -> "Factor":
        own = {name: {key: one[key] for key in keys if key in one} for name, one in settings.items()}
        distinct = {repr(level): level for level in own.values()}
        levels = list(distinct.values())
        if len(keys) == 1 and all(_is_number(level.get(keys[0])) for level in levels):
            levels.sort(key=lambda level: level[keys[0]])
        places = {repr(level): place for place, level in enumerate(levels)}
        return cls(tuple(keys), levels, {name: places[repr(level)] for name, level in own.items()})

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def numbers(self) -> list[float]:
        """Its levels, if each is one number."""
        values = [level.get(self.keys[0]) for level in self.levels]
        return values if len(self.keys) == 1 and all(map(_is_number, values)) else []  # type: ignore[return-value]

    def is_called(self, name: str) -> bool:
        return {key.strip() for key in name.split(",")} <= set(self.keys)

    def texts(self, wording: Wording) -> list[str]:
        return [", ".join(wording.value(*pair) for pair in level.items()) for level in self.levels]


def factors_of(settings: Mapping[str, Settings]) -> list[Factor]:
    """The factors that tell these entries apart. Keys whose values do not meet in every combination are one factor."""
    factors: list[Factor] = []
    for key in dict.fromkeys(key for one in settings.values() for key in one):
        new = Factor.of([key], settings)
        paired = [old for old in factors if not _are_crossed(old, new)]
        if paired:
            place = factors.index(paired[0])
            factors = [old for old in factors if old not in paired]
            factors.insert(place, Factor.of([*(own for old in paired for own in old.keys), key], settings))
        elif len(new) > 1:
            factors.append(new)
    return factors


def _are_crossed(one: Factor, other: Factor) -> bool:
    met = {(level, other.level_of[name]) for name, level in one.level_of.items()}
    return met == set(product(range(len(one)), range(len(other))))


def with_factors(table: pd.DataFrame, results: Results) -> pd.DataFrame:
    """A table of scenarios and methods, and after it a column for each key that either varies.

    A key whose name is taken is called `scenario.KEY` or `method.KEY`, and so has the same name in every file.
    """
    methods = {method.name: method.varied for method in results.study.methods}
    varied = {
        "scenario": {scenario.name: scenario.varied for scenario in results.study.scenarios},
        "method": {row: methods[method] for row, method in results.method_of.items()},
    }
    columns: dict[str, pd.Series] = {}
    for noun, settings in varied.items():
        codes, names = pd.factorize(table[noun])
        for key in dict.fromkeys(key for one in settings.values() for key in one):
            title = key
            while title in _FIXED_COLUMNS or title in columns:
                title = f"{noun}.{title}"
            cells = pd.Series([_cell(settings[name].get(key)) for name in names], dtype=object)
            columns[title] = cells.take(codes).set_axis(table.index)
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis="columns")


def _cell(value: object) -> object:
    is_plain = value is None or isinstance(value, str) or _is_number(value)
    return value if is_plain else json.dumps(value, ensure_ascii=False)
