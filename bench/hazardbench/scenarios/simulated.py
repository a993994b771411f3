"""A replicate of a simulation, with simulated or real covariates."""

import numpy as np

from hazardbench.cohort.pathways import map_pathways
from hazardbench.errors import UserError
from hazardbench.records import Groups, Replicate, restrict
from hazardbench.scenarios.covariates import draw_covariates, own_groups
from hazardbench.scenarios.effects import draw_effects, mislabel
from hazardbench.scenarios.outcomes import draw_outcome
from hazardbench.scenarios.real import real_matrix
from hazardbench.scenarios.splits import make_split
from hazardbench.scenarios.streams import Streams
from hazardbench.study import Simulation
from hazardbench.study.design import Plasmode


def simulate(scenario: Simulation, streams: Streams) -> Replicate:
    rows = scenario.n + scenario.n_test
    p, features, groups = describe_columns(scenario)
    truth = draw_effects(scenario.effects, p, groups, streams)
    X = draw_covariates(scenario.covariates, rows, p, streams)
    support = np.flatnonzero(truth)
    y = draw_outcome((X[:, support] * truth[support]).sum(axis=1), scenario.times, scenario.censoring, streams)
    if groups and scenario.groups.wrong:
        groups = mislabel(groups, p, scenario.groups.wrong, streams)
    split = make_split(np.arange(rows) >= scenario.n, y, scenario, streams)
    return Replicate(X, y, (split,), truth, groups, features)


def describe_columns(scenario: Simulation) -> tuple[int, tuple[str, ...] | None, Groups | None]:
    """The number of columns, their names where they are real, and their true groups."""
    p, features, groups = scenario.p or 0, None, None
    if isinstance(scenario.covariates, Plasmode):
        matrix = real_matrix(scenario.covariates)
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
    spans = scenario.groups.spans(p) or own_groups(scenario.covariates).spans(p)
    groups = groups or {f"g{number}": np.arange(*span) for number, span in enumerate(spans, 1)} or None
    if scenario.groups.wrong and not groups:
        raise UserError("groups.wrong needs groups: give groups.size, groups.ranges or grouped covariates")
    return p, features, groups
