import numpy as np
import pandas as pd
import pytest

from hazardbench.cli import main
from hazardbench.errors import UserError
from hazardbench.gate import check, compare
from hazardbench.outputs import OutputFolder
from hazardbench.runner import run_study
from hazardbench.store import read_results
from hazardbench.summary.means import CELL, replicate_values, summarise
from small_studies import write_study

BASELINE = pd.DataFrame(
    [
        ("s", method, metric, 0.5, 0.1, 50, 0)
        for method in ("=a", "NA")
        for metric in ("tpr", "mse", "n_selected", "seconds")
    ],
    columns=[*CELL, "mean", "sd", "n", "failed"],
)


def against_baseline(folder, summary, baseline=BASELINE):
    OutputFolder(folder).write_csv("summary.csv", summary)
    OutputFolder(folder).write_csv("baseline.csv", baseline)
    return check(folder, folder / "baseline.csv")


def changed(metric, **numbers):
    summary = BASELINE.copy()
    summary.loc[(summary["method"] == "=a") & (summary["metric"] == metric), list(numbers)] = list(numbers.values())
    return summary


@pytest.mark.parametrize(
    ("summary", "told"),
    [
        (changed("tpr", mean=0.4), "worse    s, =a, tpr: 0.5 -> 0.4"),
        (changed("mse", mean=0.6), "worse    s, =a, mse: 0.5 -> 0.6"),
        (changed("mse", failed=1), "failures s, =a: 0 -> 1"),
        (changed("tpr", n=1), "missing  s, =a, tpr: 50 -> 1"),
        (BASELINE.iloc[:4], "missing  s, NA"),
        (BASELINE.iloc[1:], "missing  s, =a, tpr: 50 -> 0"),
    ],
)
def test_each_kind_of_regression_is_told(tmp_path, summary, told):
    outcome = against_baseline(tmp_path, summary)
    assert not outcome
    assert len(outcome.regressions) == 1 and outcome.regressions[0].startswith(told)


def test_what_passes(tmp_path):
    for summary in (changed("tpr", mean=0.47), changed("seconds", mean=99), changed("n_selected", mean=99)):
        assert str(against_baseline(tmp_path, summary)) == "Passed: 4 cells tested."
    gained = against_baseline(tmp_path, changed("tpr", mean=0.7))
    assert gained and "better   s, =a, tpr" in str(gained)
    assert against_baseline(tmp_path, BASELINE, baseline=BASELINE.iloc[:4])


@pytest.mark.parametrize(
    ("status", "failed", "passes"), [("not-converged", 2, True), ("not-converged", 15, False), ("error", 1, False)]
)
def test_only_failing_to_converge_may_rise_by_chance(tmp_path, status, failed, passes):
    results = pd.DataFrame({"scenario": "s", "replicate": range(failed), "method": "=a", "status": status})
    OutputFolder(tmp_path).write_csv("results.csv", results)
    assert against_baseline(tmp_path, changed("tpr", failed=failed)).passed == passes


def test_a_metric_without_spread_may_not_move(tmp_path):
    exact = changed("tpr", mean=1, sd=0)
    assert against_baseline(tmp_path, exact, exact)
    assert not against_baseline(tmp_path, changed("tpr", mean=0.99, sd=0), exact)


def test_a_few_equal_replicates_are_not_taken_as_exact(tmp_path):
    assert against_baseline(tmp_path, changed("tpr", mean=0.4, sd=0, n=3))
    assert not against_baseline(tmp_path, changed("tpr", mean=0.1, sd=0, n=3))


def test_a_gate_that_could_not_fail_is_refused(tmp_path):
    for baseline in (BASELINE.assign(n=1), BASELINE.iloc[:0]):
        with pytest.raises(UserError, match="nothing can be tested"):
            against_baseline(tmp_path, BASELINE, baseline)
    with pytest.raises(UserError, match="empty"):
        against_baseline(tmp_path, changed("tpr", mean=np.nan))


def test_the_exit_status(tmp_path):
    against_baseline(tmp_path, changed("tpr", mean=0.1))
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    for name, status in {"summary.csv": 0, "baseline.csv": 1, "other.csv": 2, "none.csv": 2}.items():
        with pytest.raises(SystemExit) as end:
            main(["check", str(tmp_path), "--baseline", str(tmp_path / name)])
        assert end.value.code == status


def test_false_alarms_are_rare_over_many_skewed_cells():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([["s"], map(str, range(100)), ["mse"]], names=CELL)

    def rerun():
        values = rng.exponential(size=(100, 30))
        return pd.DataFrame({"mean": values.mean(1), "sd": values.std(1, ddof=1), "n": 30, "failed": 0}, index)

    assert np.mean([not compare(rerun(), rerun(), lambda _: -1, {}) for _ in range(60)]) <= 0.05


DEFECTS = """
from sparsehazard import CoxLasso

def halved(X, y, cv):
    return CoxLasso(lambdas=[CoxLasso(cv=cv).fit(X, y).lambda_ / 2], cv=None).fit(X, y)

class Reversed(CoxLasso):
    def predict(self, X):
        return -super().predict(X)
"""
STUDY = """
replicates = 15
[[scenario]]
n = 150
p = 200
covariates = {{ kind = "grouped", rho = 0.1, size = 10 }}
effects = {{ count = 10, size = 0.5, clusters = 1, redraw = true }}
tuning_folds = 3
[[method]]
name = "tuned"
use = "{}"
[[method]]
name = "ranking"
use = "{}"
[[method]]
use = "gsslasso"
params = {{ {} }}
"""


def test_three_planted_defects_are_caught_and_a_new_seed_is_not(tmp_path):
    (tmp_path / "planted_defects.py").write_text(DEFECTS)

    def run(name, seed, *parts):
        run_study(write_study(tmp_path, STUDY.format(*parts), f"seed={seed}"), tmp_path / name, jobs=1)
        table = read_results(tmp_path / name).table
        OutputFolder(tmp_path / name).write_csv("summary.csv", summarise(table, replicate_values(table)).reset_index())
        return check(tmp_path / name, tmp_path / "baseline" / "summary.csv")

    sound = ("sparsehazard:CoxLasso", "sparsehazard:CoxLasso", "")
    run("baseline", 1, *sound)
    assert run("reseeded", 2, *sound)
    told = str(run("planted", 2, "planted_defects:halved", "planted_defects:Reversed", "groups = false"))
    for cell in ("tuned, fpr", "ranking, c_index", "gsslasso, l1_error"):
        assert f"worse    scenario1, {cell}" in told

    # A summary that an earlier run left in the folder hides nothing.
    (tmp_path / "reseeded" / "summary.csv").replace(tmp_path / "planted" / "summary.csv")
    assert str(check(tmp_path / "planted", tmp_path / "baseline" / "summary.csv")) == told
