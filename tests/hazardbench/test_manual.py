"""The tutorials run as they are printed, and the reference leaves nothing undescribed."""

import inspect
import re
from pathlib import Path

import pandas as pd
import pytest

import sparsehazard
import study_keys
from hazardbench.evaluation import compare, make_dataset
from hazardbench.runner import run_study
from sparsehazard import preprocessing
from tutorials import TUTORIALS, follow

PUBLIC = {f"{one.__name__}.{name}": getattr(one, name) for one in (sparsehazard, preprocessing) for name in one.__all__}
WITH_PARAMETERS = [one for one in PUBLIC.values() if hasattr(one, "get_params")]
MODELS = list(dict.fromkeys(model for _, models in study_keys.all_tables() for model in models))


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    """Follow a tutorial with few replicates, and return its text with those results."""
    monkeypatch.chdir(tmp_path)

    def followed(name):
        text = follow(TUTORIALS / f"{name}.md", tmp_path, ["--replicates", "3", "--jobs", "1"])
        assert "```text\n```" not in text
        assert {path.name for path in tmp_path.glob("*.png")} == set(re.findall(r"\(figures/(\S+)", text))
        return text

    return followed


def means(folder, metric):
    summary = pd.read_csv(Path(folder, "summary.csv"))
    assert not summary["failed"].any()
    return summary[summary["metric"] == metric].groupby("method")["mean"].mean()


def test_reproducing_a_paper(tutorial):
    assert "over 3 replicates" in tutorial("reproduce-a-paper")
    fdr = means("duan", "fdr")
    assert fdr["lasso.min"] > 0.6 > fdr["survemvs.ebic0.5"]


def test_comparing_a_method(tutorial):
    text = tutorial("compare-your-method")
    assert "pruned: ok" in text and "over 3 replicates" in text
    fdr = means("results", "fdr")
    assert fdr["pruned"] < fdr["lasso.min"] - 0.2


def test_building_a_signature(tutorial):
    pytest.importorskip("SurvSet", reason="the datasets extra is not installed")
    assert tutorial("build-a-signature").count("Verdict: The model beats chance") == 2
    assert pd.read_csv("signature/coefficients.csv")["selected"].sum() == 20
    assert len(pd.read_csv("risks.csv")) == 233


def test_a_failing_command_fails_its_tutorial(tmp_path):
    (tmp_path / "page.md").write_text("```sh\nhazardbench run no-such-study\n```\n")
    with pytest.raises(RuntimeError, match="status 2"):
        follow(tmp_path / "page.md", tmp_path)


def described(one):
    """The names in the Parameters section of its own docstring that have a description under them."""
    section = re.search(r"^Parameters\n-+\n(.*?)(\n\n|\Z)", inspect.cleandoc(one.__doc__ or ""), re.M | re.S)
    return set(re.findall(r"^(\w+) : .+\n    \S", section[1], re.M)) if section else set()


@pytest.mark.parametrize(
    "one", [*WITH_PARAMETERS, sparsehazard.CoxPH.fit, compare, make_dataset, run_study], ids=lambda one: one.__name__
)
def test_every_parameter_is_described(one):
    ours = [base for base in getattr(one, "__mro__", [one]) if not base.__module__.startswith("sklearn")]
    assert set().union(*map(described, ours)) == set(inspect.signature(one).parameters) - {"self"}


def test_the_reference_lists_the_whole_library():
    pages = "".join(page.read_text(encoding="utf-8") for page in TUTORIALS.parent.glob("reference/*.md"))
    assert {name for name, one in PUBLIC.items() if callable(one)} <= set(re.findall(r"^::: (\S+)", pages, re.M))


@pytest.mark.parametrize("model", MODELS, ids=lambda one: one.__name__)
def test_every_study_key_is_described(model):
    assert [key.name for key in study_keys.keys_of(model) if not key.meaning] == []


def test_the_reference_of_keys_has_types_and_defaults():
    text = study_keys.markdown()
    assert "| `n_test` | integer ≥ 2 | `100` | The number of test rows" in text
    assert "## `scenario.times.frailty`" in text and '### `kind = "nested-loop"` or `kind = "main-effects"`' in text
    assert "`vary`" in text and "`narrowed`" not in text
