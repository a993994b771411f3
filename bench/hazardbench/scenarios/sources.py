"""One way in to every source of replicates."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hazardbench import plugins
from hazardbench.errors import UserError
from hazardbench.records import Groups, Replicate
from hazardbench.scenarios.effects import draw_effects
from hazardbench.scenarios.generated import generate
from hazardbench.scenarios.real import real_cohort, real_matrix, validate
from hazardbench.scenarios.simulated import describe_columns, simulate
from hazardbench.scenarios.streams import Streams, content
from hazardbench.study import Generated, Scenario, Simulation, Validation
from hazardbench.study.design import Plasmode
from hazardbench.study.limits import check_eigenvalues, check_matrix


def make_replicate(scenario: Scenario, seed: int, replicate: int, folder: Path = Path()) -> Replicate:
    """Replicates count from 1. `folder` is the study's, where a user's generator may lie."""
    streams = Streams.of(scenario, seed, replicate)
    match scenario:
        case Simulation():
            return simulate(scenario, streams)
        case Generated():
            return generate(scenario, streams, folder)
        case Validation():
            return validate(scenario, streams)


@dataclass(frozen=True)
class Survey:
    """What is known of a scenario before any replicate is drawn."""

    key: str
    """A digest of all that decides its replicates: the seed, its content, its data and its code."""
    rows: int
    columns: int
    splits: int = 1
    notes: tuple[str, ...] = ()


def survey(scenario: Scenario, seed: int, folder: Path) -> Survey:
    """Read a scenario's files, and refuse it now if it cannot be drawn."""
    try:
        return _survey(scenario, seed, folder)
    except ValueError as error:
        raise UserError(f"scenario {scenario.name!r}: {error}") from error


def _survey(scenario: Scenario, seed: int, folder: Path) -> Survey:
    said = plugins.digest(seed, content(scenario))
    if isinstance(scenario, Validation):
        cohort = real_cohort(scenario.data)
        code = plugins.code_digest("hazardbench.cohort.preparation", folder)
        key = plugins.digest(said, code, _data_digest(cohort.groups, cohort.X, cohort.y, cohort.normal))
        return Survey(key, len(cohort.X), len(cohort.features), scenario.folds, cohort.notes)
    rows = scenario.n + scenario.n_test
    check_matrix(rows, getattr(scenario, "p", None) or 1)
    if isinstance(scenario, Generated):
        code = plugins.code_digest(scenario.generator.partition(":")[0], folder)
        return Survey(plugins.digest(said, code), rows, columns=1)
    p, _, groups = describe_columns(scenario)
    check_eigenvalues(scenario.covariates, p)
    draw_effects(scenario.effects, p, groups, Streams.of(scenario, seed, 1))
    if isinstance(scenario.covariates, Plasmode):
        matrix = real_matrix(scenario.covariates)
        return Survey(plugins.digest(said, _data_digest(groups, matrix.X)), rows, p, notes=matrix.notes)
    return Survey(said, rows, p)


def _data_digest(groups: Groups | None, *arrays: np.ndarray) -> str:
    """Of the data as read, so that it covers companion files and ignores a file's name and layout."""
    hashed = hashlib.sha256()
    for array in (*arrays, *(groups or {}).values()):
        hashed.update(str(array.shape).encode())
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()
