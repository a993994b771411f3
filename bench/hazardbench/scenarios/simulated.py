"""A data set that is drawn from a scenario's components."""

from dataclasses import dataclass, replace

import numexpr
import numpy as np
import pandas as pd
from scipy.optimize import brentq

from hazardbench.cohort.pathways import map_pathways
from hazardbench.errors import UserError
from hazardbench.records import Dataset, Floats, Groups, Truth, restrict, stack
from hazardbench.simulate.censoring import cox_limit, draw_target
from hazardbench.streams import Streams
from hazardbench.study import Simulation
from sparsehazard import Target
from sparsehazard.likelihood.concordance import estimate_concordance

_SCALING_ROWS = 4000
_scales: dict[tuple[Streams, str], float] = {}


@dataclass(frozen=True)
class _Rows:
    """Some rows of a simulation, before their times are drawn."""

    X: Floats
    clinical: dict[str, Floats]
    of_effects: Floats
    of_covariates: Floats
    """The two parts of the linear predictor."""


def simulate(scenario: Simulation, streams: Streams) -> Dataset:
    p, features, groups = describe_columns(scenario)
    support, coef = scenario.effects.draw(scenario.width(p), groups, streams)
    sizes = [(scenario.n, scenario.n_test, streams)]
    if streams.varied & {"n", "n_test"} and not features:  # Either number of rows then leaves the other rows alone.
        sizes = [(scenario.n, 0, streams), (0, scenario.n_test, streams.part("test"))]
    parts = [_draw_rows(scenario, p, coef, n, n_test, own, streams) for n, n_test, own in sizes]
    scale = _scale_to_c_index(scenario, p, coef, streams) if scenario.effects.c_index else 1.0
    etas = [scale * rows.of_effects + rows.of_covariates for rows in parts]
    target = stack([_observe(scenario, eta, n, own) for eta, (n, _, own) in zip(etas, sizes, strict=True)])
    if not (scenario.has_nominal_truth or scenario.effects.formula):
        scale *= cox_limit(np.concatenate(etas), scenario.times, scenario.censoring, streams)
    for name in scenario.effects.formula_names - parts[0].clinical.keys():
        support[int(name[1:]) - 1] = True

    X = parts[0].X if len(parts) == 1 else np.vstack([rows.X for rows in parts])
    if scenario.missing:
        X[streams.rng("missing").random(X.shape) < scenario.missing] = np.nan
    if groups and scenario.groups.wrong:
        groups = scenario.groups.mislabel(groups, p, streams)
    data = Dataset(
        X=X,
        target=target,
        covariates=pd.concat([pd.DataFrame(rows.clinical) for rows in parts]) if scenario.clinical else None,
        features=features,
        groups=groups,
        truth=Truth(support, None if scenario.effects.formula else scale * coef),
        prepare=("clip:skip=true",) if scenario.missing else None,
    )
    if not (factors := [one.name for one in scenario.clinical if one.interacts]):
        return data
    names = [*data.names[:p], *(f"{name}:{factor}" for factor in factors for name in data.names[:p])]
    blocks = dict(zip(["main effects", *factors], np.arange(len(names)).reshape(-1, p), strict=True))
    return replace(data, features=tuple(names), blocks=blocks)


def _draw_rows(
    scenario: Simulation, p: int, coef: Floats, n: int, n_test: int, own: Streams, streams: Streams
) -> _Rows:
    """`own` are the streams of these rows, and `streams` those of the whole replicate."""
    X, shift = scenario.covariates.draw(n + n_test, p, own.rng("covariates"), streams), scenario.shift
    if shift and shift.of == "patients":
        shift.apply(X[n:], streams)
    clinical = {one.name: one.draw(len(X), own) for one in scenario.clinical}

    def with_products(X: Floats) -> Floats:
        factors = [clinical[one.name] - one.mean for one in scenario.clinical if one.interacts]
        return np.hstack([X, *(X * factor[:, None] for factor in factors)]) if factors else X

    used = np.flatnonzero(coef)
    of_effects = (with_products(X)[:, used] * coef[used]).sum(axis=1)
    if formula := scenario.effects.formula:
        columns = {name: X[:, int(name[1:]) - 1] for name in scenario.effects.formula_names - clinical.keys()}
        of_effects += numexpr.evaluate(formula, columns | clinical, {})
        if not np.isfinite(of_effects).all():
            raise UserError(f"the formula {formula!r} is not finite in every row")
    if shift and shift.of == "measurements":
        shift.apply(X[n:], streams)
    of_covariates = sum((one.effect * clinical[one.name] for one in scenario.clinical), np.zeros(len(X)))
    return _Rows(with_products(X), clinical, of_effects, of_covariates)


def _observe(scenario: Simulation, eta: Floats, n: int, streams: Streams) -> Target:
    """The test rows' own censoring meets the same event times."""
    target = draw_target(eta, scenario.times, scenario.censoring, streams)
    if scenario.test_censoring:
        tested = draw_target(eta, scenario.times, scenario.test_censoring, streams)
        target.time[n:], target.event[n:] = tested.time[n:], tested.event[n:]
    return target


def _scale_to_c_index(scenario: Simulation, p: int, coef: Floats, streams: Streams) -> float:
    """The factor on the effects that gives the wanted concordance on other rows, without censoring or late entry."""
    streams = (streams if scenario.effects.redraw else streams.shared).part("c-index")
    key = streams, scenario.model_dump_json()
    if key not in _scales:
        draws = [streams.part(str(k)) for k in range(-(-_SCALING_ROWS // scenario.n))]
        parts = (_draw_rows(scenario, p, coef, scenario.n, 0, own, streams) for own in draws)
        effects, covariates = np.tile(np.hstack([(rows.of_effects, rows.of_covariates) for rows in parts]), 4)

        # At the largest scales that are tried, some rows would never live to enter.
        times = scenario.times.model_copy(update={"late_entry": None})

        def excess(scale: float) -> float:
            events = times.follow(eta := scale * effects + covariates, streams.rng("times"))
            seen = replace(events, event=np.isfinite(events.time), time=np.minimum(events.time, 1e300), patient=None)
            return estimate_concordance(seen, eta).value - scenario.effects.c_index

        least, most = np.array([1e-3, 20]) / (effects.std() or np.nan)
        if np.isnan(most) or not excess(least) < 0 < excess(most):
            raise UserError(f"no scale of these effects gives a C-index of {scenario.effects.c_index:g}")
        _scales.clear()
        _scales[key] = brentq(excess, least, most, rtol=1e-3)
    return _scales[key]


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
