"""The current results of a folder, by name."""

import json
import math
import shlex
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.records import Fit, row_name
from hazardbench.store.database import OK, Contents, Store, open_store
from hazardbench.store.packing import unpack
from hazardbench.study import Scenario, Study


@dataclass(frozen=True)
class Failure:
    scenario: str
    replicate: int
    method: str
    """The method's name, or the row's where only that row did not converge."""
    status: str
    message: str
    command: str
    """Replays this one fit."""


@dataclass(frozen=True)
class Results:
    directory: Path
    contents: Contents
    table: pd.DataFrame
    """The columns of results.csv, in the study's order. The text columns are categorical."""
    failures: list[Failure]
    method_of: dict[str, str]
    """The method that each row belongs to."""

    @property
    def study(self) -> Study:
        return self.contents.study

    @property
    def versions(self) -> dict[str, str]:
        return self.contents.versions

    def fits(self, scenario: str, row: str) -> Iterator[tuple[int, list[Fit]]]:
        """Each replicate's number and its fits, one a split. Replicates that failed are left out."""
        method = self.method_of.get(row, "")
        if (scenario, method) not in self.contents.cells:
            return
        suffix = row.removeprefix(method).removeprefix(".")
        source = next(one for one in self.study.scenarios if one.name == scenario)
        with open_store(self.directory) as store:
            for replicate, blob in _current(store, self.contents, "replicate, fits", source, method):
                if blob and (fits := unpack(blob).get(suffix)):
                    yield replicate, fits

    def by_split(self, scenarios: Iterable[Scenario]) -> pd.DataFrame:
        """One column a metric, indexed by scenario, method, replicate and split. Format 1 has none."""
        values: dict[tuple[str, str, int, int], dict[str, float]] = {}
        cells = set(self.contents.cells)
        with open_store(self.directory) as store:
            for one, method in product(scenarios if store.format > 1 else (), self.contents.method_keys):
                if (one.name, method) not in cells:
                    continue
                for replicate, text in _current(store, self.contents, "replicate, splits", one, method):
                    for suffix, splits in json.loads(text).items():
                        values |= {(one.name, row_name(method, suffix), replicate, k): x for k, x in enumerate(splits)}
        index = pd.MultiIndex.from_tuples(values, names=["scenario", "method", "replicate", "split"])
        return pd.DataFrame(list(values.values()), index)


def read_results(directory: Path | str) -> Results:
    """What the last run into a folder asked for, as far as it is there. Nothing stale is included."""
    directory = Path(directory)
    lines, failures, method_of = Lines(), [], {}
    with open_store(directory) as store:
        contents = store.contents()
        sources = {one.name: one for one in contents.study.scenarios}
        for scenario, method in contents.cells:
            for replicate, message, scores in _scores(store, contents, sources[scenario], method):
                for suffix, (status, values) in scores.items():
                    method_of[row_name(method, suffix)] = method
                    lines.add(scenario, replicate, row_name(method, suffix), status, values)
                failed = {
                    row_name(method, suffix) if values else method: status
                    for suffix, (status, values) in scores.items()
                    if status != OK
                }
                for name, status in failed.items():
                    command = _replay(directory, scenario, replicate, method)
                    failures.append(Failure(scenario, replicate, name, status, message, command))
    return Results(directory, contents, lines.frame(), failures, method_of)


def _current(store: Store, contents: Contents, columns: str, scenario: Scenario, method: str) -> Iterator[tuple]:
    keys = contents.scenario_keys[scenario.name], contents.method_keys[method]
    for metrics, fitted, *row in store.rows(
        f"metrics, fits IS NOT NULL, {columns}", *keys, contents.study.replicates_of(scenario)
    ):
        if metrics == contents.metrics_key or not fitted:
            yield tuple(row)


def _scores(store: Store, contents: Contents, scenario: Scenario, method: str) -> Iterator[tuple[int, str, dict]]:
    """A failed fit gets an empty entry for each row of its method, and so comes once all are known."""
    suffixes, failed = dict.fromkeys(contents.suffixes[method]), []
    for replicate, status, message, text in _current(
        store, contents, "replicate, status, message, scores", scenario, method
    ):
        if scores := json.loads(text):
            suffixes |= dict.fromkeys(scores)
            yield replicate, message, scores
        else:
            failed.append((replicate, status, message))
    for replicate, status, message in failed:
        yield replicate, message, dict.fromkeys(suffixes or [""], (status, {}))


def _replay(directory: Path, scenario: str, replicate: int, method: str) -> str:
    options = [f"--scenario={scenario}", f"--replicate={replicate}", f"--method={method}"]
    return shlex.join(["hazardbench", "replay", str(directory), *options])


class Lines:
    """A long table gathered as codes, at 28 bytes a line."""

    def __init__(self) -> None:
        self.names: dict[str, dict[str, int]] = {name: {} for name in ("scenario", "method", "metric", "status")}
        self.codes = {name: array("i") for name in (*self.names, "replicate")}
        self.values = array("d")

    def add(self, scenario: str, replicate: int, method: str, status: str, values: dict[str, float]) -> None:
        values = values or {"": math.nan}  # A failed fit leaves one line for each row, with no metric.
        for column, name in (("scenario", scenario), ("method", method), ("status", status)):
            self.codes[column].extend([self._code(column, name)] * len(values))
        self.codes["metric"].extend([self._code("metric", name) for name in values])
        self.codes["replicate"].extend([replicate] * len(values))
        self.values.extend(values.values())

    def _code(self, column: str, name: str) -> int:
        return self.names[column].setdefault(name, len(self.names[column]))

    def frame(self) -> pd.DataFrame:
        columns = {name: pd.Categorical.from_codes(self.codes[name], list(self.names[name])) for name in self.names}
        frame = pd.DataFrame(columns | {"replicate": np.array(self.codes["replicate"]), "value": self.values})
        order = np.lexsort((self.codes["replicate"], self.codes["scenario"]))
        return (
            frame[["scenario", "replicate", "method", "metric", "value", "status"]].take(order).reset_index(drop=True)
        )
