"""A cohort's model and the honesty of its pre-validation."""

import tracemalloc
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sksurv.util import Surv

from hazardbench.analysis import FitSpec, analyse
from hazardbench.analysis.accuracy import held_out_risk, measured
from hazardbench.analysis.report import data_notes
from hazardbench.cohort.covariates import Covariates, typed
from hazardbench.errors import UserError
from hazardbench.metrics.measures import log_rank, tertiles
from hazardbench.papers.duan2018 import recompute_table4
from small_cohorts import patients, spec_of
from sparsehazard import CoxLasso, CoxPH, check_target
from sparsehazard.likelihood.concordance import estimate_concordance

D = Surv.from_arrays([1, 1, 1, 0, 1, 1, 1, 0, 1, 0, 1, 0], [1, 2, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8])
RISK = np.array([2, 1, 0, 1, 1.5, -1, 0.5, 0, -0.5, 1, -2, -1])
STRATA = {"strata": np.array(list("abbaababaabb"))}
ENTRY = {"entry": np.array([0, 0, 1, 0, 2, 0, 3, 1, 4, 0, 2, 6.0])}


def risks(analysis):
    return held_out_risk(analysis.replicate, analysis.fits)


def measures(analysis):
    return measured(analysis.judged)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (0.74, 0.0965269)),
        (STRATA, (0.7826087, 0.1019042)),
        (ENTRY, (0.66, 0.1352118)),
        ({"sample_weight": np.tile([1, 2, 0.5], 4)}, (0.7973485, 0.0758695)),
    ],
)
def test_c_index_and_its_error_match_r_survival(options, expected):
    assert estimate_concordance(check_target(D, **options), RISK) == pytest.approx(expected, abs=1e-7)


def test_log_rank_matches_r_survival():
    groups = np.array([2, 2, 1, 2, 2, 0, 1, 1, 0, 2, 0, 0])
    assert log_rank(check_target(D), groups) == pytest.approx(0.469712512)
    assert log_rank(check_target(D, **STRATA), groups) == pytest.approx(0.688534306)
    assert log_rank(check_target(D, **STRATA, entry=np.zeros(12)), groups) == pytest.approx(0.688534306)


def test_equal_risks_share_a_tertile():
    assert tertiles(np.arange(6.0)).tolist() == [0, 0, 1, 1, 2, 2]
    assert tertiles(np.array([-1, 0, 0, 0, 0, 1.0])).tolist() == [0, 1, 1, 1, 1, 2]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_stored_chain_imputes_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 1)) + 0.3 * rng.normal(size=(80, 3))
    X[rng.random(X.shape) < 0.15] = np.nan
    frame = pd.DataFrame(X, columns=list("abc"))
    expected = IterativeImputer(max_iter=5).fit(X[:50]).transform(X[50:])
    assert Covariates.learn(frame[:50]).transform(frame[50:]) == pytest.approx(expected)


def test_categories_join_across_case():
    stage = typed(pd.Series(["I"] * 7 + ["II"] * 3 + ["ii"] * 2 + ["IV"], name="stage"), categorical=False)
    covariates = Covariates.learn(stage.to_frame())
    assert covariates.names == ["stage=II", "stage=IV"]
    new = covariates.transform(pd.DataFrame({"stage": ["Ii", "i", "IV"]}))
    assert new.tolist() == [[1, 0], [0, 0], [0, 1]]
    with pytest.raises(UserError, match="has III; the model knows II, IV, I"):
        covariates.transform(pd.DataFrame({"stage": ["III"]}))


def test_every_option_reaches_the_likelihood(tmp_path):
    rng = np.random.default_rng(1)
    table = patients().assign(w=rng.uniform(0.5, 2, 120), o=rng.normal(size=120), start=rng.uniform(0, 200, 120))
    columns = {"strata": "stage", "entry": "start", "weight": "w", "offset": "o"}
    analysis = analyse(spec_of(tmp_path, table, adjust="age", **columns, counts=True, params={"lambdas": [0.02]}))
    table = table[table["start"] < table["time"]]
    X, y = table.filter(regex="^G").assign(age=table["age"]), Surv.from_dataframe("event", "time", table)
    rows = {"strata": table["stage"], "offset": table["o"]}
    direct = CoxLasso(lambdas=[0.02], unpenalized=["age"]).fit(X, y, table["w"], entry=table["start"], **rows)
    assert analysis.trained.fitted.parts.coef == pytest.approx(direct.coef_, abs=1e-3)

    model, cohort = analysis.trained.model, analysis.data
    risk = model.risk(model.prepared(X[model.features].to_numpy(), table), table)
    survival = model.survival(risk, np.array([300, 900]), analysis.replicate.data.target.strata)
    assert survival == pytest.approx(direct.predict_survival(X, [300, 900], **rows), abs=1e-3)
    assert any("enter at or after" in note for note in cohort.notes)
    assert "not defined" not in measures(analysis).values()


def test_the_covariates_alone_are_judged_on_the_same_folds(tmp_path):
    table = patients()
    analysis, y = analyse(spec_of(tmp_path, table, adjust="age")), Surv.from_dataframe("event", "time", table)
    first = np.isin(np.arange(120), analysis.replicate.splits[0].test)
    cox = CoxPH().fit(table.loc[~first, ["age"]], y[~first])
    assert analysis.covariate_fits[0].risk == pytest.approx(cox.predict(table.loc[first, ["age"]]))


@pytest.mark.parametrize("method", ["lasso", "survemvs"])
def test_nothing_of_a_held_out_patient_shapes_the_risks_of_its_fold(tmp_path, method):
    table = patients(p=40).astype({"age": float})
    table.loc[::7, ["age", "G0"]] = np.nan
    options = {"method": method, "adjust": ["age", "stage"], "prepare": ["variation", "rank", "screen:0.2"]}
    analysis = analyse(spec_of(tmp_path, table, **options))
    before, same_fold = risks(analysis), np.isin(np.arange(120), analysis.replicate.splits[0].test)
    changed = same_fold.argmax()
    table.loc[same_fold, "time"] = 1
    table.loc[changed, ["age", "G0", "G1"]] = 1000
    after = risks(analyse(spec_of(tmp_path, table, **options)))
    same_fold[changed] = False
    assert np.ptp(before[same_fold]) > 0
    assert np.array_equal(before[same_fold], after[same_fold])
    assert not np.allclose(before[~same_fold], after[~same_fold])


def test_shifting_a_column_changes_no_prevalidated_measure(tmp_path):
    table = patients()
    shifted = table.assign(G0=table["G0"] + 1000, age=table["age"] - 500)
    one, other = (analyse(spec_of(tmp_path, t, adjust="age", prepare="screen:0.2")) for t in (table, shifted))
    assert measures(one) == measures(other)
    assert risks(one) == pytest.approx(risks(other), abs=1e-6)


def test_genotypes_are_screened_without_becoming_floats(tmp_path):
    n, p = 400, 20_000
    table, rng = patients(n), np.random.default_rng(0)
    genotypes = rng.integers(0, 3, (n, p), dtype=np.int8)
    genotypes[:, 7] = np.digitize(table["G0"], [7.5, 8.5])
    genotypes[::50] = -127
    to_bed(tmp_path / "g.bed", genotypes, {"iid": table["sample"]})
    small = spec_of(tmp_path, table, prepare=["impute", "screen"], folds=0)
    analyse(small)  # Imports and compilation are not what is measured.
    tracemalloc.start()
    analysis = analyse(small.model_copy(update={"features": tmp_path / "g.bed"}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert analysis.data.features[7] in analysis.trained.model.features
    assert peak < 5 * n * p  # The genotypes with one float32 copy would take this much.


def test_a_time_of_zero_is_set_aside_for_weibull_alone(tmp_path):
    table = patients()
    table.loc[0, ["time", "event"]] = 0, 1
    assert "a time of 0" not in str(data_notes(analyse(spec_of(tmp_path, table, folds=0))))
    analysis = analyse(spec_of(tmp_path, table, method="survemvs"))
    assert "a time of 0" in data_notes(analysis)[-1] and np.isfinite(risks(analysis)).all()
    without = analyse(spec_of(tmp_path, table[1:], method="survemvs", folds=0))
    assert analysis.trained.model.coef == pytest.approx(without.trained.model.coef)


def test_a_weibull_stratum_without_events_has_no_curve(tmp_path):
    table = patients()
    table.loc[table["event"].argmin(), "stage"] = "IV"
    spec = spec_of(tmp_path, table, folds=0, method="survemvs", strata="stage")
    survival = analyse(spec).trained.model.survival(np.zeros(2), np.array([100]), np.array(["i", "iv"]))
    assert 0 < survival[0, 0] < 1 and np.isnan(survival[1, 0])


def test_four_events_give_four_folds(tmp_path):
    table = patients(n=60).assign(event=[1] * 4 + [0] * 56)
    analysis = analyse(spec_of(tmp_path, table, folds=10))
    assert len(analysis.fits) == 4 and np.isfinite(float(measures(analysis)["CVPL gain over no variable"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "laso"}, "did you mean 'lasso'"),
        ({"method": "oracle"}, "only a simulation"),
        ({"method": "forest", "strata": "stage"}, "method 'forest': the data have strata"),
        ({"params": {"rul": 1}}, "did you mean 'rule'"),
        ({"params": {"unpenalized": [0]}}, "with --adjust"),
        ({"adjust": "dose"}, "Column 'dose', sample P000: the value is infinite"),
        ({"adjust": "TIME"}, "is the outcome"),
        ({"categorical": "row"}, "120 categories"),
        ({"weight": "stage"}, "Column 'stage', sample P000: 'I+' is not a plain number"),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        analyse(spec_of(tmp_path, patients().assign(dose=np.inf, row=range(120)), **options))


def test_a_bed_file_needs_an_outcome_file():
    with pytest.raises(UserError, match="--outcome"):
        analyse(FitSpec(features="g.bed", time="time", event="event"))


def test_duans_table_4_follows_from_its_cohorts():
    results = recompute_table4()
    assert len(results) == 5
    for ours, published in results.values():
        assert np.round(astuple(ours)[:3], 2) == pytest.approx(astuple(published)[:3], abs=0.0101)
        assert ours.i_squared == pytest.approx(published.i_squared, abs=0.001)


@pytest.mark.parametrize("method", ["lasso", "gsslasso"])
def test_tuning_repeats_the_screen_and_so_finds_little_in_noise(tmp_path, method):
    table, rng, sizes = patients(n=150, p=400), np.random.default_rng(0), []
    for _ in range(5):
        table[["time", "event"]] = table[["time", "event"]].to_numpy()[rng.permutation(150)]
        fitted = analyse(spec_of(tmp_path, table, prepare="screen:top=15", method=method, folds=0)).trained.fitted
        assert fitted.task.passed.size == 15 < fitted.task.columns.size
        sizes.append(fitted.parts.selected.sum())
    assert np.median(sizes) < 5  # tuned on the screened columns, it keeps nearly all
