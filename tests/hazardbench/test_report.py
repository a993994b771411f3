import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hazardbench.gate import check
from hazardbench.learners import BUILTINS, describe
from hazardbench.metrics import METRICS
from hazardbench.records import row_name
from hazardbench.report import write_report
from hazardbench.report.findings import Findings
from hazardbench.report.metric_figures import scatter
from hazardbench.runner import run_study
from hazardbench.store import locked, read_results
from hazardbench.study import load_study
from hazardbench.study.report_spec import ScatterFigure
from hazardbench.summary.published import benchmarks_of
from small_studies import HAZARDBENCH, SCENARIO, methods, write_study

PLUGIN = """
def flaky(X):
    if X[0, 0] > 0:
        raise ValueError("<b>no luck</b>")
    return {"coef": X[0] * 0}

def broken(X):
    raise ValueError("never")
"""
PUBLISHED = """
[[source]]
name = "A paper"
published = true
replicates = 50
metrics = ["tpr", "n_selected"]
figures."s[n=60]".oracle = [1.0, 7.125]
[[source]]
name = "Their software"
published = false
replicates = 50
metrics = ["tpr"]
figures."s[n=90]".oracle = [1.0]
[[cause]]
scenario = "s[n=60]"
cause = "They counted twice."
evidence = "Their own table."
"""
REPORT = """
[report]
labels = { oracle = "<script>" }
text = [{ title = "Advice", body = "Use the oracle." }]
claim = [
    { text = "Oracle wins", method = "oracle", better_than = ["empty-model"], metrics = ["l1_error"] },
    { text = "Empty wins", method = "empty-model", better_than = ["oracle"], metrics = ["tpr"] },
    { text = "Untold", method = "misprint", at_most = 1, metrics = ["tpr"] },
]
table = [
    { kind = "metrics", name = "means", metrics = ["tpr", "n_selected"], methods = ["oracle", "flaky"] },
    { kind = "effects", name = "effects" },
    { kind = "metrics", name = "absent", metrics = ["tpr"], methods = ["misprint"] },
]
figure = [
    { kind = "boxes", name = "boxes", metrics = ["mse", "c_index"] },
    { kind = "coefficients", name = "coefficients", methods = ["oracle"], intervals = true },
    { kind = "calibration", name = "calibration", scenarios = ["s[n=60]"] },
    { kind = "path", name = "path", methods = ["lasso.min", "survemvs.ebic1"] },
    { kind = "trend", name = "s-by-n", factor = "n", metrics = ["tpr", "fpr"], together = "Rate" },
]
"""
BOUND = '[[report.claim]]\ntext = "All found"\nmethod = "oracle"\nat_least = 1\nmetrics = ["tpr"]\n'


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "report_plugin.py").write_text(PLUGIN)
    (folder / "published.toml").write_text(PUBLISHED)
    head = 'replicates = 6\nreference = "oracle"\npublished = "published.toml"\n'
    uses = methods("lasso", "survemvs", "oracle", "empty-model", "report_plugin:flaky", "report_plugin:broken")
    study = write_study(folder, head + SCENARIO + "vary = { n = [60, 90] }\n" + uses + REPORT)
    run_study(study, folder / "out", jobs=1)
    (folder / "out" / "terminal").write_text(write_report(folder / "out"), encoding="utf-8")
    return folder / "out"


def text(out, name):
    return (out / name).read_text(encoding="utf-8")


def test_the_summary_follows_from_the_results(out):
    assert text(out, "results.csv").startswith("scenario,replicate,method,metric,value,status,scenario.n\n")
    columns = "scenario,method,metric,mean,sd,mcse,n,failed,published,verdict,scenario.n\n"
    assert text(out, "summary.csv").startswith(columns)
    summary = pd.read_csv(out / "summary.csv", index_col=[0, 1, 2])
    cells = pd.read_csv(out / "results.csv").groupby(["scenario", "method", "metric"])["value"]
    expected = cells.agg(["mean", "std", "sem", "count"])
    np.testing.assert_allclose(summary.loc[expected.index, ["mean", "sd", "mcse", "n"]], expected, atol=1e-12)


def test_only_a_papers_figures_are_called_published(out):
    summary = pd.read_csv(out / "summary.csv").dropna(subset="published")
    assert summary[["published", "verdict"]].to_numpy().tolist() == [[1, "agrees"], [7.125, "differs"]]
    assert re.search(r"7\.125.*differs \| They counted twice\. Evidence: Their", text(out, "tables/published-1.md"))
    assert "not published: Their software" in text(out, "tables/reference-2.md")
    assert "† 2.0" in text(out, "tables/means.md")


def test_failures_are_counted_everywhere(out):
    summary = pd.read_csv(out / "summary.csv").drop_duplicates(["scenario", "method"])
    flaky, broken = (summary[summary["method"] == name] for name in ("flaky", "broken"))
    assert flaky["failed"].sum() > 0 and (flaky["failed"] + flaky["n"] == 6).all()
    assert list(broken["failed"]) == [6, 6]
    assert "Failed" in text(out, "tables/means.md") and "Failed" in text(out, "tables/differences.md")
    assert "broken" in text(out, "tables/selection-and-estimation.md")
    assert "hazardbench replay" in text(out, "terminal") and "no luck" in text(out, "report.html")


def test_claims_get_verdicts(out):
    verdicts = re.findall(r"\| \d \| ([\w ]+) \| ([\w ]+) \|", text(out, "tables/claims.md"))
    assert verdicts == [("Oracle wins", "holds"), ("Empty wins", "contradicted"), ("Untold", "not tested")]


def test_the_findings_leave_yardsticks_out_and_tell_of_failures_claims_and_published_cells(out):
    opening = text(out, "report.html").partition("</details>")[0]
    assert "Left out as yardsticks: &lt;script&gt; and empty-model." in opening
    assert "never with a clear lead" in opening and "with a clear lead in" not in opening  # One rival lost fits.
    assert re.search(r"Of 72 fits, \d+ failed or did not converge, by broken and flaky", opening)
    assert "holds: 1, contradicted: 1, not tested: 1" in opening and "agrees: 1, differs: 1" in opening


def test_every_view_is_made_or_explained(out):
    own = {"boxes", "coefficients", "calibration", "path", "s-by-n"}
    standard = {"overview", "tpr-against-fdr", "accuracy-against-time"}
    for suffix in ("png", "pdf"):
        assert {path.stem for path in out.glob(f"figures/*.{suffix}")} == own | standard
    assert "| x1, x5 | 1, \u22121 | g1 (4), g2 (4) |" in text(out, "tables/effects.md")
    frequencies = pd.read_csv(out / "tables/variables-s-n-60.csv", index_col=0)["<script>"]
    assert frequencies[frequencies > 0].to_dict() == {"x1": 1, "x5": 1}
    assert "absent is left out" in text(out, "report.html") and "misprint" in text(out, "terminal")


def test_the_page_stands_alone(out):
    page = text(out, "report.html")
    assert {link[0] for link in re.findall(r'(?:src|href)="(#|data:|.)', page)} == {"#", "d"}
    assert "<script" not in page and "<b>" not in page
    assert all(said in page for said in ("Seed 1", "numpy", "Use the oracle.", "Censoring reached"))


def test_a_cohorts_spread_is_labelled_as_not_sampling_error(tmp_path):
    rng = np.random.default_rng(0)
    cohort = pd.DataFrame(rng.normal(size=(60, 3)), columns=["TP53", "EGFR", "MYC"])
    cohort.assign(days=rng.exponential(np.exp(-2 * cohort["EGFR"])), dead=1).to_csv(tmp_path / "c.csv", index=False)
    scenario = '[[scenario]]\nname = "c"\ndata = { features = "c.csv", time = "days", event = "dead" }\nfolds = 3\n'
    run_study(write_study(tmp_path, "replicates = 2\n" + scenario + methods("lasso")), tmp_path / "out", jobs=1)
    shown = write_report(tmp_path / "out")
    assert "standard deviation" in shown and "not sampling error" in shown
    assert "| EGFR | 1.00 |" in text(tmp_path / "out", "tables/variables-c.md")
    assert str(tmp_path) not in text(tmp_path / "out", "report.html")


def test_a_run_in_which_everything_failed_still_reports(tmp_path):
    (tmp_path / "failing_plugin.py").write_text(PLUGIN)
    head = 'replicates = 1\nreference = "broken"\n'
    run_study(write_study(tmp_path, head + SCENARIO + methods("failing_plugin:broken")), tmp_path, jobs=1)
    assert "never" in write_report(tmp_path)
    assert text(tmp_path, "summary.csv").splitlines()[1:] == ["s,broken,,,,,0,1,,"]


def test_a_report_can_be_written_during_a_run_and_shows_every_name(tmp_path):
    (tmp_path / "unbounded.py").write_text('def f(X):\n    return {"coef": X[0], "extras": {"gain": float("inf")}}')
    text = "replicates = 2\n" + SCENARIO + methods("unbounded:f") + 'name = "_mine"'
    run_study(write_study(tmp_path, text), tmp_path, jobs=1)
    with locked(tmp_path):
        subprocess.run([*HAZARDBENCH, "report", tmp_path], check=True, capture_output=True)
    assert pd.read_csv(tmp_path / "summary.csv").set_index("metric").loc["gain", "n"] == 0
    view = ScatterFigure(kind="scatter", name="a", x="fdr", y="tpr")
    (legend,) = scatter(Findings(read_results(tmp_path)), view).drawing.legends
    assert [label.get_text() for label in legend.get_texts()] == ["_mine"]


def rows_of(study, scenario):
    running = [method for method in study.methods if method.runs_on(scenario)]
    return {row_name(method.name, suffix) for method in running for suffix in describe(method).rows}


OWN_FILES = {
    "frontier-plasmode": ["covariates.path=x"],
    "frontier-cohort": ["data.features=x"],
    "tang2019-cohort": ["data.features=x"],
}


@pytest.mark.parametrize("name", ["duan2018", "tang2019", "frontier", *OWN_FILES, "cohorts", "cohorts-rivals"])
def test_shipped_reports_name_only_what_their_studies_have(name, tmp_path):
    (tmp_path / "features.csv").touch()
    study = load_study(name, [f"cohorts={tmp_path}"] if name.startswith("cohorts") else OWN_FILES.get(name, []))
    rows = {scenario.name: rows_of(study, scenario) for scenario in study.scenarios}
    known = {*rows, *METRICS}.union(*rows.values(), *(method.record for method in study.methods))
    assert study.report.names() | {study.reference} <= known | {one.family for one in study.scenarios}
    for source in benchmarks_of(study).source:
        assert all(row in rows[s] and metric in METRICS for (s, row, metric), _ in source.cells(source.figures))


def test_the_gate_study_has_every_built_in_that_needs_nothing_else():
    assert {method.use for method in load_study("gate").methods} == set(BUILTINS) - {
        "glmnet",
        "r-glmnet",
        "best-subset",
    }


def test_the_examples_in_the_docs_are_valid(tmp_path):
    def blocks(page, language):
        manual = text(Path(__file__).parents[2] / "docs", page)
        return re.findall(f"```{language}\n(.*?)```", manual, re.DOTALL)

    report, mathematics, claim, figures = blocks("reports.md", "toml")
    assert write_study(tmp_path, SCENARIO + methods("lasso") + mathematics).report.math
    (tmp_path / "figures.toml").write_text(figures)
    (tmp_path / "my_metrics.py").write_text(*blocks("metrics.md", "python"))
    head = 'replicates = 2\npublished = "figures.toml"\n' + blocks("metrics.md", "toml")[0]
    scenario = SCENARIO.replace('"s"', '"s1"')
    study = write_study(tmp_path, head + scenario + methods("oracle", "lasso") + report + claim + BOUND)
    run_study(study, tmp_path / "out", jobs=1)
    assert "Wrong signs" in write_report(tmp_path / "out")
    assert check(tmp_path / "out", tmp_path / "out" / "summary.csv").cells == 6
    assert "| holds |" in text(tmp_path / "out", "tables/claims.md")
