"""`fit` and `predict` from the command line."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sksurv.util import Surv

from hazardbench.analysis import FitSpec, analyse, predict, read_model
from hazardbench.cohort import CohortSpec, Sources, load_cohort
from hazardbench.errors import UserError
from hazardbench.learners import BUILTINS
from small_cohorts import patients, scores, spec_of, write_pair
from sparsehazard import CoxLasso
from sparsehazard.estimators.base import SurvivalModel

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "docs" / f"{name}.md" for name in ("own-data", "fit-and-predict", "other-cohorts")]
FIXTURES = ROOT / "tests" / "fixtures"
FIT = "fit expression.tsv --outcome clinical.tsv --time time --event event --method lasso --out model"


def test_the_examples_of_the_docs(run, tmp_path):
    write_pair(tmp_path, patients(seed=1), "new.tsv", "new-clinical.tsv")
    Path("pathways.gmt").write_text("Growth\t\tG0\tG2\tG3\nRepair\t\tG1\tG3\tG4\n")
    patients().to_csv("patients.csv", index=False)
    for seed, name in enumerate(["first", "second", "third"], 2):
        table = patients(seed=seed).drop(columns=f"G{seed}")
        Path(name).mkdir()
        write_pair(Path(name), table.assign(**table.filter(regex="^G") * seed), "features.tsv", "clinical.tsv")
    pages = "".join(page.read_text("utf-8") for page in PAGES)
    lines = re.findall(r"^hazardbench (.*)", pages.replace("\\\n", ""), flags=re.MULTILINE)
    results = [run(line) for line in lines]
    assert [status for status, *_ in results] == [0] * 8

    selected = pd.read_csv("model/coefficients.csv").query("selected")["feature"]
    assert {"G0", "G1"} <= set(selected) and "G0, G1" in results[2][1].replace("G1, G0", "G0, G1")
    page = Path("model/report.html").read_text("utf-8")
    for words in ("Growth", "Inclusion probability", "tuning curve", "after selection", "Kaplan-Meier"):
        assert words in page
    assert list(scores(results[3][1])) == ["risk", "survival_365", "survival_730"]
    assert float(re.search(r"C-index: (\S+)", results[4][2])[1]) > 0.7
    assert Path("validation/figures/tertiles.png").exists()
    assert "Over the 2 cohorts: The model beats chance" in results[6][2]

    namespace = {}
    exec(re.search(r"```python\n(.*?)```", pages, flags=re.DOTALL)[1], namespace)
    assert namespace["scores"].shape == (120, 3)


@pytest.mark.parametrize("method", [name for name, one in BUILTINS.items() if one.target.startswith("sparsehazard:")])
def test_every_method_is_stored_without_loss(tmp_path, method):
    (tmp_path / "sets.gmt").write_text("A\t\tG0\tG2\nB\t\tG1\tG2\n")
    spec = spec_of(tmp_path, patients(p=6), method=method, groups=tmp_path / "sets.gmt", adjust="age", folds=0)
    analysis = analyse(spec)
    (tmp_path / "model.json").write_text(analysis.trained.model.model_dump_json())
    table = predict(read_model(tmp_path), spec, [400]).table
    X, estimator = analysis.trained.fitted.task.X, analysis.trained.fitted.estimator
    assert table["risk"].to_numpy() == pytest.approx(estimator.predict(X))
    expected = SurvivalModel.predict_survival(estimator, X, [400])  # Cox BMA's own averages over its draws.
    assert table["survival_400"].to_numpy() == pytest.approx(expected[:, 0])


def test_predict_finds_features_by_name_in_either_layout(run):
    assert run(f"{FIT} --method lasso.1se --prepare log --folds 0")[0] == 0
    table = patients().set_index("sample")
    genes = table.filter(regex="^G")
    direct = CoxLasso(rule="1se").fit(np.log2(genes + 1), Surv.from_dataframe("event", "time", table))
    genes[["G1", "G0"]][::-1].rename(columns=str.lower).to_csv("few.csv")
    for file in ("expression.tsv", "few.csv"):
        risk = scores(run(f"predict model {file}")[1])["risk"]
        assert risk[genes.index].to_numpy() == pytest.approx(direct.predict(np.log2(genes + 1)))
    genes.drop(columns="G0").to_csv("less.csv")
    status, _, error = run("predict model less.csv")
    assert status == 2 and "lacks 1 of the model's 2 features: G0" in error


def test_selecting_nothing_is_a_result(run):
    status, shown, _ = run(f"{FIT} --param lambdas=[5,4] --folds 2")
    assert status == 0 and "selected 0 of 12 features." in shown and "C-index: 0.500" in shown
    table = scores(run("predict model expression.tsv --at 300")[1])
    assert len(table) == 120 and not table["risk"].any() and table["survival_300"].nunique() == 1
    status, _, error = run("predict model expression.tsv --at 1e6")
    assert status == 2 and "Times must lie from 0 to" in error


def test_names_stay_text(run):
    table = patients().drop(columns="age").rename(columns={"G0": "<script>", "G1": "=1+1", "G2": "50%_a&b"})
    table.assign(sample="@" + table["sample"]).to_csv("odd.csv", index=False)
    assert run("fit odd.csv --time time --event event --out model --folds 0")[0] == 0
    page = Path("model/report.html").read_text("utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert "'=1+1" in Path("model/coefficients.csv").read_text()
    assert run("predict model odd.csv")[1].splitlines()[1].startswith("'@P000,")


def test_no_foreign_file_is_overwritten_and_a_failed_fit_loses_nothing(run):
    assert run(f"{FIT} --folds 0")[0] == 0
    stored = Path("model/model.json").read_text()
    assert run(f"{FIT} --adjust absent")[0] == 2
    assert (
        run("predict model expression.tsv --outcome clinical.tsv --time time --event event --method lasso --out model")[
            0
        ]
        == 2
    )
    assert Path("model/model.json").read_text() == stored
    Path("coefficients.csv").write_text("mine")
    assert run(f"{FIT} --out .")[0] == 2 and Path("coefficients.csv").read_text() == "mine"


def test_a_model_of_format_1_still_scores(tmp_path):
    (tmp_path / "new.csv").write_text("id,G0,G1,age,stage,site\na,9,7,70,III,x\nb,NA,8.5,,i,y\nc,8,8,50,,z\n")
    for kind, expected in json.loads((FIXTURES / "model-format-1.scores.json").read_text()).items():
        model = read_model(FIXTURES / f"model-format-1.{kind}.json")
        prediction = predict(model, Sources(features=tmp_path / "new.csv"), [365])
        assert prediction.table.iloc[:, 1:].to_numpy() == pytest.approx(np.array(expected, float), nan_ok=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 3}, "Upgrade hazardbench"), ({"coef": [1]}, "damaged"), ({"baseline": 1}, "damaged")],
)
def test_a_newer_or_damaged_model_is_refused(tmp_path, change, message):
    stored = json.loads((FIXTURES / "model-format-1.cox.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | change))
    with pytest.raises(UserError, match=message):
        read_model(tmp_path)


@pytest.fixture
def data():
    if "HAZARDBENCH_DATA" not in os.environ:
        pytest.skip("set HAZARDBENCH_DATA to the folder of real data")
    return Path(os.environ["HAZARDBENCH_DATA"])


def test_the_four_exports_of_r_give_identical_coefficients(data):
    specs = [
        FitSpec(features=f, time="OS", event="status", method="lasso", folds=0)
        for f in data.glob("formats/r/ov_write_*")
    ]
    estimators = [analyse(spec).trained.fitted.estimator for spec in specs]
    assert len(estimators) == 4 and estimators[0].coef_path_.any()
    assert all(np.array_equal(one.coef_path_, estimators[0].coef_path_) for one in estimators)


@pytest.mark.parametrize(
    ("features", "outcome", "time", "event", "counts"),
    [
        ("cohorts/tcga_lusc_counts*.gz", "cohorts/tcga_lusc_counts*.tsv", "OS.time", "OS", (495, 212)),
        ("cohorts/tcga_luad*.gz", "formats/xena/*Matrix.gz", "OS.time", "OS", (453, 158)),
        ("cohorts/tcga_luad*.gz", "formats/xena/*.tsv", "_OS", "_OS_IND", (453, 158)),
        ("formats/r/*dotted*", "cohorts/tcga_ov_rnaseq*.tsv", "OS.time", "OS", (303, 183)),
    ],
)
def test_real_downloads_join(data, features, outcome, time, event, counts):
    (features,), (outcome,) = data.glob(features), data.glob(outcome)
    y = load_cohort(CohortSpec(features=features, outcome=outcome, time=time, event=event)).y
    assert (y.size, y["event"].sum()) == counts


def test_a_second_cohort_may_lack_features_that_were_not_selected(run):
    assert run(f"{FIT} --method survemvs --folds 0")[0] == 0
    genes = patients().set_index("sample").filter(regex="^G")
    genes.drop(columns=["G5", "G7"]).to_csv("fewer.csv")
    genes.assign(G5=genes["G5"].mean(), G7=genes["G7"].mean()).to_csv("means.csv")
    status, shown, notes = run("predict model fewer.csv --outcome clinical.tsv --time time --event event")
    assert status == 0 and "not selected (2): G5, G7" in notes and "Imputed" not in notes
    pd.testing.assert_frame_equal(scores(shown), scores(run("predict model means.csv")[1]))
    genes.drop(columns="G0").to_csv("less.csv")
    status, _, error = run("predict model less.csv")
    assert status == 2 and "features: G0." in error


def test_a_few_new_levels_are_imputed_and_another_coding_is_refused(run):
    assert run(f"{FIT} --adjust stage --folds 0")[0] == 0
    table = patients(seed=1)
    table.assign(stage=table["stage"].mask(table.index < 2, "IV")).to_csv("new.csv")
    table.assign(stage=table["stage"].mask(table.index < 2)).to_csv("blank.csv")
    status, shown, notes = run("predict model new.csv")
    assert status == 0 and "does not know the level (2): IV" in notes and shown == run("predict model blank.csv")[1]
    table.assign(stage=table["stage"].mask(table.index < 1, "IV"))[:12].to_csv("few.csv")
    assert "does not know the level (1): IV" in run("predict model few.csv")[2]
    table.assign(stage="Stage " + table["stage"]).to_csv("other.csv")
    status, _, error = run("predict model other.csv")
    assert status == 2 and "the model knows" in error


def test_credible_sets_are_named_after_a_filter_has_moved_the_columns(run, tmp_path):
    table = patients()
    write_pair(tmp_path, table.assign(G0=0.0, G5=table["G0"], G9=table["G0"] + 0.01 * table["G9"]))
    status, out, _ = run(FIT.replace("lasso", "cox-bma") + " --prepare zeros --adjust age --folds 0")
    assert status == 0 and "kept 11 features" in out
    assert "Credible sets (2): {G1}, {G5, G9}." in out.replace("G9, G5", "G5, G9")
    sets = pd.read_csv("model/tables/credible-sets.csv").groupby("Set")
    assert sets["Feature"].agg(set).tolist() == [{"G1"}, {"G5", "G9"}]
    assert (sets["Inclusion probability"].sum() >= 0.95).all()
    assert "Credible sets, each of which" in Path("model/report.html").read_text("utf-8")
