"""The report of a study that varies factors: its findings, figures, columns and labels."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats

from hazardbench.gate import check
from hazardbench.outputs import OutputFolder
from hazardbench.report import opening, views, write_report
from hazardbench.report.factors import factors_of
from hazardbench.report.findings import Findings
from hazardbench.report.page import Section, write_page
from hazardbench.report.style import paper_style
from hazardbench.runner import run_study
from hazardbench.store import read_results
from hazardbench.study.report_spec import GridFigure, MetricsFigure, TrendFigure
from hazardbench.summary.averages import averages
from small_studies import SCENARIO, write_study

PLUGIN = """
import numpy as np

def first(X, k, value="", sd=0):
    return {"coef": 1.0 * (np.arange(X.shape[1]) < k)}

def either(X):
    return first(X, 5 if X[0, 0] > 0 else 1)
"""
STUDY = (
    'replicates = 6\nmetrics = ["tpr", "mse"]\n'
    + SCENARIO
    + r"""
vary = { "n,p" = [[20, 8], [30, 8], [30, 12]], "covariates.rho" = [0.5, 0.0], "effects.values.1" = [-1, 1] }
[[method]]
name = "first"
use = "grid_plugin:first"
vary = { k = [1, 5], value = ["=1+1"] }
[[method]]
name = "costs $1 or $2"
use = "grid_plugin:either"
[report]
math = true
scale = { mse = 100 }
main_figure = "own"
figure = [{ kind = "lollipop", name = "own", caption = 'At $\rho_1$.', metrics = ["mse"], average = true }]
[report.labels]
"covariates.rho" = '$\rho$'
"first[k=5,value==1+1]" = 'Top $k_5$ for \$5'
mse = '$\|\hat\beta - \beta\|^2 / p$'
"""
)
TOP, COSTS = "first[k=5,value==1+1]", "costs $1 or $2"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    (folder / "grid_plugin.py").write_text(PLUGIN)
    run_study(write_study(folder, STUDY), folder / "out", jobs=1)
    write_report(folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def findings(out):
    return Findings(read_results(out))


def draw(findings, view):
    with paper_style():
        return views.make(findings, [view])


def test_keys_that_vary_together_are_one_factor(findings):
    factors = findings.grids["s"]
    assert [(one.keys, len(one)) for one in factors] == [
        (("n", "p"), 3),
        (("covariates.rho",), 2),
        (("effects.values.1",), 2),
    ]
    assert factors[1].numbers == [0, 0.5]
    assert [one.keys for one in factors_of({"a": {"n": 1, "p": 2}, "b": {"n": 1, "p": 3}})] == [("p",)]


def test_each_factor_has_a_column_and_the_gate_reads_old_and_new(out, tmp_path):
    factors = ["scenario.n", "p", "covariates.rho", "effects.values.1", "k", "method.value"]
    for name in ("results.csv", "summary.csv"):
        table = pd.read_csv(out / name, dtype=str, keep_default_na=False)
        assert list(table)[-6:] == factors
        own = (
            table[table["scenario"] == "s[n=30,p=12,covariates.rho=0.5,effects.values.1=-1]"].groupby("method").first()
        )
        assert list(own.loc[TOP, factors]) == ["30", "12", "0.5", "-1", "5", "'=1+1"]
        assert list(own.loc[COSTS, factors[-2:]]) == ["", ""]
    table.drop(columns=factors).to_csv(tmp_path / "old.csv", index=False)
    old, new = check(out, tmp_path / "old.csv"), check(out, out / "summary.csv")
    assert old and new and old.cells == new.cells == 72


def test_factors_become_the_x_axis_and_the_facets(findings):
    view = TrendFigure(kind="trend", name="t", metrics=["mse"], factor="effects.values.1", facets=["covariates.rho"])
    (figure,) = draw(findings, view)
    axes = np.reshape(figure.drawing.axes, (3, 2))
    assert [ax.get_title()[-5:] for ax in axes[0]] == ["\ufdd1 = 0", "= 0.5"]
    assert [ax.texts[0].get_text() for ax in axes[:, 1]] == ["n = 20, p = 8", "n = 30, p = 8", "n = 30, p = 12"]
    names = [f"s[n=30,p=12,covariates.rho=0.0,effects.values.1={value}]" for value in (-1, 1)]
    expected = [100 * findings.summary["mean"][name, TOP, "mse"] for name in names]
    assert len(axes[2, 0].lines) == 3 and list(axes[2, 0].lines[1].get_ydata()) == pytest.approx(expected)
    assert "unknown is not among the factors" in draw(findings, view.model_copy(update={"facets": ["unknown"]}))[0]


def test_a_nested_loop_has_a_step_for_each_scenario_in_the_order_asked_for(findings):
    view = GridFigure(kind="nested-loop", name="l", metrics=["mse"], methods=[TOP], factors=["effects.values.1"])
    panel, key = draw(findings, view)[0].drawing.axes
    names = [
        f"s[n={n},p={p},covariates.rho={rho},effects.values.1={value}]"
        for value in (-1, 1)
        for n, p in ((20, 8), (30, 8), (30, 12))
        for rho in (0.0, 0.5)
    ]
    expected = [100 * findings.summary["mean"][name, TOP, "mse"] for name in names]
    assert list(panel.patches[0].get_data().values) == pytest.approx(expected)
    assert [np.count_nonzero(np.diff(steps.get_data().values)) for steps in key.patches] == [1, 5, 11]


@pytest.mark.parametrize(
    "view",
    [
        TrendFigure(kind="trend", name="a", metrics=["tpr"], factor="n", methods=[COSTS]),
        GridFigure(kind="main-effects", name="a", metrics=["tpr"], methods=[COSTS]),
        MetricsFigure(kind="lollipop", name="a", metrics=["tpr"], methods=[COSTS]),
    ],
)
def test_a_method_keeps_its_look_when_it_is_drawn_alone(findings, view):
    look = findings.look(COSTS)
    assert look["color"] not in [findings.look(row)["color"] for row in findings.all_rows[:2]]
    lines = [line for ax in draw(findings, view)[0].drawing.axes for line in ax.lines]
    assert {(line.get_color(), line.get_marker()) for line in lines} == {(look["color"], look["marker"])}


def test_a_mean_over_scenarios_has_the_error_of_its_replicates_means(findings):
    members = pd.DataFrame({"scenario": list(findings.scenarios), "method": COSTS})
    by_replicate = findings.values["tpr"].xs(COSTS, level="method").groupby("replicate").mean()
    cell = averages(findings.values, members, ["method"]).loc[COSTS, "tpr"]
    assert by_replicate.sem() > 0
    assert list(cell) == pytest.approx([by_replicate.mean(), by_replicate.sem(), 6])
    assert averages(findings.values.drop(members["scenario"][0]), members, ["method"]).empty


def with_tpr(findings, scenario, values):
    """The findings of one scenario whose rows have these values."""
    table = findings.results.table.query("scenario == @scenario and metric == 'tpr'")
    table = table[table["method"].isin(list(values))].copy()
    for row, own in values.items():
        table.loc[table["method"] == row, "value"] = own
    return Findings(replace(findings.results, table=table))


@pytest.mark.parametrize(("lead", "verdict"), [(0.1, "The lead is clear."), (0.01, f"not clearly ahead of {COSTS}.")])
def test_a_lead_is_called_clear_only_beyond_its_paired_interval(findings, lead, verdict):
    scenario, base = next(iter(findings.scenarios)), np.linspace(0.1, 0.8, 6)
    ahead = base + lead + 0.02 * np.array([1, -1] * 3)
    said = opening.leaders(with_tpr(findings, scenario, {TOP: ahead, COSTS: base}), [scenario])[0]
    numbers = re.findall(r"by (\S+) \(95% interval (\S+) to (\S+)\)", said.replace("\u2212", "-"))[0]
    expected = [lead, *stats.ttest_rel(ahead, base).confidence_interval()]
    assert said.endswith(verdict) and list(map(float, numbers)) == pytest.approx(expected, abs=0.0051)


def test_a_part_of_a_run_is_called_so(findings):
    part = with_tpr(findings, next(iter(findings.scenarios)), {TOP: 1.0})
    assert opening.cautions(part) == ["The run is not finished: these results are from 6 of its 216 fits."]
    assert opening.cautions(findings) == []


def test_the_page_opens_with_its_findings_and_main_figure(out):
    first = (out / "report.html").read_text(encoding="utf-8").partition("</details>")[0]
    assert "<h2>Findings</h2>" in first and "for $5 in 12 of 12 scenarios" in first
    assert first.count("<figure>") == 1 and r'alt="At $\rho_1$. Means over' in first
    made = {path.stem for path in out.glob("figures/*.pdf")}
    assert made == {"own", "overview", "s-by-n-p", "s-main-effects", "s-nested-loop", "first-by-k"}


def test_only_labels_hold_mathematics(out, findings, tmp_path):
    latex, markdown = (
        (out / f"tables/selection-and-estimation.{kind}").read_text(encoding="utf-8") for kind in ("tex", "md")
    )
    for table in (latex, markdown):
        assert r"Top $k_5$ for \$5" in table and r"costs \$1 or \$2" in table and r"$\rho$" in table
    assert r"\label{tab:selection-and-estimation}" in latex and "\u00d7 100" in markdown
    for path in [out / "report.html", *out.glob("tables/*")]:
        assert "\ufdd0" not in path.read_text(encoding="utf-8"), path

    (figure,) = draw(findings, MetricsFigure(kind="lollipop", name="a", metrics=["tpr", "mse"], average=True))
    write_page(OutputFolder(tmp_path), "", [Section("", [figure])])
    parsed = {text.get_text(): text.get_parse_math() for text in figure.drawing.findobj(Text) if text.get_visible()}
    assert parsed[r"Top $k_5$ for \$5"] and not parsed[COSTS]
