"""Data sets that are drawn: from a scenario's components, or by a user's generator."""

import copy
import random
from collections.abc import Mapping
from inspect import signature
from pathlib import Path

import numpy as np

from hazardbench import plugins
from hazardbench.cohort import make_dataset
from hazardbench.cohort.pathways import map_pathways
from hazardbench.errors import UserError
from hazardbench.records import Dataset, Groups, Truth, restrict
from hazardbench.simulate.outcomes import cox_limit, draw_target
from hazardbench.streams import Streams
from hazardbench.study import Generated, Simulation
from sparsehazard import InputError, Target

_NEEDED = {"X", "time", "event"}
_OPTIONAL = set(signature(make_dataset).parameters) - {"X", "y"}


def simulate(scenario: Simulation, streams: Streams) -> Dataset:
    p, features, groups = describe_columns(scenario)
    coef = scenario.effects.draw(p, groups, streams)
    support, parts = coef != 0, [(scenario.n + scenario.n_test, streams)]
    if streams.varied & {"n", "n_test"} and not features:  # Either number of rows then leaves the other rows alone.
        parts = [(scenario.n, streams), (scenario.n_test, streams.part("test"))]
    blocks = [scenario.covariates.draw(rows, p, own.rng("covariates"), streams) for rows, own in parts]
    etas = [(block[:, support] * coef[support]).sum(axis=1) for block in blocks]
    drawn = [
        draw_target(eta, scenario.times, scenario.censoring, own) for eta, (_, own) in zip(etas, parts, strict=True)
    ]
    X = blocks[0] if len(blocks) == 1 else np.vstack(blocks)
    target = Target.of(np.concatenate([one.event for one in drawn]), np.concatenate([one.time for one in drawn]))
    if not scenario.has_nominal_truth:
        coef = coef * cox_limit(np.concatenate(etas), scenario.times, scenario.censoring, streams)
    if groups and scenario.groups.wrong:
        groups = scenario.groups.mislabel(groups, p, streams)
    return Dataset(X, target, features=features, groups=groups, truth=Truth(support, coef))


def describe_columns(scenario: Simulation) -> tuple[int, tuple[str, ...] | None, Groups | None]:
    """The number of columns, their names where they are real, and their true groups."""
    p, features, groups = scenario.p or 0, None, None
    if matrix := scenario.covariates.real_matrix():
        (rows, columns), wanted = matrix.X.shape, scenario.n + scenario.n_test
        p = p or columns
        if wanted > rows or p > columns:
            raise UserError(
                f"{scenario.covariates.path.name} has {rows} samples and {columns} features, "
                f"but n + n_test is {wanted} and p is {p}"
            )
        scenario.check_columns(p)
        features = matrix.features[:p]
        if scenario.groups.path:
            groups = restrict(map_pathways(scenario.groups.path, matrix.features, matrix.aliases), np.arange(p))
    spans = scenario.groups.spans(p) or scenario.covariates.layout().spans(p)
    groups = groups or {f"g{number}": np.arange(*span) for number, span in enumerate(spans, 1)} or None
    if scenario.groups.wrong and not groups:
        raise UserError("groups.wrong needs groups: give groups.size, groups.ranges or grouped covariates")
    return p, features, groups


def generate(scenario: Generated, streams: Streams, folder: Path) -> Dataset:
    """Call `generator(rows, rng, **params)`. Its last `n_test` rows are the test rows."""
    rows, generator = scenario.n + scenario.n_test, plugins.load(scenario.generator, folder)
    random.seed(streams.integer("generator"))
    np.random.seed(streams.integer("generator"))
    with plugins.scope(scenario.generator, folder):
        made = generator(rows, streams.rng("generator"), **copy.deepcopy(scenario.params))

    def require(holds: object, what: str) -> None:
        if not holds:
            raise UserError(f"{scenario.generator} must return {what}")

    is_dict = isinstance(made, Mapping) and _NEEDED <= set(made) <= _NEEDED | _OPTIONAL
    require(is_dict, f"a dict with X, time and event, and optionally {', '.join(sorted(_OPTIONAL))}")
    time, event = (np.array(made[name], dtype=float) for name in ("time", "event"))
    require(time.shape == (rows,), f"n + n_test = {rows} times")
    require(event.shape == (rows,) and np.isin(event, (0, 1)).all(), f"{rows} events, each true or false")
    try:
        data = make_dataset(made["X"], Target.of(event == 1, time).y, **{key: made[key] for key in _OPTIONAL & {*made}})
    except InputError as error:
        raise UserError(f"in what {scenario.generator} returned, {error}") from None
    if (patient := data.target.patient) is not None:
        require(not np.isin(patient[scenario.n :], patient[: scenario.n]).any(), "other patients in its test rows")
    return data
