import tracemalloc

import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.base import clone

from cox_cases import frozen, reference_data, simulated, slow_likelihood
from sparsehazard import CoxPH, partial_likelihood
from sparsehazard.preprocessing import MISSING_GENOTYPE, CoxScreen

both_ties = pytest.mark.parametrize("ties", ["breslow", "efron"])


@both_ties
def test_an_adjusted_fit_with_weights_strata_entry_and_offsets_matches_coxph(ties):
    X, y, _ = reference_data("tied")
    r = frozen("survival_extended")
    X, rows = X[:, np.array(r["columns"]) - 1], {key: r[key] for key in ("strata", "entry", "offset")}
    step = CoxScreen(ties=ties).fit(X[:, :1], y, r["weight"], covariates=X[:, 1:], **rows)
    assert (step.coef_[0], step.standard_error_[0]) == pytest.approx((r[ties]["beta"][0], r[ties]["se"][0]))


@both_ties
@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("n_covariates", [0, 2])
def test_each_column_matches_its_own_cox_fit(ties, extended, n_covariates):
    X, y = simulated(0, n=300, p=42, tied=True)
    X[:, 5:20], Z = X[:, 5:20] > 1, X[:, 1 : 1 + n_covariates]
    X, place = np.delete(X, [1, 2], axis=1), np.arange(300)
    rows = {"sample_weight": place % 4, "strata": place % 3, "entry": y["time"] * (place % 5) / 5} if extended else {}
    step = CoxScreen(ties=ties, test="likelihood-ratio").fit(X, y, covariates=Z, **rows)
    fits = [CoxPH(ties=ties).fit(np.c_[x, Z], y, **rows) for x in X.T]
    null = partial_likelihood(y, Z @ CoxPH(ties=ties).fit(np.c_[Z, 0 * place], y, **rows).coef_[:-1], ties=ties, **rows)
    np.testing.assert_allclose(step.coef_, [fit.coef_[0] for fit in fits], atol=1e-6)
    np.testing.assert_allclose(step.standard_error_, [fit.standard_error_[0] for fit in fits], rtol=1e-5)
    ratios = [2 * (fit.log_likelihood_ - null) for fit in fits]
    np.testing.assert_allclose(step.p_value_, chi2.sf(ratios, 1), rtol=1e-5)


def test_the_wald_and_score_tests_follow_their_definitions():
    X, y = simulated(1, p=3, tied=True)
    wald = CoxScreen().fit(X, y)
    np.testing.assert_allclose(wald.p_value_, chi2.sf((wald.coef_ / wald.standard_error_) ** 2, 1))
    slopes = np.array([[x @ slow_likelihood(y, b * x)[1] for b in (-1e-5, 0, 1e-5)] for x in X.T])
    score = slopes[:, 1] ** 2 / ((slopes[:, 0] - slopes[:, 2]) / 2e-5)
    np.testing.assert_allclose(CoxScreen(test="score").fit(X, y).p_value_, chi2.sf(score, 1), rtol=1e-5)


def test_constant_aliased_separating_and_outlying_columns():
    X, y = simulated(2, p=7)
    X[:, 3], X[:, 4], X[:, 5] = 0.1, 2 * X[:, 0] - 1, y["time"] > np.median(y["time"])
    X[np.argsort(y["time"])[40], 6] = 7000
    step = CoxScreen(unpenalized=[0], test="likelihood-ratio").fit(X, y, offset=np.full(100, 1e3))
    assert step.coef_[[0, 3, 4]].tolist() == [0, 0, 0]
    assert step.p_value_[[0, 3, 4]].tolist() == [1, 1, 1]
    assert step.support_.tolist() == [True, True, True, False, False, True, False]
    assert step.coef_[5] < -10
    assert step.coef_[6] == pytest.approx(CoxPH().fit(X[:, [6, 0]], y).coef_[0])


def test_top_keeps_the_best_beside_the_unpenalised():
    X, y = simulated(3, n=300)
    assert CoxScreen(top=2, unpenalized=[9]).fit(X, y).get_support(indices=True).tolist() == [0, 1, 9]


def test_genotypes_are_screened_as_if_imputed_and_stay_one_byte():
    _, y = simulated(4, n=500)
    X = np.random.default_rng(4).integers(0, 3, (500, 40_000), dtype=np.int8)
    X[::7, ::2] = MISSING_GENOTYPE
    observed = np.ma.masked_equal(X[:, -20:], MISSING_GENOTYPE)
    imputed = CoxScreen().fit(np.where(observed.mask, observed.mean(axis=0), observed), y)
    tracemalloc.start()
    step = CoxScreen().fit(X, y)
    kept = step.transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(step.coef_[-20:], imputed.coef_, atol=1e-6)
    assert kept.dtype == np.int8
    assert kept.shape[1] == pytest.approx(0.005 * 40_000, rel=0.3)
    assert peak < X.nbytes / 2


@both_ties
@pytest.mark.parametrize("extended", [False, True])
def test_the_one_pass_series_agrees_with_newton_on_many_weak_columns(ties, extended):
    X, y = simulated(5, n=600, p=900, effects=(0.3,), tied=True)
    X[:, 300:500], X[:, 500:700] = X[:, 300:500] > 1.8, np.exp(X[:, 500:700]) * 1e4 + 1e6
    place = np.arange(600)
    rows = {"sample_weight": place % 4, "strata": place % 3, "entry": y["time"] * (place % 5) / 5, "offset": place % 2}
    step, rows = CoxScreen(ties=ties, test="likelihood-ratio"), rows if extended else {}
    series = clone(step).fit(X, y, **rows)
    newton = step.fit(X, y, covariates=np.zeros(600), **rows)  # with a covariate there is no series
    np.testing.assert_allclose(series.coef_ * X.std(axis=0), newton.coef_ * X.std(axis=0), atol=1e-6)
    np.testing.assert_allclose(series.standard_error_, newton.standard_error_, rtol=2e-5)
    np.testing.assert_allclose(chi2.isf(series.p_value_, 1), chi2.isf(newton.p_value_, 1), atol=1e-5)


def test_a_column_that_separates_the_outcome_passes_the_default_screen():
    X, y = simulated(0, effects=(0,))
    X[:, 4] = y["time"] <= np.sort(y["time"])[7]
    assert CoxScreen().fit(X, y).support_[4]
    assert np.flatnonzero(CoxScreen(top=1).fit(X, y).support_).tolist() == [4]
