"""Imports are most of a short command's time, so each command loads only the libraries that it needs."""

import subprocess
import sys
from importlib import import_module

import pytest

from hazardbench.plugins import code_digest

_REPORTING = """
import atexit, sys
atexit.register(lambda: print("MODULES", *sys.modules))
"""
HEAVY = {"numba", "matplotlib", "sklearn", "sksurv", "statsmodels", "scipy.stats", "scipy.special"}
FIT = "fit expression.tsv --outcome clinical.tsv --time time --event event --adjust age --adjust stage --out model"


def modules_after(code, *arguments):
    printed = subprocess.check_output([sys.executable, "-c", _REPORTING + code, *arguments], text=True)
    return set(printed.rpartition("MODULES")[2].split())


def modules_of(line):
    return modules_after("from hazardbench.cli import main; main()", *line.split())


@pytest.mark.parametrize(
    "options", ["--method lasso --prepare log", "--method lasso --prepare rank", "--method ridge", "--method auto"]
)
def test_predict_needs_no_heavy_library(run, options):
    assert run(f"{FIT} --folds 0 {options}")[0] == 0
    modules = modules_of("predict model expression.tsv --outcome clinical.tsv --at 365")
    assert "pandas" in modules and not modules & HEAVY


def test_fit_loads_no_other_estimator_and_no_part_of_a_studys_report(run):
    modules = modules_of(f"{FIT} --method lasso --folds 2")
    assert "sparsehazard.estimators.lasso" in modules
    assert not modules & {"seaborn", "matplotlib.pyplot", "sparsehazard.estimators.bma", "hazardbench.report.views"}


def test_the_library_alone_loads_nothing():
    assert not modules_after("import sparsehazard, sparsehazard.preprocessing") & {"numpy", *HEAVY}


@pytest.mark.parametrize(
    "name", ["sparsehazard", "sparsehazard.preprocessing", "hazardbench.analysis", "hazardbench.report"]
)
def test_a_lazy_package_has_its_names_and_no_others(name):
    package = import_module(name)
    assert set(package.__all__) <= set(dir(package))
    assert all(hasattr(package, one) for one in package.__all__) and not hasattr(package, "Unknown")


def test_a_key_covers_the_code_behind_a_lazy_package(tmp_path):
    (tmp_path / "lazily").mkdir()
    (tmp_path / "lazily" / "__init__.py").write_text("if TYPE_CHECKING:\n    from lazily.inner import A\n")
    digests = set()
    for value in (1, 2):
        (tmp_path / "lazily" / "inner.py").write_text(f"A = {value}")
        digests.add(code_digest("lazily", tmp_path))
    assert len(digests) == 2
