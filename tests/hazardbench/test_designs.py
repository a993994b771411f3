"""Each component of a design against its own distribution."""

import shutil

import numpy as np
import pytest
from scipy import stats

from hazardbench.errors import UserError
from hazardbench.runner import run_study
from hazardbench.scenarios import make_replicate, survey
from hazardbench.study import Simulation
from small_studies import SCENARIO, methods, untimed, write_study
from sparsehazard import CoxPH, concordance


def scenario(**fields):
    base = {"name": "s", "n": 40_000, "n_test": 2, "p": 6, "effects": {"values": [0.8, -0.5], "at": [1, 5]}}
    return Simulation.model_validate(base | fields)


def draw(replicate=1, **fields):
    return make_replicate(scenario(**fields), 1, replicate).data


def is_exponential(values):
    return stats.kstest(values, "expon").statistic < 0.01


def cox(data, X=None):
    return CoxPH().fit(data.X[:, [0, 4]] if X is None else X, data.target).coef_


def test_latent_factors_explain_their_share_and_stay_the_same():
    one, other = (np.cov(draw(k, p=40, covariates={"kind": "latent", "factors": 2, "share": 0.6}).X.T) for k in (1, 2))
    np.testing.assert_allclose(np.diag(one), 1, atol=0.03)
    np.testing.assert_allclose(np.linalg.eigvalsh(one)[:-2], 0.4, atol=0.04)
    np.testing.assert_allclose(one, other, atol=0.04)


def test_clinical_covariates_and_their_products_have_their_effects():
    clinical = [{"name": "arm", "kind": "binary", "share": 0.3, "effect": -0.4, "interacts": True}, {"name": "age"}]
    data = draw(clinical=clinical, effects={"values": [0.8, -0.5], "at": [1, 8]})
    assert data.covariates["arm"].mean() == pytest.approx(0.3, abs=0.01) and data.features[7] == "x2:arm"
    np.testing.assert_allclose(data.X[:, 7], data.X[:, 1] * (data.covariates["arm"] - 0.3))
    np.testing.assert_allclose(cox(data, np.c_[data.X[:, [0, 7]], data.covariates]), [0.8, -0.5, -0.4, 0], atol=0.04)


def test_values_go_missing_after_the_outcome_is_drawn():
    data = draw(missing=0.2)
    whole = ~np.isnan(data.X).any(axis=1)
    assert np.isnan(data.X).mean() == pytest.approx(0.2, abs=0.005)
    assert is_exponential((data.target.time * np.exp(data.X @ data.truth.coef))[whole])


@pytest.mark.parametrize(("of", "slope"), [("patients", 0.8), ("measurements", 0.4)])
def test_a_shift_moves_the_test_rows_alone(of, slope):
    data = draw(n=20_000, n_test=20_000, shift={"mean": 1, "scale": 2, "of": of})
    train, test = data.X[:20_000], data.X[20_000:]
    assert [train.mean(), train.std(), test.mean(), test.std()] == pytest.approx([0, 1, 1, 2], abs=0.02)
    assert CoxPH().fit(test, data.target[20_000:]).coef_[0] == pytest.approx(slope, abs=0.03)


def test_effects_from_a_range_and_on_a_background():
    truth = draw(n=4, p=4000, effects={"count": 2000, "range": [0.01, 0.02], "background": 0.001}).truth
    large = truth.coef[truth.support]
    assert (
        stats.kstest(np.abs(large), stats.uniform(0.01, 0.01).cdf).pvalue > 0.001 and abs(np.sign(large).mean()) < 0.1
    )
    assert truth.coef[~truth.support].std() == pytest.approx(0.001, rel=0.06) and truth.support.sum() == 2000
    assert draw(n=4, effects={"count": 6, "range": [-2, -1], "signs": "given"}).truth.coef.max() <= -1


def test_a_formula_has_a_support_and_no_coefficients():
    data = draw(clinical=[{"name": "age"}], effects={"values": [0.5], "at": [6], "formula": "x1 * x2 + sin(x3) * age"})
    X, age = data.X.T, data.covariates["age"].to_numpy()
    assert is_exponential(data.target.time * np.exp(X[0] * X[1] + np.sin(X[2]) * age + 0.5 * X[5]))
    assert data.truth.coef is None and data.truth.support.tolist() == [1, 1, 1, 0, 0, 1]


def test_effects_are_scaled_to_a_c_index_once_for_all_replicates():
    design = {"n": 2000, "n_test": 40_000, "effects": {"values": [2, -1], "c_index": 0.7}}
    data = draw(**design)
    assert concordance(data.target, data.X @ data.truth.coef) == pytest.approx(0.7, abs=0.01)
    assert np.array_equal(data.truth.coef, draw(2, **design).truth.coef)


def test_late_entry_leaves_the_scale_of_a_c_index():
    design = {"n": 200, "effects": {"values": [2, -1], "at": [1, 5], "c_index": 0.7}}
    late = draw(**design, times={"kind": "exponential", "late_entry": 0.3})
    np.testing.assert_allclose(late.truth.coef, draw(**design).truth.coef, rtol=0.05)


def test_the_truth_selects_no_background_and_is_left_out_of_a_formula(tmp_path):
    scenarios = """
[[scenario]]
name = "dense"
n = 60
p = 10
effects = { values = [0.8], background = 0.05 }
[[scenario]]
name = "bent"
n = 60
p = 10
effects = { formula = "abs(x1)" }
"""
    study = write_study(tmp_path, 'replicates = 1\nmetrics = ["fdr"]' + scenarios + methods("truth"))
    run_study(study, tmp_path, jobs=1)
    assert untimed(tmp_path)[["scenario", "value"]].to_numpy().tolist() == [["dense", 0]]


@pytest.mark.parametrize(
    ("times", "cumulative"),
    [
        ({"kind": "weibull", "shape": 2, "scale": 30}, lambda t: (t / 30) ** 2),
        ({"kind": "exponential", "median": 12}, lambda t: t * np.log(2) / 12),
        ({"kind": "gompertz", "shape": 0.5, "rate": 0.1}, lambda t: 0.2 * np.expm1(t / 2)),
        (
            {"kind": "piecewise", "cuts": [1, 2], "rates": [0.5, 2, 0.1]},
            lambda t: np.interp(t, [0, 1, 2, 1e6 + 2], [0, 0.5, 2.5, 1e5 + 2.5]),
        ),
    ],
)
def test_baselines(times, cumulative):
    data = draw(times=times)
    assert is_exponential(cumulative(data.target.time) * np.exp(data.X @ data.truth.coef))


@pytest.mark.parametrize("kind", ["gamma", "log-normal", "gompertz"])
def test_the_median_of_a_row_without_effects(kind):
    time = draw(effects={"values": []}, times={"kind": kind, "shape": 0.7, "median": 5}).target.time
    assert np.median(time) == pytest.approx(5, rel=0.03)


def test_effects_change_at_their_time():
    data = draw(
        times={"kind": "weibull", "shape": 2, "scale": 2, "change": {"at": 1.5, "factor": -0.5}}, truth="nominal"
    )
    time, eta = data.target.time, data.X @ data.truth.coef
    before = (np.minimum(time, 1.5) / 2) ** 2
    assert is_exponential(before * np.exp(eta) + ((time / 2) ** 2 - before) * np.exp(-0.5 * eta))


def test_a_change_of_the_effects_leaves_the_strata():
    data = draw(times={"kind": "exponential", "strata": [1, 4], "change": {"at": 0.2, "factor": 0}}, truth="nominal")
    time, eta = data.target.time, data.X @ data.truth.coef
    before = np.minimum(time, 0.2)
    assert is_exponential((before * np.exp(eta) + time - before) * np.where(data.target.strata == "2", 4, 1))


def test_strata_and_late_entry_leave_the_effects():
    times = {"kind": "weibull", "shape": 2, "strata": [1, 4], "late_entry": 1.0}
    data = draw(times=times, censoring={"kind": "uniform", "rate": 0.3})
    assert data.target.event.mean() == pytest.approx(0.7, abs=0.015) and (data.target.entry < data.target.time).all()
    np.testing.assert_allclose(cox(data), [0.8, -0.5], atol=0.03)
    target = (data := draw(times=times)).target
    factor = np.where(target.strata == "2", 4, 1) * np.exp(data.X @ data.truth.coef)
    assert is_exponential((target.time**2 - target.entry**2) * factor)
    assert survey(scenario(times=times), 1, None).demands == {"strata", "entry"}


def test_a_frailty_ties_a_cluster_together():
    target = draw(effects={"values": []}, times={"kind": "exponential", "frailty": {"size": 2, "variance": 1}}).target
    assert is_exponential(np.log1p(target.time)) and target.patient[0] == target.patient[1] != target.patient[2]
    assert stats.kendalltau(target.time[::2], target.time[1::2]).statistic == pytest.approx(1 / 3, abs=0.015)


def test_the_cured_are_censored_when_a_trial_ends():
    target = draw(
        times={"kind": "exponential", "cure": 0.3}, censoring={"kind": "accrual", "accrual": 200, "follow_up": 300}
    ).target
    assert 1 - target.event.mean() == pytest.approx(0.3, abs=0.01)
    assert stats.kstest(target.time[~target.event], stats.uniform(300, 200).cdf).statistic < 0.02


@pytest.mark.parametrize(("at", "mean"), [("event", 1), ("uniform", 0.5)])
def test_a_random_share_is_censored(at, mean):
    target = draw(effects={"values": []}, censoring={"kind": "random", "rate": 0.3, "at": at}).target
    assert [target.event.mean(), target.time[~target.event].mean()] == pytest.approx([0.7, mean], abs=0.025)


def test_censoring_may_depend_on_the_covariates_and_differ_in_test_rows():
    censoring = {"kind": "exponential", "rate": 0.4, "dependence": 0.5}
    data = draw(n_test=1000, censoring=censoring, test_censoring={"kind": "none"})
    train = data.target[:40_000]
    assert data.target.event[40_000:].all() and train.event.mean() == pytest.approx(0.6, abs=0.015)
    lost = CoxPH().fit(data.X[:40_000, [0, 4]], type(train).of(~train.event, train.time))
    np.testing.assert_allclose(lost.coef_, [0.4, -0.25], atol=0.03)


def test_factors_vary_in_pairs_and_cross_with_others(tmp_path):
    text = SCENARIO + 'vary = { "n,p" = [[50, 10], [80, 20]], "covariates.rho" = [0, 0.5] }\n' + methods("lasso")
    scenarios = write_study(tmp_path, text).scenarios
    assert [(one.n, one.p) for one in scenarios] == [(50, 10)] * 2 + [(80, 20)] * 2
    assert scenarios[1].name == "s[n=50,p=10,covariates.rho=0.5]"


OWN = {
    "parts.py": (
        "import numpy as np\n"
        "def X(n, p, rng): return rng.random((n, p)) + np.arange(p)\n"
        "def coef(p, rng, size): return size * (np.arange(p) == 1)\n"
        "def time(eta, rng): return np.exp(-eta)\n"
        "def end(n, rng): return np.full(n, np.exp(-2.5))\n"
    ),
    "parts.R": (
        "X <- function(n, p) matrix(runif(n * p) + rep(0:(p - 1), each = n), n)\n"
        "coef <- function(p, size) size * (1:p == 2)\n"
        "time <- function(eta) exp(-eta)\n"
        "end <- function(n) rep(exp(-2.5), n)\n"
    ),
}


@pytest.mark.parametrize("file", OWN)
def test_any_part_may_be_a_users_function(tmp_path, file):
    if file == "parts.R" and not shutil.which("Rscript"):
        pytest.skip("Rscript is not on the PATH")
    text = f"""
        replicates = 1
        [[scenario]]
        n = 50
        p = 3
        truth = "nominal"
        covariates = {{ kind = "own", use = "{file}:X" }}
        effects = {{ kind = "own", use = "{file}:coef", params = {{ size = 2 }} }}
        times = {{ kind = "own", use = "{file}:time" }}
        censoring = {{ kind = "own", use = "{file}:end" }}
    """
    (tmp_path / file).write_text(OWN[file])
    study = write_study(tmp_path, text + methods("truth"))
    data = make_replicate(study.scenarios[0], 1, 1, tmp_path).data
    assert np.array_equal(np.floor(data.X), np.tile([0, 1, 2], (150, 1)))
    np.testing.assert_allclose(data.target.time, np.exp(-np.maximum(2 * data.X[:, 1], 2.5)))
    run_study(study, tmp_path, jobs=1)
    assert untimed(tmp_path).query("metric == 'c_index'")["value"].item() == 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"effects": {"formula": "x1 * x7"}}, "has 'x7', which is no clinical covariate and none of x1 to x6"),
        ({"effects": {"formula": "__import__('os')"}}, "cannot read the formula"),
        ({"effects": {"formula": "log(x1)"}}, "is not finite"),
        ({"effects": {"values": [], "c_index": 0.7}}, "no scale of these effects"),
        ({"times": {"kind": "exponential", "cure": 0.2}}, "need a censoring"),
        ({"times": {"kind": "exponential", "cure": 0.5}, "censoring": {"kind": "fixed", "rate": 0.4}}, "above 0.5"),
        (
            {
                "times": {"kind": "exponential", "cure": 0.2, "late_entry": 2},
                "censoring": {"kind": "fixed", "rate": 0.3},
            },
            "cured are always censored",
        ),
        ({"times": {"kind": "exponential", "frailty": {"size": 3, "variance": 1}}}, "multiple of the frailty's size"),
    ],
)
def test_a_design_that_cannot_be_drawn_is_named(fields, message):
    with pytest.raises((UserError, ValueError), match=message):
        draw(n=100, **fields)
