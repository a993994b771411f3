"""Input as pandas and scikit-learn users bring it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

import sparsehazard as sh
from cox_cases import simulated, slow_likelihood
from sparsehazard.preprocessing import CoxScreen, MeanImputer

X, y = simulated(0, p=6, tied=True)
FRAME = pd.DataFrame(X, columns=list("abcdef"))


@pytest.mark.parametrize("labels", [[7157, 672, 1, 2, 9, 10], ["age", 672, 1, 2, 9, 10]])
def test_columns_labelled_by_numbers_are_matched_by_name(labels):
    frame = FRAME.set_axis(labels, axis=1)
    model = sh.CoxLasso(unpenalized="672").fit(frame, y)
    np.testing.assert_array_equal(model.coef_, sh.CoxLasso(unpenalized=1).fit(X, y).coef_)
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(frame))
    np.testing.assert_array_equal(MeanImputer().fit(frame).transform(frame.iloc[:, ::-1]), X)


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (sh.CoxLasso(), "penalty_factor", [1, 9, 1, 0, 2, 1]),
        (sh.CoxLasso(), "unpenalized", [False, False, False, False, False, True]),
        (sh.GroupSpikeSlabCox(s0=0.01, cv=None), "init", [1.0, -1, 0, 0, 0, 0]),
        (sh.GroupCox(), "groups", ["x", "y", "y", None, None, "x"]),
    ],
)
def test_a_series_is_matched_to_the_columns_by_name(model, name, values):
    series = pd.Series(values, index=FRAME.columns).dropna().iloc[::-1]
    expected = clone(model).set_params(**{name: values}).fit(FRAME, y).coef_
    np.testing.assert_array_equal(clone(model).set_params(**{name: series}).fit(FRAME, y).coef_, expected)


def test_columns_of_mixed_types():
    male = X[:, 0] > 0
    mixed = FRAME.assign(a=male, d=pd.Categorical(male * 2), e=pd.array(range(100), "Int64"), f=X[:, 5].astype(object))
    np.testing.assert_allclose(sh.CoxLasso().fit(mixed, y).coef_, sh.CoxLasso().fit(mixed.astype(float), y).coef_)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.date_range("2020", periods=100), "column 'g' holds Timestamp"),
        (pd.to_timedelta(range(100), "D"), "column 'g' holds Timedelta"),
        (pd.Series([1, pd.NA] * 50, dtype=object), r"NaN in row 1 \(from 0\), column 'g'"),
    ],
)
def test_dates_and_missing_objects_are_named(column, message):
    with pytest.raises(sh.InputError, match=message):
        sh.CoxLasso().fit(FRAME.assign(g=column), y)


@pytest.mark.parametrize("order", [["status", "days"], ["days", "status"]])
def test_the_outcome_may_be_a_frame_in_either_order(order):
    outcome = pd.DataFrame({"status": y["event"].astype(int), "days": y["time"]})[order]
    assert sh.CoxPH().fit(X, outcome).score(X, outcome) == sh.CoxPH().fit(X, y).score(X, y)
    with pytest.raises(sh.InputError, match=r"values seen are \[1, 2\]"):
        sh.CoxPH().fit(X, outcome.assign(status=outcome.status + 1))


def test_gene_sets_may_name_columns_that_a_pipeline_drops():
    sets = {"first": ["a", "b", "unmeasured"], "second": ["c", "d", "e"], "third": ["f"]}
    pipeline = make_pipeline(CoxScreen(top=3), sh.GroupCox(sets)).set_output(transform="pandas")
    best = GridSearchCV(pipeline, {"coxscreen__top": [3]}, cv=2, error_score="raise").fit(FRAME, y).best_estimator_
    np.testing.assert_allclose(best[-1].coef_, sh.GroupCox([0, 0, 1]).fit(X[:, :3], y).coef_)


def test_splits_equal_their_fold_ids():
    splits = list(GroupKFold(4).split(X, groups=np.arange(100) // 5))
    ids = np.argmax([np.isin(range(100), test) for _, test in splits], axis=0)
    expected = sh.CoxLasso(cv=ids).fit(X, y).cvpl_path_
    for cv in (splits, iter(splits), [(ids != k, ids == k) for k in range(4)], np.array(list("abcd"))[ids]):
        np.testing.assert_array_equal(sh.CoxLasso(cv=cv).fit(X, y).cvpl_path_, expected)


@pytest.mark.parametrize(
    "model", [sh.CoxLasso(lambdas=0.03), sh.GroupCox([0, 0, 1, 1, 2, 2], lambdas=0.03), sh.GroupSpikeSlabCox(s0=0.1)]
)
def test_cvpl_with_weights_strata_entry_and_offset_is_that_of_separate_fits(model):
    rng, ids = np.random.default_rng(0), np.arange(100) % 4
    weight, strata, offset = rng.choice([0, 0.5, 1, 3], 100), rng.integers(3, size=100), rng.normal(size=100)
    entry = y["time"] * rng.uniform(0, 0.7, 100)

    def fit(rows, cv):
        others = {"strata": strata[rows], "entry": entry[rows], "offset": offset[rows]}
        return clone(model).set_params(cv=cv).fit(X[rows], y[rows], weight[rows], **others)

    def pl(rows, coef):
        return slow_likelihood(y[rows], (X @ coef + offset)[rows], "efron", weight[rows], strata[rows], entry[rows])[0]

    coefs = [fit(ids != k, None).coef_ for k in range(4)]
    expected = sum(pl(ids >= 0, coef) - pl(ids != k, coef) for k, coef in enumerate(coefs))
    assert fit(ids >= 0, ids).cvpl_ == pytest.approx(expected, abs=0.02)
