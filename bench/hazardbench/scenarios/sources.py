"""One way in to every source of replicates."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from hazardbench import bridge, plugins
from hazardbench.cohort import CohortSpec, read_dataset
from hazardbench.cohort.pooling import pool
from hazardbench.errors import UserError
from hazardbench.learners import demands
from hazardbench.records import Dataset, Replicate, Truth, data_digest
from hazardbench.scenarios.generated import generate
from hazardbench.scenarios.simulated import describe_columns, simulate
from hazardbench.simulate.censoring import draw_target
from hazardbench.streams import Streams, content
from hazardbench.study import Generated, Scenario, Simulation, Validation
from hazardbench.study.limits import check_matrix
from sparsehazard import Target

_KEPT_BYTES = 2**26
_read: dict[tuple[object, ...], Dataset] = {}


def make_replicate(scenario: Scenario, seed: int, replicate: int, folder: Path = Path()) -> Replicate:
    """Replicates count from 1. `folder` is the study's, where a user's generator may lie."""
    streams = Streams.of(scenario, seed, replicate)
    if isinstance(scenario, Validation):
        data = _dataset(scenario)
        return scenario.plan.replicate(_permuted(data, streams) if scenario.permute else data, streams)
    data = simulate(scenario, streams) if isinstance(scenario, Simulation) else generate(scenario, streams, folder)
    return scenario.split(data, [np.arange(len(data.X)) >= scenario.n], streams)


def _permuted(data: Dataset, streams: Streams) -> Dataset:
    """An offset predicts, as a covariate does, and so stays with its row."""
    shuffled = data.target[streams.rng("permutation").permutation(len(data.X))]
    return replace(data, target=replace(shuffled, offset=data.target.offset))


def _dataset(scenario: Validation) -> Dataset:
    tested = _cohort(scenario.data)
    if not scenario.train:
        return tested
    data = pool([*map(_cohort, scenario.train.values()), tested])
    return replace(data, external=np.arange(len(data.X)) >= len(data.X) - len(tested.X))


def _cohort(spec: CohortSpec) -> Dataset:
    """The latest are kept, as far as there is room, and read again once a file has changed."""
    key = spec.model_dump_json(), *(path.stat().st_mtime_ns for path in spec.files.values() if path.exists())
    if key not in _read:
        while sum(data.X.nbytes for data in _read.values()) > _KEPT_BYTES:
            del _read[next(iter(_read))]
        _read[key] = read_dataset(spec)
    return _read[key]


@dataclass(frozen=True)
class Survey:
    """What is known of a scenario before it is run."""

    key: str
    """A digest of all that decides its replicates: the seed, its content, its data and the code that draws them."""
    rows: int
    columns: int
    splits: int = 1
    demands: frozenset[str] = frozenset()
    """What a method must be able to take."""
    notes: tuple[str, ...] = ()


def survey(scenario: Scenario, seed: int, folder: Path) -> Survey:
    """Read a scenario's files, and refuse it now if it cannot be drawn. No user's code is run."""
    try:
        return _survey(scenario, seed, folder)
    except ValueError as error:
        raise UserError(f"scenario {scenario.name!r}: {error}") from error


def _survey(scenario: Scenario, seed: int, folder: Path) -> Survey:
    said = plugins.digest(Streams.of(scenario, seed, 0).scenario, seed, content(scenario), _own_code())
    if scenario.plug_ins:
        said = plugins.digest(said, *(bridge.code_digest(one, folder) for one in scenario.plug_ins))
    if isinstance(scenario, Validation):
        first = make_replicate(scenario, seed, 1)
        data, notes = first.data, () if scenario.train else first.data.notes
        key = plugins.digest(said, data_digest(data, data.X, first.y, data.normal))
        return Survey(key, len(data.X), len(data.names), len(first.splits), demands(data), notes)
    rows = scenario.n + scenario.n_test
    if isinstance(scenario, Generated):
        check_matrix(rows, 1)
        return Survey(said, rows, columns=1)
    check_matrix(rows, scenario.width(scenario.p or 1))
    p, _, groups = describe_columns(scenario)
    scenario.covariates.check(p)
    found, streams = Survey(said, rows, scenario.width(p)), Streams.of(scenario, seed, 1)
    if matrix := scenario.covariates.real_matrix():
        real = Dataset(matrix.X, Target.of(np.ones(1, dtype=bool), np.ones(1)), groups=groups)
        found = replace(found, key=plugins.digest(said, data_digest(real, matrix.X)), notes=matrix.notes)
    if scenario.plug_ins:
        return found
    # Drawing the times shows a design that cannot be drawn, and what a method must take. It needs no features.
    scenario.effects.draw(scenario.width(p), groups, streams)
    target = draw_target(np.zeros(rows), scenario.times, scenario.censoring, streams)
    return replace(found, demands=frozenset(target.options))


@lru_cache(maxsize=1)
def _own_code() -> str:
    return plugins.digest(*(plugins.code_digest(one.__module__, Path()) for one in (simulate, generate, pool)))


def true_effects(scenario: Scenario, seed: int, replicate: int, folder: Path) -> Truth | None:
    """Plain effects are drawn without their matrix, which costs far more."""
    if isinstance(scenario, Validation):
        return None
    if isinstance(scenario, Simulation) and scenario.has_nominal_truth:
        effects = scenario.effects
        if not (effects.c_index or effects.formula):
            p, _, groups = describe_columns(scenario)
            return Truth(*effects.draw(scenario.width(p), groups, Streams.of(scenario, seed, replicate)))
    return make_replicate(scenario, seed, replicate, folder).data.truth
