"""Each shortcut of the solver gives what the long way gives."""

import numpy as np
import pytest
from scipy import sparse

from cox_cases import simulated
from sparsehazard import CoxLasso, CoxMCP, GroupCox, GroupSpikeSlabCox, SparseGroupCox, make_folds
from sparsehazard.inputs.moments import column_moments
from sparsehazard.solver import admission, cells, gram, orthonormal
from sparsehazard.solver.driver import Solver

GROUPS = np.arange(60) // 6


def tall_data():
    """With ties, strata, weights, close correlates, a copy, a constant, a rare value and an outlier."""
    X, y = simulated(0, n=1500, p=60, effects=(0.5, -0.4, 0.3, 0.2), tied=True)
    rng = np.random.default_rng(1)
    X[:, 10:20] += 2 * X[:, :1]
    X[:, 20], X[:, 21], X[:, 22] = X[:, 1], 5.0, rng.random(1500) < 0.004
    X[7, 2] = 10
    return X, y, {"strata": rng.integers(3, size=1500), "sample_weight": rng.integers(1, 4, 1500)}


@pytest.mark.parametrize(
    "model",
    [
        CoxLasso(unpenalized=[3, 4]),
        CoxMCP(gamma=30),
        GroupCox(np.arange(60) % 10),
        SparseGroupCox(GROUPS, alpha=0.5),
        GroupSpikeSlabCox(GROUPS, s0=[0.01, 0.02]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_newton_steps_on_tall_data_end_where_the_sweeps_do(model, monkeypatch):
    X, y, rest = tall_data()
    if isinstance(model, GroupCox):  # columns that can be dependent would call for double precision
        X[:, 20:23] = np.random.default_rng(2).normal(size=(1500, 3))
    if hasattr(model, "lambdas"):
        model.set_params(lambdas=np.geomspace(0.2, 0.01, 15))
    swept = model.set_params(cv=4, tol=1e-4).fit(X, y, **rest)
    risks, cvpl = X @ swept.coef_path_, swept.cvpl_path_

    solved, improve = [], gram.Gram.improve

    def counted(self, task, factors, state, folds):
        left = improve(self, task, factors, state, folds)
        solved.append(1 - left.size / folds.size)
        return left

    monkeypatch.setattr(gram, "_FEWEST_COLUMNS", 1)
    monkeypatch.setattr(gram, "_FEWEST_ENTRIES", 1)
    monkeypatch.setattr(gram.Gram, "improve", counted)
    model.fit(X, y, **rest)
    assert np.mean(solved) > 0.5
    np.testing.assert_allclose(X @ model.coef_path_, risks, atol=2e-3)
    np.testing.assert_allclose(model.cvpl_path_, cvpl, atol=0.05)


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("standardize", [True, False])
def test_a_gradient_that_is_not_screened_is_under_its_slope(matrix, standardize, monkeypatch):
    X, y = simulated(2, n=150, p=400)
    X[:, 100:200] += X[:, :1] - X[:, 1:2]  # their gradients move as fast as any can
    X *= np.geomspace(2, 0.5, 400)
    skipped, screen = [], Solver.screen

    def checked(self, lam, folds):
        screen(self, lam, folds)
        state, design = self.state, self.design
        exact = (state.residual @ design.exact(np.arange(400)) * design.columns.scale)[folds]
        stale = ((state.screened_at < state.drift[:, None]) & (state.coef == 0))[folds]
        assert np.all(np.abs(exact[stale]) <= admission._NEAR * lam)
        skipped.append(stale.mean())

    monkeypatch.setattr(Solver, "screen", checked)
    weight = np.random.default_rng(0).uniform(0.2, 3, 150)
    CoxLasso(cv=5, standardize=standardize).fit(matrix(X), y, weight)
    assert np.mean(skipped) > 0.2


@pytest.mark.parametrize("effects", [(1.5, -1.5), (0, 0, 0, 0, *[0.4] * 30)], ids=["late", "early"])
def test_a_dormant_group_enters_when_it_would_have(effects, monkeypatch):
    X, y = simulated(3, n=120, p=74, effects=effects)
    model = GroupCox(np.r_[[0] * 4, [1] * 70], cv=4, n_lambdas=30, lambda_min_ratio=0.15, early_stop=False, tol=1e-7)
    lazy = model.fit(X, y).coef_path_, model.cvpl_path_
    assert lazy[0][4:, -1].all() and not lazy[0][4:, 0].any()

    wake = orthonormal.OrthonormalDesign.wake
    monkeypatch.setattr(orthonormal.OrthonormalDesign, "wake", lambda self, _, *rest: wake(self, 0.0, *rest))
    np.testing.assert_allclose(model.fit(X, y).coef_path_, lazy[0], atol=1e-5)
    np.testing.assert_allclose(model.cvpl_path_, lazy[1], atol=1e-3)


def test_rough_folds_past_the_peak_change_no_choice():
    for seed in range(5):
        X, y = simulated(seed, n=200, p=300)
        model = CoxLasso().fit(X, y)
        exact = CoxLasso(lambdas=model.lambdas_).fit(X, y)
        assert model.lambda_ == exact.lambda_ and model.with_rule("1se").lambda_ == exact.with_rule("1se").lambda_
        assert model.n_iter_ < exact.n_iter_ and model.violation_path_.max() <= 1e-3
        np.testing.assert_allclose(model.cvpl_path_, exact.cvpl_path_, atol=0.25)


@pytest.mark.parametrize("kind", ["C", "F", "float32", "int8", "strided"])
def test_cells_give_each_folds_moments(kind):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (53, 600)).astype(kind if kind in ("float32", "int8") else float)
    X = {"F": np.asfortranarray(X), "strided": X[:, ::2]}.get(kind, X)
    weight = rng.uniform(0.5, 2, 53) * (make_folds(np.ones(53), 20, random_state=0) != np.arange(-1, 20)[:, None])
    order = rng.permutation(53)
    moments, copy = cells.read_dense(X, order, cells.Cells(weight[:, order]))
    direct = column_moments(X, weight)
    np.testing.assert_allclose([moments.mean, moments.sd], [direct.mean, direct.sd], atol=1e-10)
    np.testing.assert_array_equal(copy[:, :53].T, (X - direct.origin)[order])
    assert not copy[:, 53:].any()
