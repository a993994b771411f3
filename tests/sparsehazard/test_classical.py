import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from cox_cases import data_d, frozen, reference_data
from sparsehazard import CoxLasso, CoxMCP, CoxPH, GroupCox, GroupSpikeSlabCox, InputError, SparseGroupCox

TIES = ["breslow", "efron"]


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("version", ["untied", "tied"])
def test_matches_coxph(version, ties):
    X, y, _ = reference_data(version)
    r = frozen(f"survival_{version}")
    model = CoxPH(ties=ties).fit(X[:, np.array(r["columns"]) - 1], y)
    np.testing.assert_allclose(model.coef_, r[f"coxph_{ties}"]["beta"], atol=1e-8)
    np.testing.assert_allclose(model.standard_error_, r[f"coxph_{ties}"]["se"], atol=1e-8)
    assert model.log_likelihood_ == pytest.approx(r[f"coxph_{ties}"]["loglik"][1])


def extended():
    X, y, _ = reference_data("tied")
    r = frozen("survival_extended")
    rows = {"sample_weight": r["weight"], "strata": r["strata"], "entry": r["entry"]}
    return X[:, np.array(r["columns"]) - 1], y, rows, r


NO_PENALTY = {"lambdas": [0.0], "cv": None, "tol": 1e-8}


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize(
    "model",
    [
        CoxPH(),
        CoxLasso(**NO_PENALTY),
        CoxMCP(**NO_PENALTY),
        GroupCox([0, 0, 1, 1], **NO_PENALTY),
        GroupCox([0, 0, 1, 1], penalty="cmcp", **NO_PENALTY),
        SparseGroupCox([0, 0, 1, 1], **NO_PENALTY),
        GroupSpikeSlabCox(s0=1e8, s1=1e8, cv=None, tol=1e-8),
    ],
    ids=repr,
)
def test_strata_entry_weights_and_offsets_match_coxph(model, ties):
    X, y, rows, r = extended()
    model.set_params(ties=ties).fit(X, y, offset=r["offset"], **rows)
    np.testing.assert_allclose(model.coef_, r[ties]["beta"], atol=1e-7)


@pytest.mark.parametrize("ties", TIES)
def test_standard_errors_and_stratified_curves_match_r(ties):
    X, y, rows, r = extended()
    model = CoxPH(ties=ties).fit(X, y, offset=r["offset"], **rows)
    np.testing.assert_allclose(model.standard_error_, r[ties]["se"], atol=1e-8)
    assert model.log_likelihood_ == pytest.approx(r[ties]["loglik"])
    model.fit(X, y, **rows)
    curves = model.predict_survival(X[:3], [0.3, 0.75, 1.2], strata=r["strata"][:3])
    np.testing.assert_allclose(curves, r[ties]["survival_without_offset"], atol=1e-8)
    with pytest.raises(InputError, match="stratified"):
        model.predict_survival(X[:3], [0.3])


def test_a_survival_function_is_one_before_the_first_event_and_steps_at_each():
    X, y = data_d()
    model = CoxPH().fit(X, y)
    curve = model.predict_survival_function(X[:1])[0]
    assert curve(0.5) == 1
    np.testing.assert_allclose(curve([1, 2.5, 8]), model.predict_survival(X[:1], [1, 2, 7])[0])


def test_copies_share_an_effect_and_a_constant_has_none():
    X, y = data_d()
    model = CoxPH().fit(np.c_[X[:, 0], np.ones(12), X], y)
    np.testing.assert_allclose(model.coef_, [0.903321 / 2, 0, 0.903321 / 2, 0.809802], atol=1e-6)
    assert np.isnan(model.standard_error_).tolist() == [True, True, True, False]


def test_separation_is_flagged():
    _, y = data_d()
    with pytest.warns(ConvergenceWarning):
        model = CoxPH().fit((y["time"] < 2)[:, None], y)
    assert not model.converged_
    assert np.isfinite(model.coef_).all()
