import numpy as np
import pandas as pd
import pytest

from cox_cases import frozen, reference_data, reference_groups, simulated, slow_likelihood, standardized_score
from sparsehazard import CoxLasso, GroupCox, GroupSpikeSlabCox, SparseGroupCox, partial_likelihood

TIGHT = {"cv": None, "tol": 1e-8}
GROUPS = reference_groups()
PENALTIES = ["lasso", "mcp", "scad", "cmcp"]


def grouped_models(groups, **options):
    group_cox = [GroupCox(groups, penalty=penalty, **options) for penalty in PENALTIES]
    return [*group_cox, SparseGroupCox(groups, **options), GroupSpikeSlabCox(groups, **options)]


@pytest.mark.parametrize(("peer", "overlap"), [("grpreg", False), ("grpregOverlap", True)])
def test_the_group_lasso_and_its_grid_match_grpreg(peer, overlap):
    X, y, _ = reference_data()
    r = frozen(f"{peer}_untied")["grLasso"]
    model = GroupCox(reference_groups(overlap), n_lambdas=20, lambda_min_ratio=0.1, **TIGHT).fit(X, y)
    np.testing.assert_allclose(model.lambdas_, r["lambda"], rtol=1e-6)
    np.testing.assert_allclose(model.coef_path_.T, r["beta"], atol=1e-5)


@pytest.mark.parametrize("alpha", [0.95, 0.5])
@pytest.mark.parametrize("version", ["untied", "tied"])
def test_matches_sgl(version, alpha):
    X, y, _ = reference_data(version)
    r = frozen(f"sgl_{version}")[f"tight_alpha_{alpha}"]
    counted = np.mean(y["time"] >= y["time"][y["event"]].min())
    lambdas = np.array(r["lambda"]) * np.sqrt(len(y)) * counted
    model = SparseGroupCox(GROUPS, alpha=alpha, lambdas=lambdas, ties="breslow", **TIGHT).fit(X, y)
    np.testing.assert_allclose(model.coef_path_.T, np.array(r["beta"]) / r["x_scale"], atol=1e-3)


SLOPES = {
    "lasso": lambda t, lam: lam,
    "mcp": lambda t, lam: max(lam - t / 3, 0),
    "scad": lambda t, lam: np.clip((4 * lam - t) / 3, 0, lam),
}


def orthonormal(X):
    u, d, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return u[:, d > 1e-8 * d[0]] * np.sqrt(len(X))


def assert_group_optimality(X, y, groups, model, atol):
    for lam, coef in zip(model.lambdas_, model.coef_path_.T, strict=True):
        residual = slow_likelihood(y, X @ coef)[1] / len(y)
        for g in np.unique(groups):
            Q = orthonormal(X[:, groups == g])
            b, score = Q.T @ X[:, groups == g] @ coef[groups == g] / len(y), Q.T @ residual
            norm = np.linalg.norm(b)
            slope = SLOPES[model.penalty](norm, lam * np.sqrt(Q.shape[1]))
            if norm:
                np.testing.assert_allclose(score, slope * b / norm, atol=atol)
            else:
                assert np.linalg.norm(score) <= slope + atol
    assert model.selected_.any()


@pytest.mark.parametrize("penalty", ["mcp", "scad"])
def test_non_convex_group_paths_meet_their_optimality_conditions(penalty):
    X, y, _ = reference_data("tied")
    model = GroupCox(GROUPS, penalty=penalty, n_lambdas=20, lambda_min_ratio=0.3, **TIGHT).fit(X, y)
    assert_group_optimality(X, y, GROUPS, model, 1e-6)


@pytest.mark.parametrize(("penalty", "key"), [("mcp", "grMCP"), ("scad", "grSCAD")])
def test_non_convex_group_paths_match_grpreg(penalty, key):
    X, y, _ = reference_data()
    r = frozen("grpreg_untied")[key]
    model = GroupCox(GROUPS, penalty=penalty, lambdas=r["lambda"], **TIGHT).fit(X, y)
    np.testing.assert_allclose(model.coef_path_.T, r["beta"], atol=1e-5)


def test_the_composite_mcp_meets_its_optimality_conditions():
    X, y, _ = reference_data("tied")
    model = GroupCox(GROUPS, penalty="cmcp", n_lambdas=20, lambda_min_ratio=0.1, **TIGHT).fit(X, y)
    for lam, coef in zip(np.sqrt(model.lambdas_), model.coef_path_.T, strict=True):
        _, b, score = standardized_score(X, y, coef)
        size = np.minimum(np.abs(b), 3 * lam)
        inner = np.bincount(GROUPS, lam * size - size**2 / 6)[GROUPS]
        slope = (lam - inner / (np.bincount(GROUPS)[GROUPS] * 3 * lam / 2)) * (lam - size / 3)
        np.testing.assert_allclose(score[b != 0], (slope * np.sign(b))[b != 0], atol=1e-7)
        assert np.all(np.abs(score[b == 0]) <= slope[b == 0] + 1e-6)
    assert np.count_nonzero(model.coef_) > 5


@pytest.mark.parametrize("model", [GroupCox(), SparseGroupCox(), SparseGroupCox(alpha=0.3)], ids=repr)
def test_groups_of_one_equal_the_lasso(model):
    X, y, folds = reference_data("tied")
    options = {"n_lambdas": 15, "lambda_min_ratio": 0.1, "cv": folds, "tol": 1e-8}
    lasso = CoxLasso(**options).fit(X, y)
    model.set_params(groups=np.arange(60), **options).fit(X, y)
    np.testing.assert_allclose(model.coef_path_, lasso.coef_path_, atol=1e-6)
    np.testing.assert_allclose(model.cvpl_path_, lasso.cvpl_path_, atol=1e-4)


def test_each_fold_is_orthonormalised_on_its_own_rows():
    X, y, folds = reference_data()
    model, cvpl = GroupCox(reference_groups(overlap=True), lambdas=[0.06], **TIGHT), 0
    for k in np.unique(folds):
        risk = model.fit(X[folds != k], y[folds != k]).predict(X)
        cvpl += partial_likelihood(y, risk) - partial_likelihood(y[folds != k], risk[folds != k])
    assert model.set_params(cv=folds).fit(X, y).cvpl_ == pytest.approx(cvpl, abs=1e-4)


def test_groups_may_be_wider_than_n_or_hold_dependent_columns():
    X, y = simulated(0, n=40, p=100)
    X[:, 3] = X[:, 0]
    groups = np.r_[[0] * 4, [1] * 6, [2] * 90]
    model = GroupCox(groups, n_lambdas=10, lambda_min_ratio=0.2, **TIGHT).fit(X, y)
    assert_group_optimality(X, y, groups, model, 1e-6)
    assert model.coef_[3] == pytest.approx(model.coef_[0], rel=1e-4)
    assert model.selected_[10:].all()


@pytest.mark.parametrize("model", grouped_models({"a": [0, 2, 4], "b": [2, 3]}, cv=5), ids=repr)
def test_overlap_with_an_ungrouped_and_a_constant_column(model):
    X, y = simulated(1, n=200, p=5, effects=(0.8, -0.8, 1.0))
    X[:, 4] = 3.0
    model.fit(X, y)
    assert model.coef_[4] == 0
    np.testing.assert_allclose(model.coef_[:3], [0.8, -0.8, 1.0], atol=0.3)


@pytest.mark.parametrize("which", range(6))
def test_groups_go_by_name_or_position_in_any_order(which):
    X, y, folds = reference_data()
    by_position = reference_groups(overlap=True)
    by_name = {g: [f"x{j}" for j in columns[::-1]] for g, columns in reversed(by_position.items())}
    first = grouped_models(by_position, cv=folds, tol=1e-7)[which].fit(X, y)
    second = grouped_models(by_name, cv=folds, tol=1e-7)[which].fit(pd.DataFrame(X).add_prefix("x"), y)
    np.testing.assert_allclose(first.coef_, second.coef_, atol=1e-4)


@pytest.mark.parametrize("penalty", ["lasso", "mcp", "scad"])
def test_the_default_tolerance_holds_in_single_precision(penalty):
    X, y, _ = reference_data("tied")
    model = GroupCox(GROUPS, penalty=penalty, lambda_min_ratio=0.3, cv=None).fit(X + 1e4, y)
    assert_group_optimality(X, y, GROUPS, model, atol=model.tol * model.lambdas_[0] * np.sqrt(14))


@pytest.mark.parametrize("make", [lambda groups: CoxLasso(), GroupCox], ids=["lasso", "group lasso"])
def test_each_fold_is_fitted_on_its_eligible_columns_alone(make):
    X, y, folds = reference_data()
    model = make(GROUPS).set_params(lambdas=[0.05], cv=folds, tol=1e-8)
    training, cvpl = model.training_rows(y), 0
    eligible = np.random.default_rng(0).random((len(training), 60)) < 0.5
    model.set_params(eligible=eligible).fit(X, y)
    for rows, columns in zip(training, eligible, strict=True):
        alone = make(GROUPS[columns]).set_params(lambdas=[0.05], **TIGHT).fit(X[rows][:, columns], y[rows])
        risk = alone.predict(X[:, columns])
        cvpl += partial_likelihood(y, risk) - partial_likelihood(y[rows], risk[rows])
    assert model.cvpl_ == pytest.approx(cvpl, abs=1e-4)
    assert not model.coef_[~eligible[0]].any()
