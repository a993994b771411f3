"""The measures, the verdict and the pages of a fit and of a validation."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sksurv.util import Surv

from hazardbench.analysis import analyse, predict, read_model
from hazardbench.analysis.accuracy import measured, verdict, verdict_on
from hazardbench.analysis.at_horizons import at_horizons, calibration_points, roc
from hazardbench.analysis.hazard_ratios import joint_model
from hazardbench.analysis.horizons import default_horizons
from hazardbench.analysis.judgement import Judgement
from hazardbench.analysis.prediction import with_outcomes
from hazardbench.analysis.risk_groups import drawn_steps, group_ratios
from hazardbench.analysis.validation import judge
from hazardbench.errors import UserError
from hazardbench.metrics import measures
from small_cohorts import patients, scores, spec_of
from sparsehazard import CoxLasso, CoxPH, Target, check_target, concordance
from sparsehazard.likelihood.concordance import Estimate, concordance_difference, estimate_concordance

REFERENCE = Path(__file__).parents[1] / "reference"
R, MEASURES, EXTENDED = (
    json.loads((REFERENCE / f"survival_{name}.json").read_text()) for name in ("validation", "measures", "extended")
)
CASES = [name for name in R if name.startswith("case")]
RISK, OTHER = np.array(MEASURES["risk"]), pd.read_csv(REFERENCE / "X.csv")["x1"].to_numpy()
TIMES = np.array([0.3, 0.75, 1.2])
OUTCOME = "--time time --event event"


def reference_target(case):
    y = Surv.from_dataframe("status", "time_tied", pd.read_csv(REFERENCE / "y.csv"))
    return check_target(y, *(EXTENDED[name] if name in case else None for name in ("weight", "strata", "entry")))


def outcome(table):
    return Surv.from_dataframe("event", "time", table)


def external(model, spec, times=()):
    return judge(model, with_outcomes(model, spec, predict(model, spec), times))


@pytest.mark.parametrize("case", CASES)
def test_proportional_hazards_equal_r_cox_zph(case):
    target, X = reference_target(case), np.column_stack([RISK, OTHER, np.arange(120)[:, None] // 3 % 3 == [1, 2]])
    tests = measures.proportional_hazards(target, X, CoxPH().fit(X, target).coef_, [[0], [1], [2, 3], [0, 1, 2, 3]])
    assert pytest.approx(np.array([R[case][f"zph_{part}"] for part in ("chisq", "df", "p")]), rel=1e-6) == tests.T


@pytest.mark.parametrize("case", CASES)
def test_the_difference_in_c_and_the_bands_equal_r_survival(case):
    target = replace(reference_target(case), sampled=True)
    assert concordance_difference(target, RISK, OTHER) == pytest.approx(R[case]["difference"])
    expected = np.array([R[case][part] for part in ("km", "km_low", "km_high")])
    assert np.array(measures.kaplan_meier_band(target, TIMES)) == pytest.approx(expected)


def test_the_auc_and_the_null_brier_score_equal_r_riskregression():
    target = reference_target("")
    assert [measures.auc(target, target, RISK, time).value for time in TIMES] == pytest.approx(MEASURES["auc"])
    null = np.tile(measures.kaplan_meier(target, TIMES)[0], (120, 1))
    assert measures.brier(target, target, null, TIMES) == pytest.approx(R["null_brier"])


def test_counts_weigh_as_repeated_rows_do():
    counts, plain = 1 + np.arange(120) % 3, reference_target("strata entry")
    weighted, rows = replace(plain, weight=1.0 * counts), np.repeat(np.arange(120), counts)
    repeated = measures.auc(plain[rows], plain[rows], RISK[rows], 0.75).value
    assert measures.auc(weighted, weighted, RISK, 0.75).value == pytest.approx(repeated)
    bands = [np.array(measures.kaplan_meier_band(one, TIMES)) for one in (weighted, plain[rows])]
    assert bands[0] == pytest.approx(bands[1])
    assert np.trapezoid(*roc(weighted, RISK, 0.75)[::-1]) == pytest.approx(repeated, abs=0.002)


def test_the_auc_and_calibration_with_late_entry_are_those_of_everyone():
    rng, n = np.random.default_rng(0), 60_000
    risk, entry = rng.normal(size=n), rng.uniform(-0.5, 1.5, n)
    time, end = rng.exponential(np.exp(-risk)), np.maximum(entry, 0) + rng.exponential(2, n)
    seen, everyone = time > entry, check_target(Surv.from_arrays(np.ones(n, bool), time))
    target = check_target(Surv.from_arrays(time <= end, np.minimum(time, end))[seen], entry=entry[seen])
    expected = measures.auc(everyone, everyone, risk, 1).value
    assert measures.auc(target, target, risk[seen], 1).value == pytest.approx(expected, abs=0.01)
    points = calibration_points(target, np.exp(-np.exp(risk[seen])), 1)
    assert points[:, 1] == pytest.approx(points[:, 0], abs=0.03)


@pytest.mark.parametrize(
    ("scale", "expected"), [(365, [365, 730, 1095]), (12, [12, 24, 36]), (0.01, [0.01, 0.02, 0.03])]
)
def test_default_horizons_are_round(scale, expected):
    y = Surv.from_arrays(np.ones(101, bool), scale * np.linspace(0, 4, 101))
    assert default_horizons(check_target(y)).tolist() == expected


def test_a_horizon_beyond_the_follow_up_is_refused_and_a_short_stratum_is_left_out(tmp_path):
    table = patients()
    with pytest.raises(UserError, match="--at 99999 cannot be judged"):
        analyse(spec_of(tmp_path, table, at=[99999]))
    short = (table["stage"] == "II") & (table["time"] > 200)
    table.loc[short, ["time", "event"]] = 200, 0
    early, late = at_horizons(analyse(spec_of(tmp_path, table, strata="stage", at=[100, 500])).judged)
    assert early.rows.all() and np.array_equal(late.rows, table["stage"] != "II")
    assert late.brier < late.null_brier


@pytest.mark.parametrize("method", ["lasso", "auto"])
def test_a_folds_survival_and_score_are_its_own_models(tmp_path, method):
    table = patients().assign(o=np.linspace(0, 1, 120))
    options = {"method": method, "adjust": "age", "offset": "o", "strata": "stage", "at": [300]}
    options |= {"params": {"lambdas": [0.03]}} if method == "lasso" else {}
    analysis = analyse(spec_of(tmp_path, table, **options))
    split = analysis.replicate.splits[1]
    model = analyse(spec_of(tmp_path, table.iloc[split.train], **options, folds=0)).trained.model
    expected = external(model, spec_of(tmp_path, table.iloc[split.test]))
    assert analysis.judged.survival[split.test] == pytest.approx(expected.survival, abs=0.002)
    assert np.ptp(analysis.judged.score[split.test] - expected.score) < 0.01


def test_the_verdict_asks_more_of_prevalidated_risks():
    assert "beats chance," in verdict_on(Estimate(0.57, 0.03), None, 50, measures.Z95)
    assert "no better than chance" in verdict_on(Estimate(0.57, 0.03 * np.sqrt(2)), None, 50, measures.Z95)
    assert "no better than chance" in verdict_on(Estimate(0.3, 0.01), Estimate(0.1, 0.01), 50, 2)
    assert "no better than chance" in verdict_on(Estimate(1, 0), None, 3, 2)
    assert "no better than the covariates" in verdict_on(Estimate(0.7, 0.03), Estimate(0.01, 0.02), 50, 2)
    assert "beats the covariates" in verdict_on(Estimate(0.7, 0.03), Estimate(0.05, 0.02), 50, 2)


def test_permuted_outcomes_are_no_better_than_chance(tmp_path):
    table, rng, claims = patients(n=80), np.random.default_rng(0), 0
    assert "beats chance" in verdict(analyse(spec_of(tmp_path, table)).judged)
    for _ in range(20):
        table[["time", "event"]] = table[["time", "event"]].to_numpy()[rng.permutation(80)]
        claims += "no better than chance" not in verdict(analyse(spec_of(tmp_path, table, method="ridge")).judged)
    assert claims <= 1


def test_a_model_without_features_adds_nothing_to_the_covariates(tmp_path):
    judged = analyse(spec_of(tmp_path, patients(), adjust=["age", "stage"], params={"lambdas": [5]})).judged
    assert judged.gain == (0, 0) and joint_model(judged) is None


def test_added_value_in_another_cohort_is_against_the_training_cohorts_covariates(tmp_path):
    train, new = patients(), patients(n=200, seed=1)
    model = analyse(spec_of(tmp_path, train, adjust=["age", "stage"], folds=0)).trained.model
    judged = external(model, spec_of(tmp_path, new))

    def coded(table):
        return np.column_stack([table["age"], table["stage"] == "II", table["stage"] == "III"])

    alone = concordance(outcome(new), CoxPH().fit(coded(train), outcome(train)).predict(coded(new)))
    assert judged.covariates_c_index.value == pytest.approx(alone)
    assert judged.gain.value == pytest.approx(concordance(outcome(new), judged.risk) - alone)
    cox = CoxPH().fit(np.column_stack([judged.risk, coded(new)]), outcome(new))
    assert joint_model(judged).adjusted[0].value == pytest.approx(cox.coef_[0] * judged.score.std())


def test_another_cohorts_outcomes_change_no_risk_survival_or_group(tmp_path):
    model = analyse(spec_of(tmp_path, patients(), adjust="age", folds=0, at=[300])).trained.model
    new = patients(seed=1)
    new["G0"] += 0.5
    one = external(model, spec_of(tmp_path, new))
    other = external(model, spec_of(tmp_path, new.assign(time=new["time"][::-1].to_numpy(), event=1 - new["event"])))
    for part in ("risk", "score", "survival"):
        assert np.array_equal(getattr(one, part), getattr(other, part))
    assert measured(one) != measured(other)
    groups = Judgement(one, model.cut_offs).sections()[1].blocks[1].numbers
    assert groups["Patients"][2] == np.sum(one.risk > model.cut_offs[1]) > 45


def test_a_forest_is_judged_by_ranks_and_by_its_own_curves(tmp_path):
    analysis = analyse(spec_of(tmp_path, patients(), method="forest", adjust="age", params={"n_estimators": 20}))
    assert "beats chance" in verdict(analysis.judged) and analysis.judged.gain.value > 0
    assert all(
        one.auc.value > 0.5 + one.auc.standard_error and one.brier < one.null_brier
        for one in at_horizons(analysis.judged)
    )


def test_the_page_of_a_dense_model_with_blocks(run):
    table = patients(p=40)
    table.rename(columns=lambda name: re.sub(r"^G(\d)$", r"rna_\1", name)).to_csv("omics.csv", index=False)
    status, shown, _ = run(f"fit omics.csv {OUTCOME} --adjust age --blocks rna_ --folds 3 --at 400 --out model")
    assert status == 0 and "dense model, in which all 40 features" in shown and "selected" not in shown
    assert "Verdict: The model beats chance, and it beats the covariates" in shown and "AUC at 400: " in shown
    assert pd.read_csv("model/tables/blocks.csv")["Share"][0] > 0.9
    page = Path("model/report.html").read_text("utf-8")
    assert page.index("beats chance") < page.index("pre-validation in 3 folds") < page.index("<table>")
    assert {path.stem for path in Path("model/figures").iterdir()} == {"tertiles", "roc", "calibration", "forest"}
    results = pd.read_csv("model/tables/univariate.csv", index_col="feature")
    cox = CoxPH().fit(table[["G7"]] / table["G7"].std(), outcome(table))
    assert len(results) == 40 and results["hazard_ratio_per_sd"]["rna_7"] == pytest.approx(np.exp(cox.coef_[0]), 1e-3)


def test_univariate_results_are_not_those_of_a_screens_survivors(run):
    run(f"fit expression.tsv --outcome clinical.tsv {OUTCOME} --method lasso --prepare screen:top=2 --folds 0 --out m")
    assert len(pd.read_csv("m/tables/univariate.csv")) == 12


def test_several_cohorts_share_one_report_and_another_unit_keeps_only_the_ranking(run):
    run(f"fit expression.tsv --outcome clinical.tsv {OUTCOME} --adjust age --method lasso --folds 0 --out model")
    patients(seed=1).to_csv("a.csv", index=False)
    patients(seed=2).assign(time=lambda table: table["time"] / 30).to_csv("b.csv", index=False)
    status, shown, notes = run(f"predict model a.csv b.csv {OUTCOME} --out both")
    assert status == 0 and len(scores(shown)) == 240 and "Over the 2 cohorts: The model beats chance" in notes
    first, second, pooled = pd.read_csv("both/tables/cohorts.csv")["C-index"]
    assert min(first, second) < pooled < max(first, second)
    assert "Brier score" in pd.read_csv("both/tables/cohort-1-horizons.csv")
    assert "Brier score" not in pd.read_csv("both/tables/cohort-2-horizons.csv")
    assert not Path("both/figures/cohort-2-calibration.png").exists()
    assert "units seem to differ" in Path("both/report.html").read_text("utf-8")


def test_repeats_draw_other_folds_and_leave_the_standard_error_its_size(tmp_path):
    table = patients()
    estimator = analyse(spec_of(tmp_path, table, repeats=3, folds=0)).trained.fitted.estimator
    assert len(np.unique(estimator.training_rows(outcome(table)), axis=0)) == 31
    X, y = table.filter(regex="^G"), outcome(table)
    errors = [CoxLasso(lambdas=[0.05], random_state=seed).fit(X, y).cvpl_se_path_[0] for seed in range(12)]
    assert CoxLasso(lambdas=[0.05], repeats=12).fit(X, y).cvpl_se_path_[0] == pytest.approx(np.mean(errors), rel=0.2)
    with pytest.raises(UserError, match="auto has none to repeat"):
        analyse(spec_of(tmp_path, table, method="auto", repeats=3))


def test_a_model_of_format_1_is_validated_without_what_it_lacks(tmp_path):
    model = read_model(Path(__file__).parents[1] / "fixtures" / "model-format-1.cox.json")
    table = patients(seed=1).assign(site="x")
    judged = external(model, spec_of(tmp_path, table))
    assert not judged.covariate_fits and judged.horizons.size and "beats chance" in verdict(judged)


def test_four_events_give_a_page_that_claims_nothing(run):
    patients(n=60).assign(event=[1] * 4 + [0] * 56).to_csv("few.csv", index=False)
    status, shown, _ = run(f"fit few.csv {OUTCOME} --method lasso --adjust stage --out model")
    assert status == 0 and "no better than chance, as far as 4 events can show" in shown


def test_every_error_of_prevalidated_risks_allows_for_the_shared_folds(tmp_path):
    judged = analyse(spec_of(tmp_path, patients(), method="ridge", folds=3)).judged
    target, risk, thirds = judged.target, judged.risk, measures.tertiles(judged.risk)
    horizon = at_horizons(judged)[0]
    pairs = [
        (judged.c_index, estimate_concordance(target, risk)),
        (horizon.auc, measures.auc(target, target, risk, horizon.time)),
        (
            joint_model(judged).adjusted[0],
            measures.log_hazard_ratios(target, judged.score[:, None] / judged.score.std())[0],
        ),
        (
            group_ratios(judged, thirds)["High vs low"],
            measures.log_hazard_ratios(target, 1.0 * np.c_[thirds == 1, thirds == 2])[1],
        ),
    ]
    for shown, fixed in pairs:
        assert shown == pytest.approx((fixed.value, np.sqrt(2) * fixed.standard_error))
    assert judged.tertiles_p == pytest.approx(np.sqrt(measures.log_rank(target, thirds)))  # at 2 degrees of freedom


def test_a_large_cohorts_curve_has_few_steps_and_all_of_its_tail():
    time = np.sort(np.random.default_rng(0).exponential(size=50_000))
    steps = drawn_steps(Target.of(np.ones(time.size), time))
    assert steps.size <= 1001 and steps[0] == 0 and np.isin(time[-3:], steps).all()
    assert np.max(steps[np.searchsorted(steps, time)] - time) <= time[-1] / 1000
