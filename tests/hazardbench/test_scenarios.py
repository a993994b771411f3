from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hazardbench.errors import UserError
from hazardbench.evaluation.pipeline import Fitter
from hazardbench.learners import adapt
from hazardbench.scenarios import make_replicate, survey
from hazardbench.scenarios.export import export
from hazardbench.study import Generated, Simulation, Validation
from small_studies import SCENARIO, methods, write_study
from sparsehazard import CoxPH, concordance
from sparsehazard.preprocessing import CoxScreen

RANGES = [[1, 4], [3, 8], [8, 10]]  # Columns 11 and 12 are in no group.
MEMBER = np.array([[first <= column <= last for first, last in RANGES] for column in range(1, 13)], dtype=float)


def scenario(**fields):
    base = {"name": "s", "n": 40_000, "n_test": 2, "p": 12, "effects": {"values": [1, -0.5], "at": [1, 5]}}
    return Simulation.model_validate(base | fields)


def draw(replicate=1, seed=1, **fields):
    return make_replicate(scenario(**fields), seed, replicate)


def assert_covariance(covariates, expected):
    np.testing.assert_allclose(np.cov(draw(covariates=covariates).X.T), expected, atol=0.035)


def test_ar_blocks_are_independent_and_the_last_may_be_short():
    at = np.arange(12)
    expected = (-0.6) ** np.abs(at - at[:, None]) * (at // 5 == at[:, None] // 5)
    assert_covariance({"kind": "ar", "rho": -0.6, "block": 5}, expected)


def test_exchangeable_columns_share_one_correlation():
    assert_covariance({"kind": "exchangeable", "rho": 0.4}, np.where(np.eye(12), 1, 0.4))


def test_overlapping_factors_keep_unit_variances():
    loadings = MEMBER * np.sqrt(0.7 / np.maximum(MEMBER.sum(axis=1, keepdims=True), 1))
    expected = np.where(np.eye(12), 1, loadings @ loadings.T)
    assert_covariance({"kind": "grouped", "rho": 0.7, "ranges": RANGES}, expected)


def test_absolute_eigenvalues_match_the_dense_construction():
    values, vectors = np.linalg.eigh(np.where(np.eye(12), 1, 0.9 * (MEMBER @ MEMBER.T > 0)))
    assert values.min() < -0.5
    covariates = {"kind": "grouped", "rho": 0.9, "ranges": RANGES, "covariance": "absolute-eigenvalues"}
    assert_covariance(covariates, (vectors * np.abs(values)) @ vectors.T)


def test_genotypes_are_linked_within_blocks_and_in_equilibrium():
    X = draw(covariates={"kind": "genotypes", "rho": 0.9, "block": 6, "maf": [0.2, 0.2]}).X
    np.testing.assert_allclose([np.mean(count == X) for count in range(3)], [0.64, 0.32, 0.04], atol=0.01)
    correlation = np.corrcoef(X.T)
    assert correlation[4, 5] > 0.6 and abs(correlation[5, 6]) < 0.02


@pytest.mark.parametrize(
    ("times", "power", "law"),
    [
        ({"kind": "exponential"}, 1, stats.expon()),
        ({"kind": "weibull", "shape": 2}, 2, stats.expon()),
        ({"kind": "gamma", "shape": 0.8}, 1, stats.gamma(0.8)),
        ({"kind": "log-normal", "shape": 0.5}, 1, stats.lognorm(0.5)),
    ],
)
def test_times_follow_their_law(times, power, law):
    data = draw(times=times, truth="nominal")
    assert stats.kstest(data.y["time"] ** power * np.exp(data.X @ data.truth), law.cdf).statistic < 0.01


@pytest.mark.parametrize("kind", ["uniform", "exponential", "random-rate", "fixed"])
@pytest.mark.parametrize("rate", [0, 0.4, 0.9])
def test_censoring_reaches_its_rate_and_leaves_the_effects(kind, rate):
    data = draw(censoring={"kind": kind, "rate": rate}, times={"kind": "weibull", "shape": 2})
    assert 1 - data.y["event"].mean() == pytest.approx(rate, abs=0.012)
    np.testing.assert_allclose(CoxPH().fit(data.X[:, [0, 4]], data.y).coef_, [1, -0.5], atol=0.06)


def test_rounding_makes_ties_and_no_zero():
    time = draw(n=200, times={"kind": "exponential", "round": 0.5}).y["time"]
    assert time.min() == 0.5 and not (time % 0.5).any()


def test_effects_are_drawn_once_unless_redrawn():
    def truths(**effects):
        return [draw(number, n=10, p=100, effects=effects).truth for number in (1, 2)]

    assert np.array_equal(*truths(values=[1, 2, 3]))
    first, second = truths(values=[1, 2, 3], redraw=True)
    assert not np.array_equal(first, second) and sorted(first[first != 0]) == [1, 2, 3]
    assert not truths(values=[])[0].any()
    assert set(truths(count=50, size=0.2)[0]) == {-0.2, 0, 0.2}
    assert truths(count=100, sd=2)[0].std() == pytest.approx(2, rel=0.25)


def test_clustered_effects_lie_in_the_true_groups_whatever_the_labels_say():
    effects = {"count": 9, "size": 1, "clusters": 2}
    data = draw(n=10, p=100, effects=effects, groups={"size": 10, "wrong": 0.5})
    assert sorted(np.unique(np.flatnonzero(data.truth) // 10, return_counts=True)[1]) == [4, 5]
    labelled = np.array(list(data.groups.values()))
    assert sorted(labelled.flat) == list(range(100))
    assert 0.35 <= np.mean(labelled // 10 != np.arange(10)[:, None]) <= 0.5


def test_streams_follow_content_seed_and_replicate_but_no_label():
    first = draw(n=10).X
    assert np.array_equal(first, draw(n=10, name="other", replicates=7, stratify=True).X)
    assert not np.isin(first, [draw(n=10, seed=2).X, draw(2, n=10).X, draw(n=10, stratify=False).X]).any()


def test_draws_stay_the_same_from_release_to_release(tmp_path):
    data = make_replicate(write_study(tmp_path, SCENARIO + methods("lasso")).scenarios[0], 1, 1)
    assert [data.X.sum(), data.y["time"].sum(), data.splits[0].folds @ np.arange(60)] == pytest.approx(
        [89.10831, 71.946605, 8323.0]
    )


def test_a_replicate_without_events_is_still_drawn():
    replicates = [draw(k, n=4, censoring={"kind": "uniform", "rate": 0.95}) for k in range(1, 6)]
    assert any(not data.y["event"].any() for data in replicates)


@pytest.fixture
def table(tmp_path):
    data = draw(n=118, p=300, censoring={"kind": "uniform", "rate": 0.2})
    export(data, tmp_path / "export")
    return tmp_path / "export" / "data.csv", data


def test_export_holds_the_replicate(table):
    path, data = table
    frame = pd.read_csv(path)
    np.testing.assert_allclose(frame.iloc[:, 1:], np.c_[data.y["time"], data.y["event"], data.X], rtol=1e-10)
    splits = pd.read_csv(path.with_name("splits.csv")).query("role == 'train'")
    assert np.array_equal(splits["fold"], data.splits[0].folds + 1)


def test_plasmode_uses_each_real_row_once(table):
    path, source = table
    covariates = {"kind": "file", "path": path, "standardize": False}
    data = draw(n=80, n_test=40, p=None, covariates=covariates)
    np.testing.assert_allclose(np.sort(data.X[:, 0]), np.sort(source.X[:, 0]))
    assert data.features[:2] == ("x1", "x2")
    with pytest.raises(UserError, match=r"has 120 samples .* n \+ n_test is 121"):
        survey(scenario(n=81, n_test=40, covariates=covariates), 1, path.parent)


def cohort(path, **fields):
    data = {"features": path, "time": "time", "event": "event", "prepare": ["screen:top=5"]}
    return Validation.model_validate({"name": "c", "data": data, "folds": 4} | fields)


def test_a_cohort_tests_each_row_once_and_maps_fits_back(table):
    data = make_replicate(cohort(table[0]), 1, 1)
    assert sorted(np.concatenate([split.test for split in data.splits])) == list(range(120))
    fit = Fitter(data.data).fit(adapt(CoxPH), data.splits[0])[""]
    assert fit.coef.shape == (300,) and fit.selected.sum() == 5 and fit.coef[0] > 0.5
    centred = data.X[data.splits[0].test] - data.X[data.splits[0].train].mean(axis=0)
    np.testing.assert_allclose(fit.risk, centred @ fit.coef, atol=1e-6)


def test_screening_inside_the_splits_finds_nothing_in_permuted_outcomes(table):
    def c_index(number, leak):
        data = make_replicate(cohort(table[0], permute=True), 1, number)
        seen = data.data
        if leak:
            kept = CoxScreen(top=5).fit(data.X, data.y).support_
            seen = replace(seen, X=data.X[:, kept], features=None, prepare=None)
        risks = [Fitter(seen).fit(adapt(CoxPH), split)[""].risk for split in data.splits]
        return concordance(data.y[np.concatenate([s.test for s in data.splits])], np.concatenate(risks))

    def errors_above_chance(leak):
        values = [c_index(number, leak) for number in range(1, 21)]
        return (np.mean(values) - 0.5) / stats.sem(values)

    assert errors_above_chance(leak=False) < 3 < errors_above_chance(leak=True)


def test_a_cohorts_key_follows_its_data_and_its_folds_do_not(table):
    path, copy = table[0], table[0].with_name("copy.csv")
    copy.write_bytes(path.read_bytes())
    assert survey(cohort(copy), 1, path.parent).key == survey(cohort(path), 1, path.parent).key
    pd.read_csv(path).eval("x1 = x1 + 100").to_csv(copy, index=False)
    assert survey(cohort(copy), 1, path.parent).key != survey(cohort(path), 1, path.parent).key
    assert np.array_equal(*(make_replicate(cohort(file), 1, 1).splits[0].test for file in (path, copy)))


def test_a_stored_cohort_scenario_gives_the_same_replicate(table):
    stored = Validation.model_validate_json(cohort(table[0]).model_dump_json(exclude_unset=True))
    assert np.array_equal(*(make_replicate(one, 1, 1).splits[0].test for one in (stored, cohort(table[0]))))


def test_a_generator_is_seeded_and_checked(tmp_path):
    (tmp_path / "own_generator.py").write_text(
        "import numpy as np\n"
        "def make(n, rng, events):\n"
        "    return {'X': np.random.rand(n, 3), 'time': rng.random(n), 'event': np.resize(events, n)}\n"
    )

    def made(events, number=1):
        spec = Generated(name="g", generator="own_generator:make", n=20, params={"events": events})
        return make_replicate(spec, 1, number, tmp_path)

    assert np.array_equal(made([0, 1]).X, made([0, 1]).X)
    assert not np.array_equal(made([0, 1]).X, made([0, 1], 2).X)
    with pytest.raises(UserError, match="120 events, each true or false"):
        made([1, 2])


def test_the_cells_of_a_grid_share_each_draw_that_the_factor_does_not_touch(tmp_path):
    def cells(vary, more=""):
        text = SCENARIO.replace("values = [1, -1], at = [1, 5]", "count = 5, sd = 0.5") + f"vary = {{ {vary} }}\n{more}"
        return [make_replicate(one, 1, 1) for one in write_study(tmp_path, text + methods("lasso")).scenarios]

    small, large = cells("n = [60, 90]")
    assert np.array_equal(small.truth, large.truth) and np.array_equal(small.X[:60], large.X[:60])
    assert np.array_equal(small.X[60:], large.X[90:]) and np.array_equal(small.y[60:], large.y[90:])
    for vary in ("n_test = [20, 40]", "tuning_folds = [3, 5]"):
        one, other = cells(vary)
        assert np.array_equal(one.X[:60], other.X[:60]) and np.array_equal(one.y[:60], other.y[:60])
    narrow, wide = cells("p = [8, 80]")
    assert sorted(narrow.truth[narrow.truth != 0]) == sorted(wide.truth[wide.truth != 0])
    assert not np.array_equal(*(one.truth for one in cells("n = [60, 90]", "share_draws = false\n")))


def test_without_proportional_hazards_the_truth_is_the_cox_models_own_limit():
    design = {"times": {"kind": "log-normal", "shape": 0.3}, "censoring": {"kind": "uniform", "rate": 0.3}}
    data, nominal = draw(**design), draw(**design, truth="nominal")
    np.testing.assert_allclose(CoxPH().fit(data.X, data.y).coef_, data.truth, atol=0.06)
    assert data.truth[0] > 3 * nominal.truth[0] == 3 and np.array_equal(data.y, nominal.y)


def test_hold_out_tests_a_share_of_the_events_and_of_the_rest(table):
    data = make_replicate(cohort(table[0], resampling={"kind": "hold-out", "share": 0.3}, tuning_folds=3), 1, 1)
    [split] = data.splits
    assert split.test.size == 36 and split.folds.max() == 2
    assert data.y["event"][split.test].sum() == round(0.3 * data.y["event"].sum())
