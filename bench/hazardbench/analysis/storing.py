"""From a method's fit on all rows to its model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hazardbench.analysis.model import Depth, Model, Scale, StepHazard, Transform, WeibullHazard
from hazardbench.cohort import CohortSpec
from hazardbench.cohort.dataset import TargetColumns
from hazardbench.cohort.features import as_floats
from hazardbench.cohort.steps import Step
from hazardbench.learners.answers import Fitted, breslow_baseline
from hazardbench.learners.estimators import own_baseline, own_scores
from hazardbench.learners.task import Task
from hazardbench.metrics.measures import tertile_cut_offs
from hazardbench.records import Dataset, Floats, Indices
from sparsehazard.estimators.base import centred_risk
from sparsehazard.estimators.weibull.likelihood import WeibullBaseline
from sparsehazard.inputs.moments import column_means
from sparsehazard.preprocessing import ColumnFilter, CountNormalizer

_MAIN_SCALES, _OTHER_SCALES = 30, 70


def store(
    fitted: Fitted,
    alone: Fitted | None,
    name: str,
    spec: CohortSpec,
    cohorts: Sequence[Dataset],
    dense: bool,
    horizons: Floats,
) -> Model | None:
    """The model of any method whose risks follow from its coefficients. `alone` is that of the covariates."""
    task, parts, train_risk = fitted.task, fitted.parts, fitted.parts.train_risk
    scorer, coef = own_scores(fitted.estimator) or (None, parts.coef)
    if coef is None or train_risk is None or parts.selected is None:
        return None
    X = scorer.transform(task.X) if scorer else task.X
    mean = column_means(X, task.target.weight)
    if not np.allclose(centred_risk(X, mean, coef) + task.target.offset, train_risk, atol=1e-3):
        return None
    used = np.flatnonzero(coef[: task.columns.size])
    counted, columns = np.r_[used, np.arange(task.columns.size, coef.size)], task.columns[used]
    names, spread = np.array(task.data.names, dtype=object)[columns], X[:, used].std(axis=0, dtype=float)
    learned, depth = task.preparation.learned, _depth(task)
    steps = [one for one in learned if not isinstance(one.transformer, ColumnFilter | CountNormalizer)]
    main = columns[np.argsort(-np.abs(spread * coef[used]))[:_MAIN_SCALES]]
    return Model(
        method=name,
        prepare=list(spec.prepare),
        features=list(names),
        unselected=[] if dense else list(names[~parts.selected[used]]),
        spread=spread.tolist(),
        dense=dense,
        aligned=len(cohorts) > 1,
        scales=_scales(task.data, main, depth),
        depth=depth,
        covariate_scales=Scale.of_columns(pd.DataFrame(task.data.covariates).select_dtypes("number")),
        transforms=[Transform.of(one.step, one.transformer, np.searchsorted(one.columns, columns)) for one in steps],
        scores=Transform.of(Step("scores", {}), scorer, counted) if scorer else None,
        covariates=task.covariates,
        held=task.held[task.columns.size :].tolist() if task.holds_shrunk else [],
        design=TargetColumns.of(spec),
        coef=coef[counted].tolist(),
        mean=mean[counted].tolist(),
        baseline=baseline_of(fitted, train_risk),
        longest_time=cohorts[0].target.time.max(),
        cut_offs=tertile_cut_offs(train_risk),
        horizons=horizons[horizons <= cohorts[0].target.time.max()].tolist(),
        covariate_coef=(alone.parts.coef + alone.task.held)[alone.task.columns.size :].tolist() if alone else [],
    )


def _depth(task: Task) -> Depth | None:
    for one in task.preparation.learned:
        if isinstance(one.transformer, CountNormalizer):
            reference = pd.Series(one.transformer.reference_, np.take(task.data.names, one.columns))
            return Depth(settings=one.step.settings, reference=reference.dropna().to_dict())
    return None


def _scales(data: Dataset, main: Indices, depth: Depth | None) -> dict[str, Scale]:
    columns = np.union1d(main, np.linspace(0, data.X.shape[1] - 1, _OTHER_SCALES).astype(np.intp))
    X = depth.apply(data.X, data.names) if depth else data.X
    return Scale.of_columns(pd.DataFrame(as_floats(X[:, columns]), columns=np.take(data.names, columns)))


def baseline_of(fitted: Fitted, train_risk: Floats) -> StepHazard | WeibullHazard:
    baseline: Any = own_baseline(fitted.estimator) or breslow_baseline(fitted.task, train_risk)
    if isinstance(baseline, WeibullBaseline):
        with_events = {name: level for name, level in baseline.levels.items() if level > -np.inf}
        return WeibullHazard(shape=baseline.shape, strata=with_events)
    return StepHazard(strata={name: (at.tolist(), log.tolist()) for name, (at, log) in baseline.steps.items()})
