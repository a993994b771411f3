"""A model meets patients that it has not seen: on its own scale, on another, and on another platform."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sksurv.util import Surv

from hazardbench.analysis import FitSpec, analyse, predict, read_model
from hazardbench.analysis.accuracy import held_out_risk
from hazardbench.analysis.report import data_notes
from hazardbench.analysis.tables import coefficients
from hazardbench.cohort import Sources
from hazardbench.errors import UserError
from small_cohorts import patients, scores, spec_of, write_pair
from sparsehazard import concordance

FIXTURES = Path(__file__).parents[1] / "fixtures"
OUTCOME = "--time time --event event"


@pytest.fixture
def faults(run, tmp_path):
    shutil.copytree(FIXTURES / "faults", tmp_path, dirs_exist_ok=True)
    return run


def fitted(run, line):
    status, shown, error = run(f"fit {line} {OUTCOME} --folds 0 --out model")
    assert status == 0, error
    return shown


def refused(run, line):
    status, shown, error = run(f"predict model {line}")
    assert (status, shown) == (2, "")
    return error


@pytest.mark.parametrize("method", ["auto", "lasso", "covariates-only"])
def test_a_rare_level_keeps_its_own_shrunk_effect(faults, method):
    fitted(faults, f"x.csv --outcome clin_rare.csv --adjust stage --method {method}")
    first, fourth = scores(faults("predict model stage_pair.csv")[1])["risk"]
    assert 1 < fourth - first < 4


def test_a_level_without_events_gets_no_infinite_effect(tmp_path):
    table = patients()
    table.loc[table.index[table["event"] == 0][:8], "stage"] = "0"
    analysis = analyse(spec_of(tmp_path, table, adjust="stage"))
    assert -3 < coefficients(analysis).set_index("feature")["coef"]["stage=0"] < -0.5
    assert all(fit.converged for fit in [*analysis.fits, *analysis.covariate_fits, analysis.trained.fitted.parts])


def test_a_redundant_covariate_is_named(faults, tmp_path):
    shown = fitted(faults, "x.csv --outcome clin_collinear.csv --adjust stage --adjust late --method lasso")
    assert "redundant covariates" in shown and "late" in shown
    assert not pd.read_csv("model/tables/refit.csv").isna().any(axis=None)
    analysis = analyse(spec_of(tmp_path, patients(), adjust=["age", "stage"], strata="stage", folds=0))
    assert "stage=II, stage=III" in data_notes(analysis)[-1]


def test_no_single_value_decides_the_tuning_or_gives_an_absurd_risk(tmp_path):
    table = patients().astype({"age": float})
    before = analyse(spec_of(tmp_path, table, adjust="age"))
    table.loc[3, "G0"], table.loc[4, "age"] = 7000, 25_000
    spec = spec_of(tmp_path, table, adjust="age")
    after = analyse(spec)
    assert np.abs(held_out_risk(after.replicate, after.fits)).max() < 8
    assert after.trained.fitted.parts.coef[:2] == pytest.approx(before.trained.fitted.parts.coef[:2], rel=0.25)
    prediction = predict(before.trained.model, spec)
    assert prediction.table["risk"].abs().max() < 8 and "outlying values of age (1): P004" in str(prediction.notes)
    unclipped = analyse(spec_of(tmp_path, table, prepare="clip:skip=true", folds=0))
    assert unclipped.trained.fitted.task.X.max() == 7000


def test_the_scale_of_sampling_weights_changes_nothing(tmp_path):
    table = patients().assign(w=np.random.default_rng(0).uniform(0.5, 1.5, 120))

    def fit(factor, **options):
        spec = spec_of(tmp_path, table.assign(w=factor * table["w"]), weight="w", method="univariate", **options)
        return analyse(spec).trained.fitted.estimator

    assert fit(10).p_value_ == pytest.approx(fit(1).p_value_, rel=1e-6)
    assert fit(10, counts=True).selected_.sum() > fit(10).selected_.sum()


@pytest.mark.parametrize("method", ["auto", "lasso"])
@pytest.mark.parametrize("rows", [1, 5, 120])
def test_a_cohort_on_another_scale_is_refused(faults, method, rows):
    def first(name):
        pd.read_csv(name)[:rows].to_csv(f"few_{name}", index=False)
        return f"few_{name}"

    fitted(faults, f"x.csv --outcome clin.csv --adjust age --adjust stage --method {method}")
    assert faults(f"predict model {first('x.csv')} --outcome clin.csv")[0] == 0
    assert "--rescale age=" in refused(faults, f"{first('x.csv')} --outcome clin_agedays.csv")
    assert "another scale" in refused(faults, f"{first('x_counts5.csv')} --outcome clin.csv")
    fitted(faults, f"x.csv --outcome clin.csv --prepare rank --method {method}")
    assert "--align" in refused(faults, first("x_centred.csv"))
    (2 ** pd.read_csv("x.csv", index_col=0)).round().to_csv("counts.csv")
    fitted(faults, f"counts.csv --outcome clin.csv --method {method}")
    assert "another scale" in refused(faults, first("x.csv"))


def test_a_model_of_format_1_refuses_another_scale_too(tmp_path):
    (tmp_path / "new.csv").write_text("id,G0,G1,age,stage,site\na,9,7,25000,III,x\n")
    with pytest.raises(UserError, match="another unit"):
        predict(read_model(FIXTURES / "model-format-1.cox.json"), Sources(features=tmp_path / "new.csv"))


def test_one_unusual_patient_and_a_group_at_high_risk_are_scored(run):
    fitted(run, "expression.tsv --outcome clinical.tsv --adjust age --method lasso")
    table = patients(n=400, seed=1)
    table[:1].assign(age=101, G0=500).to_csv("one.csv", index=False)
    table.nlargest(12, "G0").to_csv("worst.csv", index=False)
    for name in ("one", "worst"):
        assert scores(run(f"predict model {name}.csv")[1])["risk"].between(-1, 8).all()


def test_times_in_another_unit_are_refused_until_they_are_converted(faults):
    fitted(faults, "x.csv --outcome clin.csv --adjust age --adjust stage --method lasso")
    assert "units seem to differ" in refused(faults, f"x.csv --outcome clin_months.csv {OUTCOME} --at 36")
    assert faults(f"predict model x.csv --outcome clin_months.csv {OUTCOME} --rescale time=30.44 --at 365")[0] == 0
    short = pd.read_csv("clin.csv")
    short.assign(event=short["event"] * (short["time"] < 300), time=short["time"].clip(upper=300)).to_csv("short.csv")
    assert faults(f"predict model x.csv --outcome short.csv {OUTCOME} --at 200")[0] == 0
    fitted(faults, "x.csv --outcome clin_months.csv --method lasso")
    assert "units seem to differ" in refused(faults, f"x.csv --outcome clin.csv {OUTCOME} --at 36")


def test_an_empty_model_scores_patients_and_not_genes(faults):
    fitted(faults, "noise_genes.csv --outcome clin.csv --method lasso.1se")
    assert read_model("model").features == []
    assert scores(faults("predict model noise_rtable.tsv")[1]).index[0] == "P001"


def test_genes_are_found_under_another_version_or_with_a_synonym(faults):
    fitted(faults, "ens_v22.csv --outcome clin.csv --method lasso")
    assert faults("predict model ens_v36.csv")[1] == faults("predict model ens_v22.csv")[1] != ""
    fitted(faults, "x.csv --outcome clin.csv --method lasso")
    assert faults("predict model multi.csv")[1] == faults("predict model x.csv")[1] != ""


def test_names_levels_units_and_probes_are_mapped_by_options(run):
    fitted(run, "expression.tsv --outcome clinical.tsv --adjust age --adjust stage --method lasso")
    table = patients(seed=1)
    table.to_csv("plain.csv", index=False)
    genes = table.filter(regex="^G")
    probes = pd.concat([(genes + 1).add_prefix("a_"), (genes - 1).add_prefix("b_")], axis="columns")
    clinical = {"sample": table["sample"], "Days": table["age"] * 365.25, "T": table["stage"].str.len()}
    probes.assign(**clinical).to_csv("other.csv", index=False)
    Path("map.tsv").write_text("".join(f"{probe}\t{probe[2:]}\n" for probe in probes))
    options = "--gene-map map.tsv --rename days=age --rename T=stage --rescale age=1/365.25"
    levels = "--recode stage:1=I --recode stage:2=II --recode stage:3=III"
    mapped = scores(run(f"predict model other.csv {options} {levels}")[1])
    pd.testing.assert_frame_equal(mapped, scores(run("predict model plain.csv")[1]))
    assert "no column 'agee'" in refused(run, f"other.csv {options} {levels} --rescale agee=2")
    assert "positive factor" in refused(run, "plain.csv --rescale age=days")


def on_another_platform(table):
    genes = table.filter(regex="^G")
    return table.assign(**np.exp(genes * np.linspace(0.5, 1, genes.shape[1])))


@pytest.mark.parametrize("method", ["auto", "lasso", "lasso --prepare rank"])
def test_align_recovers_the_risks_on_another_platform_without_the_outcome(run, method):
    fitted(run, f"expression.tsv --outcome clinical.tsv --method {method}")
    table = patients(n=200, seed=1)
    table.to_csv("same.csv", index=False)
    on_another_platform(table).to_csv("other.csv", index=False)
    on_another_platform(table).assign(time=table["time"][::-1].to_numpy(), event=1).to_csv("twisted.csv", index=False)
    _, shown, notes = run(f"predict model other.csv --align {OUTCOME}")
    aligned, plain = scores(shown)["risk"], scores(run("predict model same.csv")[1])["risk"]
    assert np.corrcoef(aligned, plain)[0, 1] > 0.98 and aligned.std() == pytest.approx(plain.std(), rel=0.15)
    assert "like mix of patients" in notes
    assert run(f"predict model twisted.csv --align {OUTCOME}")[1] == shown
    on_another_platform(table[:8]).to_csv("few.csv", index=False)
    assert "needs 20 samples" in refused(run, "few.csv --align")


def test_a_dense_model_may_lack_features_but_not_most_of_itself(run):
    fitted(run, "expression.tsv --outcome clinical.tsv --method ridge")
    table = patients(seed=1)
    table.drop(columns=["G4", "G5"]).to_csv("fewer.csv", index=False)
    table.drop(columns=["G0", "G1"]).to_csv("gutted.csv", index=False)
    status, _, notes = run("predict model fewer.csv")
    assert status == 0 and "absent features (2): G4, G5. They hold" in notes
    assert "lacks most of the model" in refused(run, "gutted.csv")
    assert "Kept the 10 features" in fitted(run, "expression.tsv --outcome clinical.tsv --shared-with gutted.csv")
    assert run("predict model gutted.csv")[0] == 0


def test_several_cohorts_train_one_model_each_on_its_own_scale_and_baseline(run, tmp_path):
    second = on_another_platform(patients(seed=2)).drop(columns="G7")
    write_pair(tmp_path, second.assign(time=second["time"] / 30), "b.tsv", "b-clinical.tsv")
    files = "expression.tsv b.tsv --outcome clinical.tsv --outcome b-clinical.tsv --adjust age"
    assert "--rescale 2:time=" in run(f"fit {files} {OUTCOME} --out model")[2]
    assert "On 240 patients" in fitted(run, f"{files} --rescale 2:time=30")
    third = patients(n=300, seed=3)
    third.assign(**third.filter(regex="^G") - 50).to_csv("third.csv", index=False)
    table = scores(run("predict model third.csv --at 500")[1])
    assert concordance(Surv.from_dataframe("event", "time", third), table["risk"]) > 0.75
    assert table["survival_500"].mean() == pytest.approx(0.55, abs=0.1)


def test_a_signature_needs_only_its_own_features(run):
    shown = run(f"fit expression.tsv --outcome clinical.tsv {OUTCOME} --signature 2 --folds 3 --out model")[1]
    assert "auto.signature2 selected 2 of 12" in shown and read_model("model").features == ["G0", "G1"]
    error = pd.read_csv("model/tables/signature-size.csv").set_index("Features")["SE"]["At most 2"]
    assert f"(SE {error:.3f})" in shown.split("C-index:")[1].splitlines()[0]
    patients(seed=1)[["sample", "G0", "G1"]].to_csv("assay.csv", index=False)
    risk, new = scores(run("predict model assay.csv")[1])["risk"], patients(seed=1)
    assert risk.std() > 0.8 and np.corrcoef(risk, new["G0"] - new["G1"])[0, 1] > 0.95
    assert "gives no signature" in run(f"fit expression.tsv {OUTCOME} --signature 2 --method lasso --out other")[2]


def test_a_dense_model_is_small_and_holds_no_patients_values(tmp_path):
    def stored(n, **options):
        table = patients(n=n, p=2000)
        spec = FitSpec(**write_pair(tmp_path, table), time="time", event="event", folds=0, **options)
        return analyse(spec).trained.model.model_dump_json(exclude={"baseline"})

    small, large = stored(60), stored(240)
    assert len(json.loads(large)["features"]) == 2000
    assert len(large) < 1.1 * len(small) < 500_000 and len(stored(240, prepare="rank")) < 1_200_000
