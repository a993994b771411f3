"""Intervals, rankings, credible sets, stability and horizons, from a method's answer to the summary."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from hazardbench.errors import UserError
from hazardbench.metrics import evaluate
from hazardbench.records import Dataset, Fit, Replicate, Split, Truth
from hazardbench.runner import run_study
from hazardbench.scenarios import make_replicate
from hazardbench.store import read_results
from hazardbench.summary.means import summarise, values_of
from small_studies import SCENARIO, methods, write_study
from sparsehazard import Target

FROZEN = Path(__file__).parents[1] / "reference" / "rsimsum.json"
REPLAYING = f"""
import json
import numpy as np

FROZEN = json.load(open({str(FROZEN)!r}))

def draw(rows, rng):
    X = np.zeros((rows, 3))
    X[0, 0] = rng.random()
    return dict(X=X, time=np.arange(1.0, rows + 1), event=np.ones(rows), truth=[one["truth"] for one in FROZEN] + [0])

def method(X):
    coef, se = (np.array([one[name][int(X[0, 0])] for one in FROZEN] + [0]) for name in ("estimate", "se"))
    return dict(coef=coef, interval=np.c_[coef - 1.959964 * se, coef + 1.959964 * se])
"""


def summary(folder, text):
    run_study(write_study(folder, text), folder / "out", jobs=1)
    results = read_results(folder / "out")
    assert not results.failures, results.failures[0].message
    return summarise(results.table, values_of(results)).droplevel("scenario")


def test_the_measures_of_morris_equal_rsimsums(tmp_path):
    # Each replicate is told from the others by its first draw, and then answers with one line of the frozen file.
    (tmp_path / "mine.py").write_text(REPLAYING)
    scenario = '[[scenario]]\nname = "s"\ngenerator = "mine:draw"\nn = 20\nn_test = 5\n'
    study = write_study(tmp_path, scenario + methods("mine:method"))
    firsts = [float(make_replicate(study.scenarios[0], 1, k, tmp_path).X[0, 0]) for k in range(1, 61)]
    (tmp_path / "answers.py").write_text(REPLAYING.replace("int(X[0, 0])", f"{firsts}.index(X[0, 0])"))
    names = [f"{name}{column}" for name in ("bias", "empirical_se", "coverage") for column in ("", "[1]", "[2]")]
    head = f"replicates = 60\nmetrics = {json.dumps([*names, 'interval_width'])}\n"
    cells = summary(tmp_path, head + scenario + methods("answers:method")).loc["method"]

    frozen = json.loads(FROZEN.read_text())
    for column, one in enumerate(frozen, 1):
        for ours, theirs, slack in (
            ("bias", "bias", 1e-6),
            ("coverage", "cover", 0.01),
            ("empirical_se", "empse", 0.25),
        ):
            value, error = one[theirs]
            assert cells.loc[f"{ours}[{column}]", "mean"] == pytest.approx(value)
            assert cells.loc[f"{ours}[{column}]", "mcse"] == pytest.approx(error, rel=slack)
    assert cells.loc["bias", "mean"] == pytest.approx((frozen[0]["bias"][0] - frozen[1]["bias"][0]) / 2)
    assert cells.loc["empirical_se", "mean"] ** 2 == pytest.approx(np.mean([one["empse"][0] ** 2 for one in frozen]))
    assert cells.loc["interval_width", "mean"] == pytest.approx(2 * 1.959964 * np.mean([one["se"] for one in frozen]))


def scores(names, **parts):
    data = Dataset(np.zeros((4, 6)), Target.of(np.ones(4), np.arange(1.0, 5)), truth=Truth(np.arange(6) < 2))
    rows = np.arange(4)
    return list(evaluate(Replicate(data, (Split(rows[:2], rows[2:], rows[:2]),)), [Fit(**parts)], names).values())


def test_a_ranking_is_scored_with_ties_as_a_half():
    names = ["selection_auc", "selection_ap"]
    assert scores(names, coef=np.array([-3, 0, 1, 0, 0, 0])) == pytest.approx([(4 + 1.5) / 8, (1 + 2 / 6) / 2])
    assert scores(names, coef=np.ones(6), importance=np.array([5, 4, 3, 2, 1, 0])) == [1, 1]
    assert scores(names, risk=np.zeros(2)) == []


def test_credible_sets_are_scored_as_sets():
    names = ["set_power", "set_coverage", "set_size"]
    sets = np.array([[1, 0, 1, 1, 0, 0], [0, 0, 0, 0, 1, 0]], dtype=bool)
    assert scores(names, sets=sets) == [0.5, 0.5, 2]
    np.testing.assert_array_equal(scores(names, sets=sets[:0]), [0, np.nan, np.nan])


def test_stability_is_1_for_one_choice_and_0_for_chance(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ndef guess(X):\n    return {'selected': np.random.random(X.shape[1]) < 0.5}"
    )
    cells = summary(
        tmp_path, 'replicates = 60\nmetrics = ["stability", "tpr"]' + SCENARIO + methods("truth", "mine:guess")
    )
    assert cells.loc[("truth", "stability"), "mean"] == pytest.approx(1)
    assert abs(cells.loc[("guess", "stability"), "mean"]) < 3 * cells.loc[("guess", "stability"), "mcse"] < 0.1


def test_two_replicates_give_an_empirical_se_without_an_error(tmp_path):
    cells = summary(tmp_path, 'replicates = 2\nmetrics = ["empirical_se", "bias"]' + SCENARIO + methods("oracle"))
    cell = cells.loc["oracle", "empirical_se"]
    assert cell["mean"] > 0 and np.isnan(cell["mcse"])


def test_parts_on_request_are_fitted_when_a_metric_first_needs_them(tmp_path):
    rest = SCENARIO.replace("n = 60", "n = 200") + methods("oracle", "sparsehazard:CoxPH")
    before = summary(tmp_path, 'replicates = 40\nmetrics = ["ibs"]' + rest)
    cells = summary(
        tmp_path, 'replicates = 40\nmetrics = ["ibs", "coverage", "auc", "brier"]\nhorizons = [0.5, 1]' + rest
    )
    for method in ("oracle", "CoxPH"):
        means = cells.loc[method, "mean"]
        assert means["ibs"] == before.loc[(method, "ibs"), "mean"]
        assert 0.85 < means["coverage"] <= 1 and means["auc[1]"] > 0.75 and 0.05 < means["brier[0.5]"] < 0.2
        assert means["brier"] == pytest.approx((means["brier[0.5]"] + means["brier[1]"]) / 2)


def test_a_horizon_that_nobody_outlives_is_undefined(tmp_path):
    cells = summary(
        tmp_path, 'replicates = 1\nmetrics = ["auc[1000000]", "brier[1000000]"]' + SCENARIO + methods("oracle")
    )
    assert list(cells["n"][:2]) == [0, 0]


@pytest.mark.parametrize(
    ("metric", "message"), [("auc", "needs times"), ("tpr[2]", "unknown metric|no metric"), ("bias[1.5]", "bias")]
)
def test_a_metric_that_cannot_be_computed_is_refused(tmp_path, metric, message):
    with pytest.raises(UserError, match=message):
        summary(tmp_path, f'metrics = ["{metric}"]' + SCENARIO + methods("oracle"))


@pytest.mark.parametrize("language", ["py", "R"])
def test_a_function_returns_intervals_and_sets(tmp_path, language):
    if language == "R" and not shutil.which("Rscript"):
        pytest.skip("needs R")
    (tmp_path / "mine.py").write_text(
        "def f(X):\n    return {'coef': [0] * 8, 'interval': [(0, j) for j in range(1, 9)], 'sets': [[0, 1], [7]]}"
    )
    (tmp_path / "mine.R").write_text(
        "f <- function(X) list(coef = numeric(8), interval = cbind(0, 1:8), sets = list(1:2, 8))"
    )
    head = 'replicates = 1\nmetrics = ["coverage", "interval_width", "set_power", "set_size"]'
    cells = summary(tmp_path, head + SCENARIO + methods({"py": "mine:f", "R": "mine.R:f"}[language]))
    assert list(cells["mean"][:4]) == [0.5, 3, 0.5, 1.5]
