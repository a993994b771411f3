"""CoxBMA's credible sets: where they point, what they promise, and what they leave out."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sksurv.util import Surv

from cox_cases import simulated
from sparsehazard import CoxBMA, InputError
from sparsehazard.estimators.bma.sets import StandIns, credible_sets


def listed(sets):
    return sorted(one.tolist() for one in sets)


def with_copies():
    """Column 0 has copies at 7 and 12, one of them turned round, and column 1 stands alone."""
    X, y = simulated(0, n=200, p=15, effects=(1.0, -0.8))
    X[:, 7], X[:, 12] = X[:, 0], 5 - 3 * X[:, 0]
    return X, y


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("options", [{}, {"groups": np.arange(15) // 4}, {"n_candidates": 5000}, {"unpenalized": [3]}])
def test_copies_share_a_set(matrix, options):
    X, y = with_copies()
    X[:, 2] = 1.0
    model = pickle.loads(pickle.dumps(CoxBMA(**options).fit(matrix(X), y)))
    assert listed(model.credible_sets()) == [[0, 7, 12], [1]]


def test_an_unpenalised_column_and_its_copies_are_in_no_set():
    assert listed(CoxBMA(unpenalized=[0]).fit(*with_copies()).credible_sets()) == [[1]]


def test_noise_and_constants_give_no_set():
    X, y = simulated(1, p=50, effects=())
    assert CoxBMA().fit(X, y).credible_sets() == []
    assert CoxBMA().fit(np.ones((100, 3)), y).credible_sets() == []


def test_columns_are_not_close_through_an_unpenalised_one():
    X, y = simulated(2, n=200, p=3, effects=(1.0, -0.8))
    X[:, :2] += 3 * X[:, [2]]
    assert np.corrcoef(X.T)[0, 1] > 0.8
    assert CoxBMA(unpenalized=[2]).fit(X, y)._stand_ins.close.toarray().tolist() == [[True, False], [False, True]]


def test_sets_are_pure_apart_and_as_likely_as_promised():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(400, 100))
    for j in range(1, 100):
        X[:, j] = 0.97 * X[:, j - 1] + np.sqrt(1 - 0.97**2) * X[:, j]
    time = rng.exponential(np.exp(-X[:, [10, 50, 90]] @ [0.5, -0.5, 0.5]))
    model = CoxBMA().fit(X, Surv.from_arrays(time < 2, np.minimum(time, 2)))
    sizes = []
    for coverage in (0.6, 0.95):
        sets = model.credible_sets(coverage)
        members = np.concatenate(sets)
        assert len(sets) == 3
        assert np.unique(members).size == members.size
        for one in sets:
            assert model.coef_draws_[:, one].toarray().any(axis=1).mean() >= coverage
            assert np.abs(np.corrcoef(X[:, one].T)).min() >= 0.5
        sizes.append(members.size)
    assert sizes[0] < sizes[1]
    assert np.isin([10, 50, 90], members).all()


@pytest.mark.parametrize(
    ("draws", "close", "expected"),
    [
        ([[1, 0], [0, 1]], [[1, 1], [1, 1]], [[0, 1]]),
        ([[1, 1], [0, 0]], [[1, 1], [1, 1]], []),  # the probabilities sum to 1, but come and go together
        ([[1, 0], [0, 1]], [[1, 0], [0, 1]], []),
        ([[1, 1], [1, 1]], [[1, 1], [1, 1]], [[0], [1]]),
        (np.eye(3), [[1, 1, 1], [1, 1, 0], [1, 0, 1]], []),  # close to the first is not enough
    ],
)
def test_the_rule_on_known_posteriors(draws, close, expected):
    draws = np.array(draws, dtype=float)
    stand_ins = StandIns(np.arange(len(close)), sparse.csr_array(np.array(close, dtype=bool)))
    assert listed(credible_sets(stand_ins, sparse.csr_array(draws), draws.mean(axis=0), 0.95)) == expected


def test_a_percentage_is_refused():
    with pytest.raises(InputError, match="coverage"):
        CoxBMA().fit(*with_copies()).credible_sets(95)
