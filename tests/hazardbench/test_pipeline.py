"""Studies, `fit` and `compare` are one pipeline, and every method and metric heeds all that the data hold."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sksurv.ensemble import ComponentwiseGradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import IPCRidge
from sksurv.svm import FastSurvivalSVM
from sksurv.util import Surv

from hazardbench.analysis import analyse, fit, predict, read_model
from hazardbench.errors import UserError
from hazardbench.evaluation import compare, make_dataset
from hazardbench.evaluation.pipeline import Fitter
from hazardbench.learners import adapt
from hazardbench.metrics import evaluate
from hazardbench.metrics.measures import brier
from hazardbench.records import Dataset, Fit, Replicate, Split, Wanted
from hazardbench.resampling import CrossValidation
from hazardbench.runner import run_study
from hazardbench.store import read_results
from hazardbench.streams import Streams
from small_cohorts import patients, spec_of, write_pair
from small_studies import methods, untimed, write_study
from sparsehazard import CoxLasso, CoxPH, check_target, concordance
from sparsehazard.likelihood.concordance import estimate_concordance
from sparsehazard.preprocessing import RankTransform

REFERENCE = Path(__file__).parents[1] / "reference"
R = json.loads((REFERENCE / "survival_measures.json").read_text())
COLUMNS = {"adjust": "age", "categorical": "site", "strata": "stage", "entry": "start", "weight": "w", "offset": "o"}
COHORT = """
seed = 3
replicates = 1
[[scenario]]
name = "c"
folds = 3
[scenario.data]
features = "expression.tsv"
outcome = "clinical.tsv"
time = "time"
event = "event"
"""
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on the PATH")


@pytest.fixture
def table():
    rng, table = np.random.default_rng(1), patients()
    extra = {"w": rng.uniform(0.5, 2, 120), "o": rng.normal(0, 0.3, 120), "site": rng.integers(3, size=120)}
    return table.assign(**extra, start=np.floor(table["time"] * rng.uniform(0, 0.5, 120)))


def outcome(table):
    return Surv.from_dataframe("event", "time", table)


def keys(columns):
    return "".join(f'{key} = "{column}"\n' for key, column in columns.items())


def reference_target(case):
    y, extended = pd.read_csv(REFERENCE / "y.csv"), json.loads((REFERENCE / "survival_extended.json").read_text())
    given = (extended[name] if name in case else None for name in ("weight", "strata", "entry"))
    return check_target(Surv.from_dataframe("status", "time_tied", y), *given, extended["offset"])


@pytest.mark.parametrize("case", [name for name in R if name.startswith("case")])
def test_each_measure_equals_r_survival(case):
    target, risk, rows, expected = reference_target(case), np.array(R["risk"]), np.arange(120), dict(R[case])
    splits = tuple(Split(rows[rows % 3 != fold], rows[fold::3], rows[:0]) for fold in range(3))
    fits = [Fit(risk=risk[one.test], train_risk=risk[one.train], log_hazard=True) for one in splits]
    assert estimate_concordance(target, risk).standard_error == pytest.approx(expected.pop("c_error"))
    assert evaluate(Replicate(Dataset(risk[:, None], target), splits), fits, list(expected)) == pytest.approx(expected)


def test_the_brier_score_equals_r_riskregression():
    target, times = reference_target(""), np.array([0.3, 0.75, 1.2])
    assert brier(target, target, np.exp(-np.outer(np.exp(R["risk"]), times)), times) == pytest.approx(R["brier"])


def test_the_brier_score_with_late_entry_is_that_of_everyone():
    rng, times = np.random.default_rng(0), np.array([0.5, 1.0])
    hazard, entry = np.exp(rng.normal(size=200_000)), rng.uniform(-0.5, 1.5, 200_000)
    time, survival = rng.exponential(1 / hazard), np.exp(-np.outer(hazard, times))
    end, seen = np.maximum(entry, 0) + rng.exponential(2, 200_000), time > entry
    target = check_target(Surv.from_arrays(time <= end, np.minimum(time, end))[seen], entry=entry[seen])
    everyone = np.mean(((time[:, None] > times) - survival) ** 2, axis=0)
    assert brier(target, target, survival[seen], times) == pytest.approx(everyone, abs=0.003)


def test_fit_a_study_and_compare_give_the_same_risks(tmp_path, table):
    analysis = analyse(spec_of(tmp_path, table, **COLUMNS, prepare="screen:0.3", seed=3))
    text = COHORT + keys(COLUMNS | {"prepare": "screen:0.3"}) + methods("lasso", "covariates-only")
    run_study(write_study(tmp_path, text), tmp_path, jobs=1)
    for row, expected in {"lasso.min": analysis.fits, "covariates-only": analysis.covariate_fits}.items():
        [(_, fits)] = read_results(tmp_path).fits("c", row)
        assert all(np.array_equal(a.risk, b.risk) and a.risk.std() > 0.1 for a, b in zip(fits, expected, strict=True))

    given = {key: table[column] for key, column in COLUMNS.items()}
    data = make_dataset(table.filter(regex="^G"), outcome(table), **given, prepare=["screen:0.3"])
    values = compare({"mine": CoxLasso()}, data, CrossValidation(folds=3), seed=3).set_index("metric")["value"]
    study = untimed(tmp_path).query("method == 'lasso.min'").set_index("metric")["value"]
    assert dict(values.drop("seconds")) == pytest.approx(dict(study), rel=1e-6)


def test_a_generator_may_return_all_that_a_cohort_has(tmp_path):
    (tmp_path / "clinical_design.py").write_text(
        "import numpy as np\n"
        "def make(rows, rng):\n"
        "    X, age, site = rng.normal(size=(rows, 5)), rng.normal(size=rows), np.arange(rows) % 2\n"
        "    time = rng.exponential(np.exp(-X[:, 0] - X[:, 1] - age)) * 100.0**site\n"
        "    return dict(X=X, time=time, event=time > 0, truth=[1, 1, 0, 0, 0], unpenalized=[0], strata=site,\n"
        "                adjust={'age': age}, entry=time / 1e6, weight=rng.uniform(1, 2, rows), offset=X[:, 4] / 100)\n"
    )
    text = 'replicates = 1\n[[scenario]]\ngenerator = "clinical_design:make"\nn = 200\nn_test = 400\n'
    run_study(write_study(tmp_path, text + methods("oracle", "truth", "covariates-only")), tmp_path, jobs=1)
    values = untimed(tmp_path).pivot(index="method", columns="metric", values="value")
    assert dict(values["tpr"]) == {"oracle": 1, "truth": 1, "covariates-only": 0}  # The forced column is left out.
    assert 0.6 < values["c_index"]["covariates-only"] < values["c_index"]["truth"] - 0.05
    with pytest.raises(UserError, match="method 'forest': the data have entry times"):
        run_study(write_study(tmp_path, text + methods("lasso", "forest")), tmp_path / "refused")


def test_a_method_that_cannot_take_strata_is_refused_before_the_run(tmp_path, table):
    write_pair(tmp_path, table)
    with pytest.raises(UserError, match="scenario 'c': method 'forest': the data have strata"):
        run_study(write_study(tmp_path, COHORT + 'strata = "stage"\n' + methods("lasso", "forest")), tmp_path)
    data = make_dataset(table.filter(regex="^G"), outcome(table), weight=table["w"])
    with pytest.raises(UserError, match="method 'mine': the data have weights"):
        compare({"mine": lambda X, y, **others: CoxPH().fit(X, y)}, data)


def test_a_patients_rows_share_every_split_and_tuning_fold(table):
    patient = np.arange(120) % 40
    data = make_dataset(table.filter(regex="^G"), outcome(table), patient=patient)
    plan = CrossValidation(folds=4, tuning_folds=3)
    for split in plan.replicate(data, Streams.of(plan, 1, 1)).splits:
        assert not set(patient[split.train]) & set(patient[split.test])
        assert pd.Series(split.folds).groupby(patient[split.train]).nunique().max() == 1
    for rows in CoxLasso().training_rows(data.target)[1:]:
        assert not set(patient[rows]) & set(patient[~rows])


def test_a_split_is_prepared_once_for_all_methods(table, monkeypatch):
    calls, learn = [], RankTransform._learn
    monkeypatch.setattr(RankTransform, "_learn", lambda self, X: calls.append(learn(self, X)))
    data = make_dataset(table.filter(regex="^G"), outcome(table), prepare=["rank", "screen:top=4"])
    compare({"a": "lasso", "b": CoxPH(), "c": "coxnet"}, data, CrossValidation(folds=3), jobs=1)
    assert len(calls) == 3


def test_no_method_is_favoured_after_a_screen():
    def aware(X, y, cv, eligible):
        return CoxLasso(cv=cv, eligible=eligible).fit(X, y)

    def unaware(X, y, cv):
        return CoxLasso(cv=cv).fit(X, y)

    def sizes(step, **rivals):
        data = make_dataset(np.random.default_rng(0).normal(size=(120, 600)), outcome(patients()), prepare=[step])
        table = compare({"lasso": CoxLasso(), **rivals}, data, CrossValidation(folds=3), metrics=["n_selected"], jobs=1)
        return table.query("metric == 'n_selected'").set_index("method")["value"]

    repeated, once = sizes("screen:top=20", aware=aware, coxnet="coxnet"), sizes("screen:top=20,once=true", f=unaware)
    assert repeated["lasso"] == repeated["aware"] and once["lasso"] == once["f"]
    assert repeated.max() < once["lasso"] / 2
    with pytest.raises(UserError, match=r"method 'f': .*'eligible'.*once=true"):
        sizes("screen:top=20", f=unaware)


@pytest.mark.parametrize(
    "estimator",
    [
        IPCRidge(),
        FastSurvivalSVM(rank_ratio=0.5, fit_intercept=True, max_iter=200, random_state=0),
        ComponentwiseGradientBoostingSurvivalAnalysis(),
        ComponentwiseGradientBoostingSurvivalAnalysis(loss="squared"),
    ],
)
def test_a_scikit_survival_estimator_gets_the_c_of_its_own_score(table, estimator):
    X, y, rows = table.filter(regex="^G").to_numpy() - 8, outcome(table), np.arange(120)
    risk = (
        Fitter(make_dataset(X, y), Wanted(frozenset({"curves"})))
        .fit(adapt(estimator), Split(rows[:80], rows[80:], rows[:80] % 3))[""]
        .risk
    )
    assert concordance(y[80:], risk) == pytest.approx(estimator.fit(X[:80], y[:80]).score(X[80:], y[80:]))


def test_compare_records_a_failure_and_goes_on(table):
    data = make_dataset(table.filter(regex="^G"), outcome(table))
    rivals = {"broken": lambda: 1 / 0, "forest": RandomSurvivalForest(n_estimators=5)}
    with pytest.warns(UserWarning, match="broken failed in replicate 1: ZeroDivisionError"):
        results = compare(rivals, data, CrossValidation(folds=2), jobs=1)
    assert dict(results.groupby("method", observed=True)["status"].first()) == {"broken": "error", "forest": "ok"}


def test_fit_validates_a_method_that_no_model_can_hold_and_leaves_no_older_model(tmp_path, table):
    fit(spec_of(tmp_path, table, folds=0), tmp_path / "out")
    shown = fit(spec_of(tmp_path, table, method="forest", params={"n_estimators": 10}, adjust="age"), tmp_path / "out")
    assert "no model.json" in shown and "covariates alone" in shown
    assert float(re.search(r"C-index: (\S+)", shown)[1]) > 0.6
    assert sorted(path.name for path in (tmp_path / "out").glob("[a-z]*.*")) == [
        "coefficients.csv",
        "report.html",
        "risks.csv",
    ]


def test_fit_stores_a_function_and_runs_its_folds_in_workers(tmp_path, table, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.py").write_text(
        "import os\nfrom sparsehazard import CoxPH\n"
        "def rows(X, y, strata):\n"
        "    coef = CoxPH().fit(X, y, strata=strata).coef_\n"
        "    return {'all': {'coef': coef, 'extras': {'pid': os.getpid()}}, 'half': {'coef': coef / 2}}\n"
    )
    spec = spec_of(tmp_path, table, method="two:rows", adjust="age", strata="stage")
    with pytest.raises(UserError, match=r"rows all, half\. Name one with --row"):
        analyse(spec)
    analysis = analyse(spec.model_copy(update={"row": "all", "jobs": 2}))
    assert os.getpid() not in {one.extras["pid"] for one in analysis.fits}
    X = table.filter(regex="^G|age$").drop(columns="stage")
    direct = CoxPH(ties="breslow").fit(X, outcome(table), strata=table["stage"])
    scores = predict(analysis.trained.model, spec, [300]).table
    assert scores["survival_300"].to_numpy() == pytest.approx(
        direct.predict_survival(X, [300], strata=table["stage"])[:, 0], abs=0.01
    )


@needs_r
def test_fit_takes_an_r_function_with_all_four(tmp_path, table, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cox.R").write_text(
        "library(survival)\n"
        "cox <- function(X, time, event, strata, entry, weight, offset) {\n"
        "  s <- strata; o <- offset; rm(strata, offset)\n"
        "  list(coef = coef(coxph(Surv(entry, time, event) ~ X + strata(s) + offset(o), weights = weight)))\n"
        "}\n"
    )
    spec = spec_of(tmp_path, table, method="cox.R:cox", **COLUMNS, folds=0)
    fit(spec, "out")
    ours = analyse(spec.model_copy(update={"method": "sparsehazard:CoxPH"})).trained.model
    assert read_model("out").coef == pytest.approx(ours.coef, abs=1e-5)


@pytest.mark.parametrize("name", [pytest.param("r-glmnet", marks=needs_r), "glmnet"])
def test_glmnet_takes_a_time_of_zero(table, name):
    if name == "glmnet":
        pytest.importorskip("glmnet")
    table.loc[0, "time"] = 0
    plan, data = CrossValidation(folds=2, tuning_folds=3), make_dataset(table.filter(regex="^G"), outcome(table))
    results = compare({name: name}, data, plan, jobs=1).query("metric == 'c_index'")
    assert set(results["status"]) == {"ok"} and results["value"].max() > 0.7
