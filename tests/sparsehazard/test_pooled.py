"""Cross-validation by pooled linear predictors, against its definition."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, ShuffleSplit

from cox_cases import simulated, slow_likelihood
from sparsehazard import CoxAdaptiveLasso, CoxBoost, CoxElasticNet, CoxLasso, GroupCox, GroupSpikeSlabCox, InputError

PATH = {"lambdas": [0.2, 0.08, 0.02], "tol": 1e-8}
FOLDS = np.arange(100) % 4


def by_definition(model, X, y, **per_row):
    """Fit each fold by itself, and predict its held-out rows from columns centred on all rows of their stratum."""
    weight, strata = per_row.get("sample_weight", np.ones(100)), per_row.get("strata", np.zeros(100))
    centred = X - [np.average(X, axis=0, weights=weight * (strata == one)) for one in strata]
    parts = []
    for fold in range(4):
        train = fold != FOLDS
        options = {name: values[train] for name, values in per_row.items()}
        coef = clone(model).set_params(cv=None).fit(X[train], y[train], **options).coef_path_
        parts.append(centred @ coef * ~train[:, None])
    risks = sum(parts).T + per_row.get("offset", 0)
    return [slow_likelihood(y, risk, weight=weight, strata=strata, entry=per_row.get("entry"))[0] for risk in risks]


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        CoxLasso(**PATH),
        CoxElasticNet(alpha=0, **PATH),
        GroupCox(np.arange(8) // 2, **PATH),
        GroupSpikeSlabCox(s0=[0.03, 0.1], tol=1e-8),
        CoxBoost(n_steps=5, penalty=300),
    ],
    ids=lambda model: type(model).__name__,
)
def test_it_is_the_likelihood_of_the_out_of_fold_predictors(model, extended):
    X, y = simulated(0, p=8, tied=True)
    rng, per_row = np.random.default_rng(0), {}
    if extended:
        per_row = {"sample_weight": rng.integers(4, size=100), "strata": rng.integers(3, size=100)}
        per_row |= {"entry": y["time"] * rng.uniform(0, 0.5, 100), "offset": rng.normal(size=100) / 3}
        X[:, 0] += 2 * per_row["strata"]
    pooled = clone(model).set_params(criterion="pooled", cv=FOLDS).fit(X, y, **per_row)
    expected = by_definition(model, X, y, **per_row)
    np.testing.assert_allclose(pooled.cvpl_path_, expected, atol=1e-3)
    np.testing.assert_array_equal(pooled.coef_, pooled.coef_path_[:, np.argmax(expected)])


def test_repeats_are_pooled_one_by_one():
    X, y = simulated(1, p=8)
    splits = [list(KFold(k, shuffle=True, random_state=k).split(X)) for k in (3, 5)]
    first, second, both = (
        CoxLasso(criterion="pooled", cv=cv, **PATH).fit(X, y).cvpl_path_ for cv in (*splits, splits[0] + splits[1])
    )
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-4)


def test_the_one_standard_error_rule_takes_the_error_of_cvpl():
    X, y = simulated(2, n=200)
    pooled = CoxLasso(criterion="pooled").fit(X, y)
    error = CoxLasso(lambdas=pooled.lambdas_).fit(X, y).cvpl_se_path_[pooled.cvpl_path_.argmax()]
    within = pooled.lambdas_[pooled.cvpl_path_ >= pooled.cvpl_ - error]
    assert pooled.with_rule("1se").lambda_ == within.max() > pooled.lambda_


def test_the_adaptive_lasso_finds_the_effects():
    assert CoxAdaptiveLasso(criterion="pooled").fit(*simulated(3, n=200)).selected_[:3].all()


@pytest.mark.parametrize(
    "options", [{"criterion": "pooled", "cv": ShuffleSplit(5, random_state=0)}, {"criterion": "lp"}]
)
def test_what_cannot_be_pooled_is_refused(options):
    with pytest.raises(InputError, match="criterion"):
        CoxLasso(**options).fit(*simulated(4))
