import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit, ShuffleSplit
from sksurv.util import Surv

from cox_cases import data_d, frozen, reference_data, simulated, slow_likelihood, standardized_score
from sparsehazard import CoxAdaptiveLasso, CoxElasticNet, CoxLasso, CoxMCP, CoxPH, CoxSCAD, partial_likelihood

TIGHT = {"cv": None, "tol": 1e-8}
FACTORS = frozen("groups")["penalty_factor"]


@pytest.mark.parametrize(
    ("version", "key", "model"),
    [
        *(
            (version, key, model.set_params(ties="breslow"))
            for version in ("untied", "tied")
            for key, model in {
                "lasso": CoxLasso(),
                "penalty_factor_unstandardized": CoxLasso(penalty_factor=FACTORS, standardize=False),
                "enet_alpha_0.5": CoxElasticNet(),
            }.items()
        ),
        ("tied", "lasso_efron", CoxLasso()),
    ],
)
def test_paths_match_glmnet(version, key, model):
    X, y, _ = reference_data(version)
    r = frozen(f"glmnet_{version}")[key]
    model.set_params(lambdas=r["lambda"], **TIGHT).fit(X, y)
    np.testing.assert_allclose(model.coef_path_.T, r["beta"], atol=1e-5)


def test_the_default_grid_is_glmnets():
    X, y, _ = reference_data()
    model = CoxLasso(n_lambdas=20, lambda_min_ratio=0.05, **TIGHT).fit(X, y)
    np.testing.assert_allclose(model.lambdas_, frozen("glmnet_untied")["lasso"]["lambda"], rtol=1e-8)
    assert not model.coef_path_[:, 0].any()


@pytest.mark.parametrize("version", ["untied", "tied"])
def test_cross_validation_matches_glmnet(version):
    X, y, folds = reference_data(version)
    r = frozen(f"glmnet4_{version}")["cv_fixed_lambda"]
    model = CoxLasso(lambdas=r["lambda"], cv=folds, ties="breslow", tol=1e-8).fit(X, y)
    assert model.lambda_ == r["lambda_min"]
    np.testing.assert_allclose(-2 * np.diff(model.cvpl_path_) / len(y), np.diff(r["cvm"]), atol=1e-5)


def test_the_1se_rule_divides_by_events():
    X, y, folds = reference_data()
    lambdas = frozen("glmnet_untied")["lasso"]["lambda"]
    model = CoxLasso(lambdas=lambdas, cv=folds).fit(X, y)
    sparser, direct = model.with_rule("1se"), CoxLasso(lambdas=lambdas, cv=folds, rule="1se").fit(X, y)
    assert sparser.lambda_ == pytest.approx(0.116230, abs=1e-6)
    assert model.lambda_ < sparser.lambda_
    np.testing.assert_array_equal(sparser.predict_survival(X, [1]), direct.predict_survival(X, [1]))


@pytest.mark.parametrize(
    ("ties", "standardize", "lam", "coef"),
    [
        ("breslow", False, 0.05, (0.525931, 0)),
        ("breslow", False, 0.2, (0.260985, 0)),
        ("efron", False, 0.05, (0.528343, 0)),
        ("efron", False, 0.2, (0.267176, 0)),
        ("breslow", True, 0.05, (0.568099, 0.164474)),
    ],
)
def test_values_on_d_in_any_row_order_and_with_a_first_time_of_zero(ties, standardize, lam, coef):
    X, y = data_d()
    y["time"][0] = 0
    model = CoxLasso(lambdas=[lam], ties=ties, standardize=standardize, **TIGHT)
    for rows in (np.arange(12), np.random.default_rng(0).permutation(12)):
        np.testing.assert_allclose(model.fit(X[rows], y[rows]).coef_, coef, atol=1e-6)


def test_the_largest_lambda_on_d():
    model = CoxLasso(ties="breslow", standardize=False, cv=None).fit(*data_d())
    assert model.lambdas_[0] == pytest.approx(0.364200, abs=1e-6)


def test_every_given_lambda_comes_back():
    model = CoxLasso(lambdas=np.linspace(5, 1, 30), cv=3).fit(*data_d())
    assert model.coef_path_.shape == (2, 30)
    assert not model.coef_path_.any()
    assert model.score(*data_d()) == 0.5


def test_a_fold_equals_a_fit_on_its_rows_alone():
    X, y = simulated(0, tied=True)
    X[7, 1] = 1e3  # would distort any fold that standardised on all rows
    folds, lambdas = np.arange(100) % 4, [0.2, 0.05]
    cvpl = np.zeros(2)
    for k in range(4):
        train = folds != k
        path = CoxLasso(lambdas=lambdas, **TIGHT).fit(X[train], y[train]).coef_path_
        cvpl += [partial_likelihood(y, X @ b) - partial_likelihood(y[train], X[train] @ b) for b in path.T]
    for cv in (folds, PredefinedSplit(folds)):
        np.testing.assert_allclose(CoxLasso(lambdas=lambdas, cv=cv, tol=1e-8).fit(X, y).cvpl_path_, cvpl, rtol=1e-6)


def test_a_splitter_need_not_partition_the_rows():
    X, y = simulated(1)
    model = CoxLasso(cv=ShuffleSplit(8, test_size=0.25, random_state=0)).fit(X, y)
    assert model.selected_[:3].all()
    assert model.cvpl_ == pytest.approx(CoxLasso(cv=4).fit(X, y).cvpl_, rel=0.1)


def test_the_exposed_violation_is_the_true_one():
    X, y = simulated(2, p=300)
    model = CoxLasso().fit(X, y)
    _, b, score = standardized_score(X, y, model.coef_)
    excess = np.where(b == 0, np.abs(score) - model.lambda_, np.abs(score - model.lambda_ * np.sign(b)))
    assert model.violation_ == pytest.approx(excess.max() / model.lambda_, abs=1e-5)
    assert 0 < model.violation_ <= model.tol


def test_stopping_early_keeps_the_choice():
    X, y = simulated(3, p=300)
    stopped, whole = CoxLasso().fit(X, y), CoxLasso(early_stop=False).fit(X, y)
    assert stopped.lambdas_.size < whole.lambdas_.size
    np.testing.assert_array_equal(stopped.coef_, whole.coef_)


def test_unpenalised_columns_start_at_their_cox_fit_and_are_not_selected():
    X, y = simulated(4)
    model = CoxLasso(unpenalized=[0, 9], tol=1e-8).fit(X, y)
    np.testing.assert_allclose(model.coef_path_[[0, 9], 0], CoxPH().fit(X[:, [0, 9]], y).coef_, atol=1e-7)
    assert np.count_nonzero(model.coef_path_[:, 0]) == 2
    assert model.selected_[[0, 1, 2, 9]].tolist() == [False, True, True, False]


def test_whole_weights_equal_repeated_rows():
    X, y = simulated(5)
    weight = np.arange(100) % 3
    model = CoxLasso(lambdas=[0.05], ties="breslow", **TIGHT)
    repeated = model.fit(X.repeat(weight, axis=0), y.repeat(weight)).coef_
    np.testing.assert_allclose(model.fit(X, y, weight).coef_, repeated, atol=1e-7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_objective_never_rises_on_nearly_separable_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 60))
    y = Surv.from_arrays(np.ones(40, dtype=bool), rng.exponential(np.exp(-3 * X[:, 0])))
    lambdas = np.geomspace(0.5, 0.001, 30)
    for max_iter in (3, 2000):
        model = CoxLasso(lambdas=lambdas, cv=None, standardize=False, max_iter=max_iter).fit(X, y)
        loss = np.array([-slow_likelihood(y, X @ b)[0] / 40 for b in model.coef_path_.T])
        size = np.abs(model.coef_path_).sum(axis=0)
        assert np.all((loss + lambdas * size)[1:] <= loss[:-1] + lambdas[1:] * size[:-1] + 1e-12)
        assert model.converged_path_[0]
        assert model.converged_path_.all() == model.converged_ == (max_iter == 2000)


def test_folds_that_do_not_converge_reach_the_result():
    X, y = simulated(6, p=30)
    X[:, :15] = np.sqrt(0.99) * X[:, :1] + 0.1 * X[:, 15:]
    with pytest.warns(ConvergenceWarning):
        assert not CoxLasso(unpenalized=range(15), max_iter=1).fit(X, y).converged_
    assert CoxLasso(unpenalized=range(15)).fit(X, y).converged_


def test_few_events_give_few_folds_and_finite_scores():
    X, y = simulated(7, n=60)
    y["event"][np.flatnonzero(y["event"])[4:]] = False
    for stratify in (True, False):
        model = CoxLasso(stratify=stratify).fit(X, y)
        assert np.isfinite([model.cvpl_path_, model.cvpl_se_path_]).all()


@pytest.mark.parametrize(
    ("model", "slope"),
    [
        (CoxMCP(), lambda t, lam: np.maximum(lam - t / 3, 0)),
        (CoxSCAD(), lambda t, lam: np.clip((3.7 * lam - t) / 2.7, 0, lam)),
    ],
)
def test_non_convex_paths_meet_their_optimality_conditions(model, slope):
    X, y, _ = reference_data("tied")
    model.set_params(n_lambdas=15, lambda_min_ratio=0.15, **TIGHT).fit(X, y)
    for lam, coef in zip(model.lambdas_, model.coef_path_.T, strict=True):
        _, b, score = standardized_score(X, y, coef)
        np.testing.assert_allclose(score[b != 0], (slope(np.abs(b), lam) * np.sign(b))[b != 0], atol=1e-7)
        assert np.abs(score[b == 0]).max() <= lam + 1e-6
    assert np.count_nonzero(model.coef_) > 5


def test_the_adaptive_lasso_is_a_lasso_weighted_by_the_first_stage():
    X, y = simulated(8, n=150, p=200)
    first, model = CoxLasso(tol=1e-8).fit(X, y), CoxAdaptiveLasso(tol=1e-8).fit(X, y)
    _, a, _ = standardized_score(X, y, first.coef_)
    _, b, score = standardized_score(X, y, model.coef_)
    np.testing.assert_allclose(np.abs(score * a)[b != 0], model.lambda_ * np.abs(a).max(), rtol=1e-5)
    assert 3 <= model.selected_.sum() < first.selected_.sum()
