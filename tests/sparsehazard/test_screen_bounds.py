"""A screen that fits only the doubtful columns keeps what whole fits of all columns keep."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from sparsehazard import Target
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.preprocessing import MISSING_GENOTYPE, CoxScreen, filters
from sparsehazard.screening import TESTS, choice, screen
from sparsehazard.screening.bounds import limits, score_tests
from sparsehazard.screening.sums import standardised

DESIGNS = ["plain", "no covariates", "few events", "ties", "strata", "pairs", "entry", "weights", "sampled", "patients"]


def awkward(design, seed=0, n=200, each=40):
    """Columns of every kind on which the three tests disagree, beside covariates that are no better."""
    rng = np.random.default_rng(seed)
    shape = (n, each)
    Z = np.column_stack([rng.normal(60, 10, n), rng.lognormal(0, 1.5, n), np.arange(n) < 3])
    risk = rng.normal(size=n)
    time = rng.exponential(size=n) / np.exp(risk + Z[:, 0] / 20 - 3)
    limit = rng.exponential(0.1 if design == "few events" else 2, n)
    event, time = (time < limit) & (Z[:, 2] == 0), np.minimum(time, limit)
    stratum = np.arange(n) // 2 if design == "pairs" else rng.integers(5, size=n)
    outliers = rng.normal(size=shape)
    outliers[rng.integers(n, size=each), np.arange(each)] = np.geomspace(4, 1e6, each)
    columns = [
        rng.normal(size=shape) * np.geomspace(1e-30, 1e30, each),
        rng.normal(1e8, 1, shape),
        rng.binomial(2, np.geomspace(0.002, 0.5, each), shape),
        rng.binomial(1, 0.01, shape),
        rng.standard_t(2, shape),
        rng.lognormal(0, 2, shape),
        outliers,
        rng.normal(size=shape) + risk[:, None] * np.geomspace(0.05, 20, each),
        rng.normal(size=shape) + np.log(time)[:, None] * np.geomspace(0.02, 20, each),
        rng.normal(size=shape) + Z[:, [1]] * np.geomspace(0.01, 1e4, each),
        rng.normal(size=shape) + stratum[:, None] * np.geomspace(0.01, 1e4, each),
        np.column_stack([Z, np.full(n, 0.1), np.zeros(n), event]),
    ]
    changes = {
        "ties": {"time": np.ceil(time * 4)},
        "strata": {"strata": stratum.astype(str), "offset": risk},
        "pairs": {"strata": stratum.astype(str)},
        "entry": {"time": np.ceil(time * 20), "entry": time * rng.uniform(0, 19, n), "strata": stratum.astype(str)},
        "weights": {"weight": rng.integers(0, 5, n) * 1.0},
        "sampled": {"weight": rng.lognormal(size=n), "sampled": True},
        "patients": {"patient": (np.arange(n) // 2).astype(str)},
    }
    target = replace(Target.of(event, time), **changes.get(design, {}))
    return np.hstack(columns), target, Z[:, :0] if design == "no covariates" else Z


def folds(n):
    return np.arange(n) % 3 != np.array([[-1], [0], [1]])


def by_whole_fits(step, X, target, masks, Z):
    return np.array([step.fit(X, replace(target, weight=target.weight * m), covariates=Z).support_ for m in masks])


@pytest.mark.parametrize("design", DESIGNS[:-2])
def test_whole_fits_lie_within_the_limits(design):
    X, target, Z = awkward(design)
    likelihoods = [CoxLikelihood(replace(target, weight=target.weight * rows)) for rows in folds(len(X))]
    for likelihood, score, drift in zip(likelihoods, *score_tests(likelihoods, Z, X, np.nan), strict=True):
        fits = screen(likelihood, Z, lambda part: X[:, part].copy(), X.shape[1])
        assert np.count_nonzero(drift < 1) > 20  # the other columns' limits are infinite
        for test in TESTS:
            low, high = limits(score, drift, test)
            assert np.all((low <= fits.statistic(test)) & (fits.statistic(test) <= high))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("settings", [{"p_value": 0.05}, {"top": 150, "test": "likelihood-ratio", "ties": "breslow"}])
def test_the_columns_kept_are_those_of_whole_fits(design, settings):
    X, target, Z = awkward(design, seed=1, each=25)
    step, masks = CoxScreen(unpenalized=[30], **settings), folds(len(X))
    expected = by_whole_fits(step, X, target, masks, Z)
    np.testing.assert_array_equal(step.fit_masks(X, target, masks, covariates=Z), expected)
    assert step.transform(X).shape[1] == expected.max(axis=0).sum()


@pytest.mark.parametrize("form", ["int8", "float32", "sparse"])
def test_genotypes_with_missing_calls_need_few_whole_fits(form, monkeypatch):
    rng, (_, target, Z) = np.random.default_rng(0), awkward("plain", n=400, each=1)
    X = rng.binomial(2, rng.uniform(0, 0.5, 1500), (400, 1500)).astype(np.float32)
    X[rng.random(X.shape) < 0.02] = X[:, 0] = np.nan
    X = {"int8": np.nan_to_num(X, nan=MISSING_GENOTYPE).astype(np.int8), "sparse": sparse.csc_array(X)}.get(form, X)
    step, masks, counts = CoxScreen(0.01), folds(400), []
    expected = by_whole_fits(step, X, target, masks, Z)
    monkeypatch.setattr(filters, "_AT_ONCE", 1000)
    monkeypatch.setattr(choice, "screen", lambda *given: counts.append(given[-1]) or screen(*given))
    np.testing.assert_array_equal(step.fit_masks(X, target, masks, covariates=Z), expected)
    assert 0 < sum(counts) < 0.05 * expected.size


def test_the_best_column_passes_where_none_reaches_the_threshold():
    X, target, Z = awkward("plain")
    step = CoxScreen(1e-30)
    passed = step.fit_masks(X[:, :200], target, folds(len(X))[:1], covariates=Z)
    assert np.flatnonzero(passed).tolist() == [step.fit(X[:, :200], target, covariates=Z).p_value_.argmin()]


def test_a_huge_offset_does_not_make_a_column_constant():
    X = np.column_stack([np.random.default_rng(0).normal(1e14, 1, 50), np.full(50, 1e14 / 3), np.full(50, np.nan)])
    assert list(np.abs(standardised(X, np.arange(50), np.nan, np.float64)).max(axis=0).round(9)) == [1, 0, 0]
