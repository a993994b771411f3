"""AutoCox: what it learns, what it stores, its signatures, and its sampler against exact sums."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import sparsehazard as sh
from cox_cases import simulated
from sparsehazard.estimators.auto import chain
from sparsehazard.likelihood.baseline import estimate_baseline
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.preprocessing import QuantileScores

TRAIN, TEST = slice(300), slice(300, None)
DENSE = [0.1, -0.1] * 100


def slope(risk, y):
    return sh.CoxPH().fit(risk[:, None], y).coef_[0]


def test_a_sparse_signal_is_found_and_predicts_as_the_true_columns_do():
    X, y = simulated(0, n=1300, p=600)
    model = sh.AutoCox().fit(X[TRAIN], y[TRAIN])
    oracle = sh.CoxPH().fit(X[TRAIN, :3], y[TRAIN])
    assert np.flatnonzero(model.selected_).tolist() == [0, 1, 2]
    assert model.score(X[TEST], y[TEST]) > oracle.score(X[TEST, :3], y[TEST]) - 0.005
    np.testing.assert_allclose(model.coef_[:3], oracle.coef_, atol=0.1)
    np.testing.assert_array_equal(sh.AutoCox().fit(X[TRAIN], y[TRAIN]).coef_, model.coef_)


def test_both_kinds_of_signal_together_beat_ridge_and_the_lasso():
    X, y = simulated(1, n=2300, p=201, effects=[1.0, *DENSE])
    model, *others = (model.fit(X[TRAIN], y[TRAIN]) for model in (sh.AutoCox(), sh.CoxRidge(), sh.CoxLasso()))
    assert np.flatnonzero(model.selected_).tolist() == [0]
    assert model.score(X[TEST], y[TEST]) > max(other.score(X[TEST], y[TEST]) for other in others)


def test_risks_are_calibrated_over_draws():
    slopes = []
    for seed in range(8):
        X, y = simulated(seed, n=1300, p=201, effects=[1.0, *DENSE])
        slopes.append(slope(sh.AutoCox().fit(X[TRAIN], y[TRAIN]).predict(X[TEST]), y[TEST]))
    assert 0.8 < np.mean(slopes) < 1.25


@pytest.mark.parametrize(("n", "p"), [(300, 500), (6000, 60)])
def test_noise_gives_small_risks_and_no_selection(n, p):
    X, y = simulated(2, n=n, p=p, effects=[0])
    model = sh.AutoCox().fit(X, y)
    assert model.inclusion_probability_.max() < 0.2
    assert model.predict(np.random.default_rng(9).normal(size=(200, p))).std() < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_rare_mutations_get_no_absurd_effects(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((400, 300)) < 0.025) * 1.0
    time, censoring = rng.exponential(np.exp(-X[:, :3] @ [2.5, 2, -2])), rng.exponential(size=400)
    y = sh.Target.of(time < censoring, np.minimum(time, censoring))
    model = sh.AutoCox().fit(X, y)
    assert model.converged_ and not model.selected_[3:].any()
    assert np.abs(model.coef_).max() < 1.1 * sh.CoxPH().fit(X[:, :2], y).coef_.max()


def test_many_rows_select_the_true_columns_alone():
    X, y = simulated(3, n=10_000, p=60)
    model = sh.AutoCox().fit(X, y)
    assert np.flatnonzero(model.selected_).tolist() == [0, 1, 2]
    np.testing.assert_allclose(model.coef_[:3], [1, -0.8, 0.6], atol=0.05)


def test_blocks_are_weighed_by_the_data():
    X, y = simulated(4, n=1300, p=1000, effects=[0.15] * 60)
    blocks = {"signal": range(60), "noise": range(60, 1000)}
    model, plain = sh.AutoCox(blocks=blocks).fit(X[TRAIN], y[TRAIN]), sh.AutoCox().fit(X[TRAIN], y[TRAIN])
    assert model.block_share_["signal"] > 0.8
    assert sum(model.block_share_.values()) == pytest.approx(1)
    assert plain.block_share_ == {"features": 1}
    assert model.score(X[TEST], y[TEST]) > plain.score(X[TEST], y[TEST]) + 0.05


def test_a_group_that_holds_effects_lends_to_its_other_members():
    X, y = simulated(5, n=300, p=1000, effects=[0.5] * 4 + [0.25] * 6)
    plain, grouped = (sh.AutoCox(groups=groups).fit(X, y) for groups in (None, np.arange(1000) // 20))
    assert grouped.inclusion_probability_[4:10].sum() > 10 * plain.inclusion_probability_[4:10].sum()


@pytest.mark.parametrize(
    ("blocks", "message"),
    [({"a": [0, 1], "b": [1]}, "more than one block"), (range(40), "40 blocks"), ([0], "blocks are given as")],
)
def test_bad_blocks_are_named(blocks, message):
    with pytest.raises(sh.InputError, match=message):
        sh.AutoCox(blocks=blocks).fit(*simulated(0, p=40))


def test_wild_values_of_a_feature_or_a_covariate_change_little():
    X, y = simulated(6, n=300)
    clean = sh.AutoCox(unpenalized=0).fit(X, y)
    wild = X.copy()
    wild[0, 0], wild[1, 1] = 1e9, -7378
    model = sh.AutoCox(unpenalized=0).fit(wild, y)
    assert np.corrcoef(model.predict(X), clean.predict(X))[0, 1] > 0.995
    assert np.abs(model.predict(wild)).max() < 1.5 * np.abs(clean.predict(X)).max()
    assert not model.selected_[0]


def test_strata_entry_and_offsets_reach_the_fit_and_rows_without_weight_do_not():
    X, y = simulated(7, n=400)
    assert not sh.AutoCox().fit(X, y, offset=X[:, 0]).selected_[0]
    X[:, 5] = np.digitize(y["time"], np.quantile(y["time"], [0.5]))
    assert abs(sh.AutoCox().fit(X, y, strata=X[:, 5]).coef_[5]) < 0.1 < abs(sh.AutoCox().fit(X, y).coef_[5])
    assert abs(sh.AutoCox().fit(X, y, entry=X[:, 5] * np.median(y["time"]) - 1e-9).coef_[5]) < 0.1
    weighted = sh.AutoCox().fit(X, y, np.arange(400) < 300)
    np.testing.assert_allclose(weighted.coef_, sh.AutoCox().fit(X[TRAIN], y[TRAIN]).coef_)


@pytest.mark.parametrize("k", [None, 0, 4])
def test_a_slice_of_the_printed_state_gives_the_risks_and_the_baseline_goes_with_them(k):
    X, y = simulated(8, p=30)
    X[:, 7], X[:, 8], X[:, 9] = 3, X[:, 8] > 1.5, np.exp(3 * X[:, 9])
    model = sh.AutoCox(unpenalized=[2, 8]).fit(X, y)
    model = model if k is None else model.with_signature(k)
    used, restored = np.flatnonzero(model.score_coef_), QuantileScores()
    for name in ("knots_", "normality_"):
        printed = json.dumps(getattr(model.transform_, name)[..., used].tolist())
        assert len(printed) < 10 * 11 * used.size
        setattr(restored, name, np.array(json.loads(printed)))
    risk = (restored.transform(X[:, used]) - model.score_mean_[used]) @ model.score_coef_[used]
    np.testing.assert_allclose(model.predict(X), risk, atol=1e-12)
    np.testing.assert_array_equal(model.coef_ != 0, model.score_coef_ != 0)
    expected = estimate_baseline(CoxLikelihood(sh.check_target(y)), risk)
    np.testing.assert_allclose(model.baseline_.log_cumulative(y["time"]), expected.log_cumulative(y["time"]), atol=1e-5)


def test_signatures_are_nested_calibrated_and_need_no_other_feature():
    X, y = simulated(9, n=2300, p=201, effects=np.random.default_rng(0).normal(0, 0.1, 200))
    frame = pd.DataFrame(X).add_prefix("g")
    model = sh.AutoCox(unpenalized="g200").fit(frame[TRAIN], y[TRAIN])
    small, large = model.with_signature(5), model.with_signature(40)
    assert (small.selected_.sum(), large.selected_.sum()) == (5, 40)
    assert large.selected_[small.selected_].all()
    assert small.score(frame[TEST], y[TEST]) < large.score(frame[TEST], y[TEST])
    assert 0.8 < slope(large.predict(frame[TEST]), y[TEST]) < 1.25
    assay = frame[[*frame.columns[small.selected_], "g200"]]
    np.testing.assert_array_equal(small.predict(assay), small.predict(frame))
    with pytest.raises(sh.InputError, match=r"lacks 1 .*'g200'"):
        small.predict(assay.drop(columns="g200"))


def test_a_signature_of_every_feature_is_the_full_model():
    X, y = simulated(0)
    model = sh.AutoCox(unpenalized=3).fit(X, y)
    np.testing.assert_allclose(model.with_signature(50).coef_, model.coef_, atol=1e-9)


def test_the_sampler_matches_a_sum_over_every_model():
    gram = 40 * np.array([[1, 0.9, 0.2], [0.9, 1, 0], [0.2, 0, 1]])
    score = np.array([18.0, 17, -9])
    base_odds, sizes, levels = np.array([0.03, 0.3]), np.array([0.25, 0.5]), np.array([0, 0.5])
    weight, group_weight = np.array([[1, 2], [0.5, 0.3]]), np.array([[1, 0.2]])
    estimate, total, probability, mean = np.linalg.solve(gram, score), 0, 0, 0
    for r, s, level, *kinds in itertools.product(range(2), range(2), range(2), *[range(4)] * 3):
        centre = sizes[s] * np.array([0, 1, -1, 0])[kinds]
        variance = np.array([0, (sizes[s] / 4) ** 2, (sizes[s] / 4) ** 2, 1])[kinds]
        present, odds = np.array(kinds) > 0, base_odds[r] + levels[level] * np.array([0, 1, 1])
        covariance = np.linalg.inv(gram) + np.diag(variance)
        mass = weight[r, s] * group_weight[0, level] * multivariate_normal.pdf(estimate, centre, covariance)
        mass *= np.prod((odds * np.array([0, 0.475, 0.475, 0.05])[kinds])[present])
        total, probability = total + mass, probability + mass * present
        mean = mean + mass * (centre + variance * np.linalg.solve(covariance, estimate - centre))

    prior = chain.Prior(base_odds, sizes, np.log(weight), levels, group_weight, np.array([0, 2]), np.array([1, 2]))
    tally, rng = chain.Tally(*map(np.zeros, (3, 3, (2, 2), 1, (4, 3)))), np.random.default_rng(0)
    uniform, normal = rng.random((100_000, 4 + chain.SPARE)), rng.normal(size=(100_000, 3))
    chain.sample(gram, score, prior, np.zeros(3), tally, chain.Work.of(prior, 3), uniform, normal)
    np.testing.assert_allclose(tally.probability, probability / total, atol=0.01)
    np.testing.assert_allclose(tally.mean, mean / total, atol=0.005)
