"""A study's tables, figures and messages say what went wrong, wherever they are read."""

import shutil
from pathlib import Path

import pytest

from hazardbench.errors import UserError
from hazardbench.report import views
from hazardbench.report.findings import Findings
from hazardbench.runner import replay, run_study
from hazardbench.store import read_results
from small_studies import SCENARIO, methods, write_study

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on the PATH")

MINE = """
import numpy as np, pandas as pd

def flaky(X):
    if X[0, 0] > 0:
        raise ValueError("no")
    return {"coef": np.eye(X.shape[1])[0]}

def ranked(X):
    return {"coef": pd.Series(np.linspace(1, 0, X.shape[1])).sort_values()}
"""
VIEWS = """
[[report.figure]]
kind = "lollipop"
name = "both"
metrics = ["tpr"]
methods = ["flaky", "lasso"]

[[report.table]]
kind = "metrics"
name = "means"
metrics = ["tpr"]
methods = ["lasso"]
"""
MINE_R = """
cut <- function(X, z.cut) list(coef = c(z.cut, rep(0, ncol(X) - 1)), extras = list(cut = z.cut))
ranked <- function(X) list(coef = sort(setNames(ncol(X):1, paste0("x", 1:ncol(X)))))
pick <- function(X) X[, 99]
broken <- function(X) { cat("got here\\n"); pick(X) }
"""


def test_a_figure_says_that_fits_failed_and_a_table_that_the_run_is_not_finished(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    study = write_study(tmp_path, SCENARIO + methods("mine:flaky", "lasso") + VIEWS, "replicates=8")
    run_study(study, tmp_path, jobs=1)
    findings = Findings(results := read_results(tmp_path))
    figure, table = views.own(findings, [*study.report.figure, *study.report.table])
    assert 0 < len(results.failures) < 8
    assert f"up to {len(results.failures)} of 8 in all, by flaky" in figure.drawing.get_suptitle()
    assert list(table.frame["Method"]) == ["lasso.min", "lasso.1se"] and not findings.unknown_names()
    assert "not finished" not in table.note

    results.study.__dict__["replicates"] = 10
    (table,) = views.own(Findings(results), study.report.table)
    assert table.note.endswith("not finished: these results are from 16 of its 20 fits.")


@pytest.mark.parametrize("use", ["mine:ranked", pytest.param("mine.R:ranked", marks=needs_r)])
def test_coefficients_in_another_order_are_refused(use, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "mine.R").write_text(MINE_R)
    run_study(write_study(tmp_path, SCENARIO + methods(use), "replicates=1"), tmp_path, jobs=1)
    assert "must be in the order of X's columns" in read_results(tmp_path).failures[0].message


@needs_r
def test_r_takes_dotted_names_and_a_replay_shows_its_calls(tmp_path, capfd):
    (tmp_path / "mine.R").write_text(MINE_R)
    text = SCENARIO + methods("mine.R:broken", "mine.R:cut") + 'vary = { "z.cut" = [2, 3] }\n'
    run_study(write_study(tmp_path, text, "replicates=1"), tmp_path, jobs=1)
    assert sorted(read_results(tmp_path).table.query("metric == 'cut'")["value"]) == [2, 3]
    capfd.readouterr()
    with pytest.raises(UserError, match="out of bounds"):
        replay(tmp_path, "s", 1, "broken")
    said = capfd.readouterr()
    assert "got here" in said.out and "broken -> pick" in said.err and "X[, 99]" in said.err


def test_bad_toml_shows_its_line(tmp_path):
    with pytest.raises(UserError, match=r"'stratify = TRUE'. Values are written as true"):
        write_study(Path(tmp_path), SCENARIO + "stratify = TRUE\n")
