"""Sampling weights, and several rows a patient: robust errors, and selections that do not take weights for evidence."""

from dataclasses import replace

import numpy as np
import pytest
import sklearn
from scipy.stats import chi2
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.util import Surv

import sparsehazard as sh
from cox_cases import frozen, reference_data, simulated
from sparsehazard.likelihood.robust import with_effective_weights
from sparsehazard.preprocessing import CoxScreen


def sampled(y, weight, **per_row):
    return replace(sh.check_target(y, weight, **per_row), sampled=True)


def named(model):
    return type(model).__name__


def extended(patient):
    X, y, _ = reference_data("tied")
    r = frozen("survival_extended")
    target = sampled(y, r["weight"], strata=r["strata"], entry=r["entry"], offset=r["offset"], patient=patient)
    return X[:, np.array(r["columns"]) - 1], target


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("unit", ["rows", "patients"])
def test_errors_match_r_s_sandwich(ties, unit):
    model = sh.CoxPH(ties=ties).fit(*extended(np.arange(120) // 3 if unit == "patients" else None))
    np.testing.assert_allclose(model.coef_, frozen("survival_extended")[ties]["beta"], atol=1e-8)
    np.testing.assert_allclose(model.standard_error_, frozen("survival_robust")[ties][unit], atol=1e-8)


def test_weibull_errors_are_the_infinitesimal_jackknife_s():
    patient = np.arange(120) // 3
    X, target = extended(patient)

    def estimates(weight):
        model = sh.WeibullPH(tol=1e-12).fit(X, replace(target, weight=weight, sampled=False, patient=None))
        return np.append(model.coef_, model.shape_)

    moved = np.array([estimates(target.weight * (1 + 1e-6 * (patient == one))) for one in range(40)])
    expected = np.linalg.norm(moved - estimates(target.weight), axis=0) / 1e-6
    model = sh.WeibullPH().fit(X, target)
    np.testing.assert_allclose(np.append(model.standard_error_, model.shape_standard_error_), expected, rtol=1e-4)


def test_a_screen_s_statistics_are_capped_by_r_s_robust_score_test():
    X, target = extended(None)
    target = sampled(target.y, target.weight)
    counted = replace(with_effective_weights(target), sampled=False)
    robust = np.array(frozen("survival_robust")["score"])
    capped = []
    for test in ("wald", "likelihood-ratio", "score"):
        ours, plain = (chi2.isf(CoxScreen(test=test).fit(X, y).p_value_, 1) for y in (target, counted))
        np.testing.assert_allclose(ours, np.minimum(plain, robust), atol=2e-3)
        capped.extend(robust < plain - 0.1)
    assert any(capped)


def test_a_screen_is_robust_beside_covariates_in_any_units():
    X, y = simulated(0, n=200, p=12)
    target = sampled(y, np.exp(X[:, 0]))
    expected = CoxScreen().fit(X[:, 2:], target, covariates=X[:, :2]).p_value_
    mixed = CoxScreen().fit(X[:, 2:] + 5 * X[:, :1], target, covariates=X[:, :2] * [1e-5, 1e5]).p_value_
    np.testing.assert_allclose(mixed, expected, rtol=1e-4)


@pytest.mark.parametrize(
    "model",
    [sh.CoxPH(), sh.CoxLasso(), sh.CoxBMA(), sh.SurvEMVS(), sh.GroupSpikeSlabCox(), sh.UnivariateCox()],
    ids=named,
)
def test_the_scale_changes_nothing(model):
    X, y = simulated(1, n=150, p=15, effects=(0.8, -0.3))
    weight = np.random.default_rng(1).uniform(5, 15, 150)
    first, second = (clone(model).fit(X, sampled(y, weight * scale)) for scale in (1, 1e-3))
    np.testing.assert_allclose(first.coef_, second.coef_, atol=1e-4)
    np.testing.assert_array_equal(first.selected_, second.selected_)


def test_equal_weights_are_no_weights_and_plain_weights_are_counts():
    X, y = simulated(2)
    np.testing.assert_allclose(with_effective_weights(sampled(y, np.full(100, 7.0))).weight, 1)
    once, counted = sh.CoxPH().fit(X, y), sh.CoxPH().fit(X, y, np.full(100, 4))
    np.testing.assert_allclose(counted.standard_error_, once.standard_error_ / 2)


def noise(seed, kind):
    rng = np.random.default_rng(seed)
    X, y = simulated(seed, n=200, p=150, effects=(0,))
    match kind:
        case "uniform":
            return X, sampled(y, rng.uniform(5, 15, 200))
        case "log-normal":
            return X, sampled(y, rng.lognormal(0, 1, 200))
        case "by a covariate":  # some columns vary only where the weights are large
            heavy = X[:, 0] > 1
            X[:, 1:30] *= heavy[:, None]
            return X, sampled(y, np.where(heavy, 5, 1))
        case "case-cohort":
            event = y["time"] < np.median(y["time"])
            return X, sampled(Surv.from_arrays(event, y["time"]), np.where(event, 1, 10))
    twice = np.arange(200) // 2
    return X[twice], sh.check_target(y[twice], patient=twice)


@pytest.mark.parametrize("kind", ["uniform", "log-normal", "by a covariate", "case-cohort", "two rows a patient"])
@pytest.mark.parametrize("model", [sh.CoxBMA(fdr=0.05), sh.UnivariateCox(), sh.StabilitySelection()], ids=named)
def test_noise_is_seldom_selected(model, kind):
    counts = [clone(model).fit(*noise(seed, kind)).selected_.sum() for seed in range(8)]
    assert sum(counts) <= (4 if isinstance(model, sh.StabilitySelection) else 1)


def test_columns_that_vary_only_where_weights_are_large_need_more_than_effective_weights():
    X, y = simulated(0, n=1500, p=800, effects=(0,))
    heavy = np.arange(1500) < 45
    target = sampled(y, np.where(heavy, 7, 1))
    X *= heavy[:, None]
    assert sh.UnivariateCox().fit(X, replace(with_effective_weights(target), sampled=False)).selected_.any()
    assert not sh.UnivariateCox().fit(X, target).selected_.any()
    assert sh.CoxBMA().fit(X, target).model_size_ < 0.5


@pytest.mark.parametrize("model", [sh.CoxBMA(fdr=0.05), sh.UnivariateCox(), sh.StabilitySelection()], ids=named)
def test_effects_are_still_found(model):
    X, y = simulated(3, n=400, p=100, effects=(0.8, -0.8))
    model = clone(model).fit(X, sampled(y, np.random.default_rng(3).lognormal(0, 0.7, 400)))
    assert np.flatnonzero(model.selected_).tolist() == [0, 1]


def test_score_takes_weights_and_serves_a_routed_search():
    X, y = simulated(4, p=4)
    weight = np.arange(100) % 3
    model, repeated = sh.CoxPH().fit(X, y), np.repeat(np.arange(100), weight)
    assert model.score(X, y, weight) == pytest.approx(model.score(X[repeated], y[repeated]))
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), sh.CoxPH())
        assert pipeline.fit(X, y).score(X, y) == pytest.approx(model.score(X, y))
        assert GridSearchCV(pipeline, {"coxph__ties": ["efron", "breslow"]}, cv=2).fit(X, y).best_score_ > 0.6
