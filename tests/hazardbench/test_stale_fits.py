"""A stored fit belongs to the data that it was fitted to, and to the code that really ran."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import hazardbench
from hazardbench.errors import UserError
from hazardbench.gate import check
from hazardbench.report import write_report
from hazardbench.runner import replay, run_study
from hazardbench.store import read_results
from small_studies import HAZARDBENCH, SCENARIO, assert_same_results, methods, untimed, write_study

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on the PATH")


def run(folder, *uses, replicates=1, scenario=SCENARIO):
    return run_study(write_study(folder, scenario + methods(*uses), f"replicates={replicates}"), folder, jobs=1)


def marks(folder):
    return list(untimed(folder).query("metric == 'mark'")["value"])


def test_a_changed_draw_is_fitted_again(tmp_path):
    copy = shutil.copytree(Path(hazardbench.__file__).parent, tmp_path / "code" / "hazardbench")
    run_study(write_study(tmp_path, "replicates = 2\n" + SCENARIO + methods("oracle")), tmp_path, jobs=1)
    draws = copy / "simulate" / "covariates.py"
    draws.write_text(draws.read_text().replace("_correlate(rng.standard_normal", "_correlate(-rng.standard_normal"))
    code = "from hazardbench import runner, study; print(runner.run_study(study.load_study('study.toml'), '.'))"
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(copy.parent), os.environ.get("PYTHONPATH", "")])}
    assert subprocess.check_output([HAZARDBENCH[0], "-c", code], cwd=tmp_path, env=env) == b"2\n"


def test_a_fit_is_never_scored_on_other_data(tmp_path):
    (tmp_path / "drawn.py").write_text(
        "import pathlib\nimport numpy as np\n"
        "def make(rows, rng):\n"
        "    X = rng.normal(size=(rows, 3))\n"
        "    if X[0, 0] == float(pathlib.Path(__file__).with_name('changed').read_text()):\n"
        "        X = -X\n"
        "    return {'X': X, 'time': np.exp(-X[:, 0]), 'event': np.ones(rows)}\n"
        "def mark(X): return {'coef': X[0], 'extras': {'mark': X[0, 0]}}\n"
    )
    (tmp_path / "changed").write_text("0")
    text = 'replicates = 2\n[[scenario]]\nname = "g"\ngenerator = "drawn:make"\nn = 20\n' + methods("drawn:mark")
    run_study(write_study(tmp_path, text), tmp_path, jobs=1)
    first, second = (fits[0].extras["mark"] for _, fits in read_results(tmp_path).fits("g", "mark"))
    (tmp_path / "changed").write_text(repr(second))
    run_study(write_study(tmp_path, text, 'metrics=["c_index"]'), tmp_path, jobs=1)
    assert marks(tmp_path) == pytest.approx([first, -second])
    (tmp_path / "changed").write_text(repr(first))  # The first replicate is part of the key.
    assert run_study(write_study(tmp_path, text, 'metrics=["c_index"]'), tmp_path, jobs=1) == 2


def test_helpers_count_however_they_are_loaded(tmp_path):
    answer = "def f(X): return {'coef': X[0], 'extras': {'mark': %s}}\n"
    (tmp_path / "lib").mkdir()
    (tmp_path / "static.py").write_text("import shared\n" + answer % "shared.MARK")
    (tmp_path / "dynamic.py").write_text("import importlib\n" + answer % "importlib.import_module('shared').MARK")
    (tmp_path / "pathed.py").write_text(
        f"import sys\nsys.path.insert(0, {str(tmp_path / 'lib')!r})\nimport far\n" + answer % "far.MARK"
    )
    study = SCENARIO + "".join(f'[[method]]\nname = "{m}"\nuse = "{m}:f"\n' for m in ("static", "dynamic", "pathed"))

    def after_writing(shared, far):
        (tmp_path / "shared.py").write_text(f"MARK = {shared}")
        (tmp_path / "lib" / "far.py").write_text(f"MARK = {far}")
        return run(tmp_path, "truth", scenario=study), marks(tmp_path)

    assert after_writing(1, 2) == (4, [1, 1, 2])
    assert after_writing("1  # a remark", 2) == (0, [1, 1, 2])
    assert after_writing(3, 2) == (2, [3, 3, 2])
    assert after_writing(3, 4) == (1, [3, 3, 4])


@needs_r
def test_r_helpers_and_packages_count(tmp_path, monkeypatch):
    def install(version):
        (tmp_path / "tiny" / "DESCRIPTION").write_text(f"Package: tiny\nVersion: {version}\n")
        subprocess.run(["R", "CMD", "INSTALL", "--no-test-load", "-l", "library", "tiny"], cwd=tmp_path, check=True)

    for name in ("tiny", "library"):
        (tmp_path / name).mkdir()
    (tmp_path / "tiny" / "NAMESPACE").touch()
    monkeypatch.setenv("R_LIBS", str(tmp_path / "library"))
    (tmp_path / "m.R").write_text(
        'library(tiny)\nf <- function(X) {\n  source(file = file.path(".", "helper.R"))\n'
        "  list(coef = X[1, ], extras = list(mark = MARK))\n}\n"
    )
    install("1.0")
    for mark, fits in ((1, 1), (1, 0), (2, 1)):
        (tmp_path / "helper.R").write_text(f"MARK <- {mark}\n")
        assert (run(tmp_path, "m.R:f"), marks(tmp_path)) == (fits, [mark])
    install("2.0")
    assert run(tmp_path, "m.R:f") == 1


@needs_r
def test_an_edit_during_a_run_never_stays_under_the_first_key(tmp_path):
    edit = "cat('MARK <- 9\\n', file = %r, append = TRUE)"
    method = "source('helper.R')\nf <- function(X) { %s; list(coef = X[1, ], extras = c(mark = MARK)) }\n"
    (tmp_path / "helper.R").write_text("MARK <- 1\n")
    (tmp_path / "m.R").write_text(method % (edit % "m.R"))
    run(tmp_path, "m.R:f", replicates=2)
    assert marks(tmp_path) == [1, 1]
    (tmp_path / "m.R").write_text(method % (edit % "helper.R"))
    with pytest.raises(UserError, match=r"helper\.R was changed during the run"):
        run(tmp_path, "m.R:f", replicates=2)
    assert marks(tmp_path) == [1]


@needs_r
def test_a_warning_of_r_that_it_did_not_converge_is_kept(tmp_path):
    (tmp_path / "m.R").write_text(
        "library(survival)\n"
        "f <- function(X, time, event) list(coef = coef(coxph(Surv(time, event) ~ X, iter.max = 2)))\n"
    )
    run(tmp_path, "m.R:f")
    [failure] = read_results(tmp_path).failures
    assert failure.status == "not-converged" and "Ran out of iterations" in failure.message
    assert replay(tmp_path, "s", 1, "f").message == failure.message


def test_a_run_into_a_folder_of_format_1_keeps_its_fits(tmp_path):
    def stored():
        with closing(sqlite3.connect(tmp_path / "results.sqlite")) as link:
            return set(link.execute("SELECT scenario, method, replicate, scores, fits FROM fits"))

    shutil.copy(Path(__file__).parents[1] / "fixtures" / "results-format-1.db", tmp_path / "results.sqlite")
    (fresh := tmp_path / "fresh").mkdir()
    before = stored()
    assert run(tmp_path, "truth") == run(fresh, "truth") == 1
    assert before < stored()
    assert_same_results(tmp_path, fresh)


PACKAGE = """
from pathlib import Path

def mine(X):
    return {"coef": X[0] * 0, "extras": {"mark": float(Path(__file__).with_name("mark.txt").read_text())}}
"""


def test_a_packages_data_file_is_part_of_its_code_and_the_gate_refuses_older_fits(tmp_path):
    (package := tmp_path / "with_data").mkdir()
    (package / "__init__.py").write_text(PACKAGE)
    (package / "mark.txt").write_text("1")
    run(tmp_path, "with_data:mine", replicates=2)
    write_report(tmp_path)
    assert check(tmp_path, tmp_path / "summary.csv")
    (package / "mark.txt").write_text("2")
    with pytest.raises(UserError, match="The code of 'mine' has changed"):
        check(tmp_path, tmp_path / "summary.csv")
    assert run(tmp_path, "with_data:mine", replicates=2) == 2 and marks(tmp_path) == [2, 2]


def test_a_package_that_is_installed_again_under_one_version_is_fitted_again(tmp_path):
    site = tmp_path / "site-packages"
    (package := site / "installed").mkdir(parents=True)
    (info := site / "installed-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: installed\nVersion: 1.0\n")
    (info / "WHEEL").write_text("Tag: py3-none-any\n")
    (package / "__init__.py").write_text(PACKAGE)
    write_study(tmp_path, "replicates = 1\n" + SCENARIO + methods("installed:mine"))
    code = "from hazardbench import runner, study; runner.run_study(study.load_study('study.toml'), '.', jobs=1)"
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])}
    for mark in (1, 2):
        (package / "mark.txt").write_text(str(mark))
        (info / "RECORD").write_text(f"installed/__init__.py,sha256=same,1\ninstalled/mark.txt,sha256=of{mark},1\n")
        subprocess.run([HAZARDBENCH[0], "-c", code], cwd=tmp_path, env=env, check=True)
        assert marks(tmp_path) == [mark]
