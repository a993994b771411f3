"""What holds for every estimator: invariances, awkward columns, clear errors and scikit-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.util import Surv

import sparsehazard as sh
from cox_cases import data_d, simulated

TIGHT = {"tol": 1e-7}
MODELS = {
    "lasso": sh.CoxLasso(**TIGHT),
    "elastic-net": sh.CoxElasticNet(**TIGHT),
    "elastic-net-0": sh.CoxElasticNet(alpha=0, n_lambdas=15, **TIGHT),
    "ridge": sh.CoxRidge(),
    "auto": sh.AutoCox(),
    "adaptive-lasso": sh.CoxAdaptiveLasso(**TIGHT),
    "mcp": sh.CoxMCP(**TIGHT),
    "scad": sh.CoxSCAD(**TIGHT),
    **{f"group-{penalty}": sh.GroupCox(penalty=penalty, **TIGHT) for penalty in ("lasso", "mcp", "scad", "cmcp")},
    "sgl": sh.SparseGroupCox(**TIGHT),
    "gsslasso": sh.GroupSpikeSlabCox(s0=[0.03, 0.1], **TIGHT),
    "pooled": sh.CoxLasso(criterion="pooled", **TIGHT),
    "coxboost": sh.CoxBoost(),
    "isis": sh.CoxISIS(),
    "survemvs": sh.SurvEMVS(**TIGHT),
    "cox-bma": sh.CoxBMA(),
    "weibull": sh.WeibullPH(),
    "stability": sh.StabilitySelection(),
    "univariate": sh.UnivariateCox(),
    "cox": sh.CoxPH(),
}
MONTE_CARLO = {"cox-bma": 0.05, "auto": 0.05}
"""How far the risks of an estimator that samples may move when its input is rearranged."""

every_model = pytest.mark.parametrize("name", MODELS)
few_seeds = settings(max_examples=3)
SEEDS = st.integers(0, 2**32 - 1)


def fit(name, X, y, groups=None, **options):
    model = clone(MODELS[name])
    if "groups" in model.get_params():
        model.set_params(groups=np.arange(X.shape[1]) // 3 if groups is None else groups)
    return model.set_params(**{key: value for key, value in options.items() if key in model.get_params()}).fit(X, y)


def assert_same_risks(name, first, second):
    np.testing.assert_allclose(first, second, atol=MONTE_CARLO.get(name, 1e-4) * max(1, np.abs(first).max()))


@every_model
@few_seeds
@given(seed=SEEDS)
def test_row_order_is_immaterial(name, seed):
    X, y = simulated(seed, p=12)
    rows = np.random.default_rng(seed).permutation(len(y))
    assert_same_risks(name, fit(name, X, y).predict(X), fit(name, X[rows], y[rows]).predict(X))


@every_model
@few_seeds
@given(seed=SEEDS)
def test_the_order_of_tied_rows_is_immaterial(name, seed):
    X, y = simulated(seed, p=12, tied=True)
    rows, folds = np.random.default_rng(seed).permutation(len(y)), np.arange(len(y)) % 5
    first, second = fit(name, X, y, cv=folds), fit(name, X[rows], y[rows], cv=folds[rows])
    assert_same_risks(name, first.predict(X), second.predict(X))


@every_model
@few_seeds
@given(seed=SEEDS)
def test_column_order_is_immaterial(name, seed):
    X, y = simulated(seed, p=12)
    columns = np.random.default_rng(seed).permutation(12)
    shuffled = fit(name, X[:, columns], y, groups=columns // 3)
    assert_same_risks(name, fit(name, X, y).predict(X), shuffled.predict(X[:, columns]))


@every_model
@few_seeds
@given(seed=SEEDS)
def test_the_units_of_columns_and_of_time_are_immaterial(name, seed):
    X, y = simulated(seed, p=12, tied=True)
    rng = np.random.default_rng(seed)
    moved = (X + rng.uniform(-1e5, 1e5, 12)) * rng.choice([-1, 1], 12) * 10 ** rng.uniform(-8, 8, 12)
    first, second = fit(name, X, y), fit(name, moved, Surv.from_arrays(y["event"], y["time"] * 365.25))
    assert_same_risks(name, first.predict(X), second.predict(moved))
    assert_same_risks(name, first.predict_survival(X, [0.5]), second.predict_survival(moved, [0.5 * 365.25]))


@every_model
def test_single_precision_sparse_and_integer_input_give_the_same_fit(name):
    X, y = simulated(0, p=12)
    X = np.round(X).clip(0, 2)
    expected = fit(name, X, y).predict(X)
    for other in (X.astype(np.float32), np.asfortranarray(X), X.astype(np.int8), sparse.csr_array(X), X.tolist()):
        other = np.array(other) if isinstance(other, list) else other
        assert_same_risks(name, expected, fit(name, other, y).predict(other))


@every_model
def test_constant_duplicated_and_nearly_constant_columns(name):
    X, y = simulated(1, n=150, p=9, effects=(1.2, -1.0))
    X[:, 3], X[:, 4], X[:, 5] = 0.1, X[:, 0], np.arange(150) == np.argsort(y["time"])[75]
    model = fit(name, X, y, tol=1e-3)
    assert model.converged_
    assert model.coef_[3] == 0
    assert not model.selected_[3]
    assert model.coef_[0] + model.coef_[4] == pytest.approx(1.2, abs=0.5)


@every_model
def test_one_column(name):
    X, y = simulated(2, n=200, p=1, effects=(1.0,))
    model = fit(name, X, y)
    assert model.coef_[0] == pytest.approx(1.0, abs=0.3)


@every_model
@pytest.mark.parametrize("size", [1e3, 1e12])
def test_an_extreme_outlier_in_an_idle_column(name, size):
    X, y = simulated(3, n=150, p=9)
    X[np.argsort(y["time"])[60], 7] = size
    model = fit(name, X, y, tol=1e-3)
    assert model.converged_
    assert model.selected_[:2].any()
    assert np.isfinite(model.predict_survival(X, [1.0])).all()


@every_model
def test_frames_are_matched_by_name_and_models_survive_pickling(name):
    X, y = simulated(4, p=6)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = pickle.loads(pickle.dumps(fit(name, frame, y)))
    values, coef = (model.transform_.transform(frame), model.score_coef_) if name == "auto" else (X, model.coef_)
    np.testing.assert_allclose(model.predict(frame), (values - values.mean(axis=0)) @ coef, atol=1e-12)
    np.testing.assert_array_equal(model.predict(frame[list("fedcba")].assign(id="x")), model.predict(frame))
    with pytest.raises(sh.InputError, match=r"lacks 1 .*'c'"):
        model.predict(frame.drop(columns="c"))


@every_model
def test_works_in_a_cross_validated_pipeline(name):
    X, y = simulated(5, n=150, p=6)
    assert cross_val_score(make_pipeline(StandardScaler(), MODELS[name]), X, y, cv=2).mean() > 0.65


@every_model
@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("time", -1, r"time is -1 in row 3"),
        ("time", np.nan, r"time is nan in row 3"),
        ("time", np.inf, r"time is inf in row 3"),
        ("x1", np.nan, r"NaN in row 3 \(from 0\), column 'x1'"),
        ("x1", np.inf, r"inf in row 3 \(from 0\), column 'x1'"),
        ("event", 2, r"values seen are \[0, 1, 2\]"),
    ],
)
def test_a_bad_value_is_named_with_its_place(name, field, value, message):
    X, y = data_d()
    frame, y = pd.DataFrame(X, columns=["x1", "x2"]), y.astype([("event", int), ("time", float)])
    if field == "x1":
        frame.loc[3, field] = value
    else:
        y[field][3] = value
    with pytest.raises(sh.InputError, match=message):
        fit(name, frame, y)


@every_model
def test_no_events_is_a_clear_error(name):
    X, y = data_d()
    y["event"] = False
    with pytest.raises(sh.InputError, match="no events"):
        fit(name, X, y)
