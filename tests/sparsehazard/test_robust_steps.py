"""The steps that take the weight off outlying values."""

import numpy as np
import pytest

from cox_cases import simulated
from sparsehazard import CoxLasso
from sparsehazard.preprocessing import MISSING_GENOTYPE, MeanImputer, QuantileScores, RankTransform, Winsorizer

RNG = np.random.default_rng(0)
SHAPE = (400, 50)
WELL_BEHAVED = {
    "normal": RNG.normal(size=SHAPE),
    "log counts": np.log2(1 + RNG.negative_binomial(0.3, 0.05, SHAPE)),
    "mostly unexpressed": (RNG.random(SHAPE) < 0.08) * RNG.uniform(1, 8, SHAPE),
    "mutations": (RNG.random(SHAPE) < np.geomspace(0.002, 0.9, 50)).astype(float),
    "genotypes": RNG.binomial(2, np.geomspace(0.005, 0.5, 50), SHAPE).astype(np.int8),
    "copy numbers": RNG.choice([-2, -1, 0, 1, 2], SHAPE, p=[0.003, 0.05, 0.9, 0.04, 0.007]),
    "ages": RNG.normal(62, 11, SHAPE).round(),
}


@pytest.mark.parametrize("kind", WELL_BEHAVED)
def test_the_winsorizer_leaves_well_behaved_values(kind):
    X = WELL_BEHAVED[kind]
    assert np.mean(Winsorizer().fit_transform(X) != X) < 1e-4


def test_the_winsorizer_clips_training_and_new_values_and_keeps_the_missing():
    X = np.array([[1, 2, 3, 4, 7000, np.nan], [0, 0, 0, 0, 1, 7000], [np.nan] * 6, [5] * 6]).T
    step = Winsorizer().fit(X)
    np.testing.assert_array_equal([step.low_, step.high_], [[-3, -3, 0, 5], [4, 1, 0, 5]])
    np.testing.assert_array_equal(step.transform(X)[4:, 0], [4, np.nan])
    np.testing.assert_array_equal(step.transform([[-1e9, 1e9, np.nan, 6]]), [[-3, 1, np.nan, 5]])
    calls = np.array([[0], [1], [0], [MISSING_GENOTYPE]], dtype=np.int8)
    np.testing.assert_array_equal(Winsorizer().fit_transform(calls)[:, 0], [0, 1, 0, np.nan])


def test_after_the_winsorizer_one_value_does_not_decide_the_lasso():
    X, y = simulated(0, n=200)
    clean = CoxLasso().fit(X, y)
    X[y["time"].argmax(), 0] = 7000
    assert CoxLasso().fit(X, y).cvpl_ < clean.cvpl_ - 20
    model = CoxLasso().fit(Winsorizer().fit_transform(X), y)
    assert model.coef_[0] > 0.5 * clean.coef_[0]


def test_quantile_scores_follow_ranks_or_normal_scores_and_are_bounded():
    normal = RNG.normal(size=(5000, 1))
    step = QuantileScores().fit(np.exp(normal))
    ranks = normal.argsort(axis=0).argsort(axis=0) / 5000
    np.testing.assert_allclose(step.transform(np.exp(normal)), (ranks - 0.5) * np.sqrt(12), atol=0.1)
    step.normality_[:] = 1
    np.testing.assert_allclose(step.transform(np.exp([[-1], [0], [1.5]]))[:, 0], [-1, 0, 1.5], atol=0.1)
    np.testing.assert_allclose(step.transform([[-1e20], [1e20], [np.nan]])[:, 0], [-2.5, 2.5, np.nan])


def test_quantile_scores_keep_a_single_mutation_and_flatten_a_constant():
    X = np.c_[np.arange(500) == 3, np.full(500, 0.1), np.full(500, np.nan)]
    scores = QuantileScores().fit_transform(X)
    assert scores[3, 0] > scores[0, 0] + 1
    assert not scores[:, 1].any()
    assert np.isnan(scores[:, 2]).all()


def test_the_outer_knots_are_no_patients_values():
    X = np.random.default_rng(0).lognormal(size=(200, 50))
    knots = QuantileScores().fit(X).knots_
    assert (knots[0] > X.min(axis=0)).all()
    assert (knots[-1] < X.max(axis=0)).all()


@pytest.mark.parametrize("n", [2, 7, 150])
def test_the_fences_follow_their_definition(n):
    rng = np.random.default_rng(n)
    X = np.hstack([rng.standard_cauchy((n, 40)), rng.poisson(np.geomspace(0.1, 5, 40), (n, 40))])
    X[1:][rng.random((n - 1, 80)) < rng.choice([0, 0.1, 0.8], 80)] = np.nan
    step = Winsorizer().fit(X)
    for column, low, high in zip(X.T, step.low_, step.high_, strict=True):
        values = column[~np.isnan(column)]
        distances = np.abs(values - np.median(values))
        reach = 3 * np.quantile(distances[distances > 0], 0.9, method="lower") if distances.any() else 0
        left, right = np.median(values) - reach, np.median(values) + reach
        assert low == pytest.approx(values[values >= left].min() if values.min() < left else left)
        assert high == pytest.approx(values[values <= right].max() if values.max() > right else right)


@pytest.mark.parametrize("kind", [MeanImputer, QuantileScores, RankTransform, Winsorizer])
def test_a_tall_matrix_is_mapped_as_its_parts_are(kind):
    X = np.random.default_rng(0).standard_cauchy((2500, 300))
    X[::7, ::3] = np.nan
    step = kind().fit(X[:1100])
    np.testing.assert_array_equal(step.transform(X), np.vstack([step.transform(part) for part in np.split(X, 5)]))
