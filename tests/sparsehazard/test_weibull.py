import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from statsmodels.tools.numdiff import approx_hess

from cox_cases import data_d, frozen, reference_data, simulated
from emvs_twin import weibull_likelihood
from sparsehazard import InputError, SurvEMVS, WeibullPH

both_fits = pytest.mark.parametrize(
    "unpenalised", [lambda p: WeibullPH(), lambda p: SurvEMVS(unpenalized=range(p), tol=1e-9)], ids=["ml", "em"]
)


@both_fits
def test_data_set_d(unpenalised):
    model = unpenalised(2).fit(*data_d())
    found = [model.shape_, *model.coef_, model.log_likelihood_]
    np.testing.assert_allclose(found, [2.191467, 0.969264, 0.927821, -19.399724], atol=1e-6)


@both_fits
@pytest.mark.parametrize("version", ["untied", "tied"])
def test_coefficients_and_curves_match_survreg(unpenalised, version):
    X, y, _ = reference_data(version)
    saved = frozen(f"survival_{version}")
    X, r, times = X[:, np.array(saved["columns"]) - 1], saved["survreg_weibull"], np.array([0, 0.5, 2])
    model = unpenalised(6).fit(X, y)
    np.testing.assert_allclose(model.coef_, r["ph_coef"][1:], atol=1e-7)
    assert (model.shape_, model.log_likelihood_) == pytest.approx((r["ph_shape"], r["loglik"][1]))
    hazard = np.exp(r["ph_coef"][0] + X @ r["ph_coef"][1:])[:, None] * times ** r["ph_shape"]
    np.testing.assert_allclose(model.predict_survival(X, times), np.exp(-hazard), atol=1e-7)
    if isinstance(model, WeibullPH):
        assert model.shape_standard_error_ / model.shape_ == pytest.approx(r["se"][-1])


@both_fits
def test_weights_strata_entry_and_offsets_match_a_direct_maximisation(unpenalised):
    X, y = simulated(0, n=150, p=2, effects=(0.8, -0.5))
    rng = np.random.default_rng(0)
    weight, strata, offset = rng.uniform(0.5, 2, 150), np.arange(150) % 2, rng.normal(0, 0.3, 150)
    entry = y["time"] * rng.choice([0, 0.2, 0.6], 150)

    def loss(point):
        return -weibull_likelihood(y, X @ point[:2] + point[3 + strata] + offset, point[2], weight, entry)

    best = minimize(loss, [0, 0, 1, 0, 0], method="Nelder-Mead", options={"xatol": 1e-8, "maxfev": 5000})
    model = unpenalised(2).fit(X, y, weight, strata=strata, entry=entry, offset=offset)
    np.testing.assert_allclose([*model.coef_, model.shape_], best.x[:3], atol=1e-6)
    assert model.log_likelihood_ == pytest.approx(-best.fun)
    survival = np.exp(-np.exp(X @ best.x[:2] + best.x[3 + strata]))
    np.testing.assert_allclose(model.predict_survival(X, [1], strata=strata)[:, 0], survival, atol=1e-6)
    if isinstance(model, WeibullPH):
        errors = np.sqrt(np.diag(np.linalg.inv(approx_hess(best.x, loss))))
        np.testing.assert_allclose([*model.standard_error_, model.shape_standard_error_], errors[:3], rtol=1e-5)


@both_fits
def test_an_event_at_time_zero_is_named_and_a_censoring_there_counts_for_nothing(unpenalised):
    X, y = data_d()
    y["time"][3] = 0
    without = unpenalised(2).fit(np.delete(X, 3, axis=0), np.delete(y, 3))
    np.testing.assert_allclose(unpenalised(2).fit(X, y).coef_, without.coef_, atol=1e-7)
    y["time"][0] = 0
    with pytest.raises(InputError, match="time is 0 in row 0"):
        unpenalised(2).fit(X, y)


@both_fits
def test_a_stratum_without_events_survives(unpenalised):
    X, y = data_d()
    model = unpenalised(2).fit(X, y, strata=np.arange(12) == 7)
    assert model.predict_survival(X[:1], [5], strata=[True]) == 1
    with pytest.raises(InputError, match="stratified"):
        model.predict_survival(X, [5])


@both_fits
def test_equal_times_are_refused(unpenalised):
    X, y = data_d()
    y["time"] = 3
    with pytest.raises(InputError, match="shape is infinite"):
        unpenalised(2).fit(X, y)


def test_separation_is_flagged():
    _, y = data_d()
    with pytest.warns(ConvergenceWarning):
        assert not WeibullPH().fit(y["event"][:, None], y).converged_
