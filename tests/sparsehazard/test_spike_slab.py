import numpy as np
import pytest

from cox_cases import frozen, reference_data, reference_groups, simulated, standardized_score
from sparsehazard import CoxLasso, GroupSpikeSlabCox, partial_likelihood

AS_BHGLM = {"cv": None, "standardize": False, "ties": "breslow", "tol": 1e-8, "theta_bounds": (0.01, 0.99)}


@pytest.mark.parametrize("s0", [0.03, 0.08])
@pytest.mark.parametrize("version", ["untied", "tied"])
def test_reaches_bhglms_fixed_point(version, s0):
    X, y, _ = reference_data(version)
    r, groups = frozen(f"bmlasso_{version}")[f"tight_s0_{s0}"], reference_groups()
    model = GroupSpikeSlabCox(groups, s0=s0, init=r["init"], **AS_BHGLM).fit(X, y)
    np.testing.assert_allclose(model.coef_, r["beta"], atol=1e-4)
    np.testing.assert_allclose(model.theta_[groups - 1], r["theta"], atol=1e-4)
    np.testing.assert_allclose(model.inclusion_probability_, r["p"], atol=1e-3)
    np.testing.assert_allclose(model.prior_scale_, r["prior_scale"], rtol=1e-2)


def test_overlap_matches_bhglm_on_copied_columns():
    s0 = 0.03  # at 0.08 there are several modes, and BhGLM's start splits each effect among the copies
    X, y, _ = reference_data()
    r, groups = frozen("bmlasso_untied")[f"overlap_duplicated_s0_{s0}"], reference_groups(overlap=True)
    column = np.concatenate(list(groups.values()))
    model = GroupSpikeSlabCox(groups, s0=s0, init=np.bincount(column, r["init"]), **AS_BHGLM).fit(X, y)
    np.testing.assert_allclose(model.coef_, np.bincount(column, r["beta"]), atol=1e-4)


def test_equal_scales_give_the_lasso():
    X, y, _ = reference_data("tied")
    model = GroupSpikeSlabCox(reference_groups(overlap=True), s0=0.1, s1=0.1, cv=None, tol=1e-8).fit(X, y)
    lasso = CoxLasso(lambdas=[1 / (0.1 * len(y))], cv=None, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(model.coef_, lasso.coef_, atol=1e-7)


@pytest.mark.parametrize("init", ["lasso", "zero"])
def test_the_result_is_a_fixed_point_of_equations_7_to_11(init):
    X, y = simulated(0, n=200, p=40)
    groups = np.arange(40) // 10
    options = {"s0": 0.05, "theta_prior": (2, 5), "theta_bounds": (0, 1), "cv": None, "tol": 1e-8}
    model = GroupSpikeSlabCox(groups, init=init, **options).fit(X, y)
    _, b, score = standardized_score(X, y, model.coef_)
    theta = model.theta_[groups]
    slab, spike = theta * np.exp(-np.abs(b)), (1 - theta) * np.exp(-np.abs(b) / 0.05) / 0.05
    p = slab / (slab + spike)
    np.testing.assert_allclose(model.inclusion_probability_, p, atol=1e-6)
    np.testing.assert_allclose(model.theta_, (np.bincount(groups, p) + 1) / (10 + 5), atol=1e-6)
    np.testing.assert_allclose(1 / model.prior_scale_, (1 - p) / 0.05 + p, atol=1e-4)
    np.testing.assert_allclose(200 * score[b != 0], (np.sign(b) / model.prior_scale_)[b != 0], atol=1e-4)
    assert model.theta_.argmax() == 0


def test_no_fold_starts_from_what_saw_its_held_out_rows():
    X, y, folds = reference_data()
    model, cvpl = GroupSpikeSlabCox(reference_groups(overlap=True), s0=0.06, cv=None, tol=1e-8), 0
    whole = model.fit(X, y).coef_
    for k in np.unique(folds):
        risk = model.fit(X[folds != k], y[folds != k]).predict(X)
        cvpl += partial_likelihood(y, risk) - partial_likelihood(y[folds != k], risk[folds != k])
    for init in ("lasso", 3 * whole):
        assert model.set_params(cv=folds, init=init).fit(X, y).cvpl_ == pytest.approx(cvpl, abs=1e-4)


def test_the_default_grid_grows_past_an_edge_that_wins():
    few_rows = GroupSpikeSlabCox().fit(*simulated(1, n=40, p=8, effects=(1.5, -1.5, 1.5)))
    assert few_rows.s0_ > 0.09
    many_rows = GroupSpikeSlabCox().fit(*simulated(1, n=6000, p=200))
    assert many_rows.s0_grid_[0] < many_rows.s0_ <= 0.01
    assert GroupSpikeSlabCox(s0=[0.01, 0.02]).fit(*simulated(1, n=40, p=8)).s0_grid_.tolist() == [0.01, 0.02]


def test_repeats_average_cvpl():
    X, y = simulated(2)
    once, thrice = (GroupSpikeSlabCox(s0=0.05, repeats=repeats).fit(X, y).cvpl_ for repeats in (1, 3))
    assert once != thrice
    assert once == pytest.approx(thrice, rel=0.02)
