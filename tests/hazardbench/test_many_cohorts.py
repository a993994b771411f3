"""Studies over several cohorts: within each, and from some to another."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hazardbench.cohort import CohortSpec
from hazardbench.errors import UserError
from hazardbench.report import write_report
from hazardbench.runner import run_study
from hazardbench.scenarios import make_replicate
from hazardbench.store import read_results
from hazardbench.study import load_study
from hazardbench.summary.cohorts import cliques, critical_difference, mean_ranks
from small_cohorts import patients, write_pair
from small_studies import SCENARIO, methods, write_study

STUDY = """
replicates = 2
reference = "covariates-only"
metrics = ["c_within", "cvpl"]
[[scenario]]
name = "own"
cohorts = "suite"
folds = 3
[[scenario]]
name = "other"
cohorts = "suite/*"
folds = 3
replicates = 1
vary = { resampling = ["pairs", "leave-one-out"] }
""" + methods("ridge", "covariates-only")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three cohorts, each on its own scale, in its own unit of time and with its own covariates."""
    folder = tmp_path_factory.mktemp("cohorts")
    for number, (name, lacks) in enumerate({"a": [], "b": ["stage"], "c": ["G7"]}.items(), 1):
        table = patients(n=90, seed=number).drop(columns=lacks).assign(DFS_MONTHS=1.5)
        table = table.assign(**table.filter(regex="^G") ** number, time=table["time"] * 30**number)
        (folder / "suite" / name).mkdir(parents=True)
        write_pair(folder / "suite" / name, table, "features.tsv")
    run_study(write_study(folder, STUDY), folder / "out", jobs=1)
    write_report(folder / "out")
    return folder


def test_each_cohort_has_its_own_covariates_and_a_pool_has_the_shared_ones(folder):
    scenarios = {one.name: one for one in load_study(folder / "study.toml").scenarios}
    assert len(scenarios) == 3 + 9 + 6
    own = [list(make_replicate(scenarios[f"own[{name}]"], 1, 1).data.covariates) for name in "ab"]
    assert own == [["age", "stage"], ["age"]]
    pooled = make_replicate(scenarios["other[resampling=leave-one-out][others>b]"], 1, 1)
    [split], data = pooled.splits, pooled.data
    assert list(data.covariates) == ["age"] and "G7" not in data.features and len(set(data.target.strata)) == 3
    assert split.test.tolist() == list(range(180, 270))
    assert np.abs(data.X.reshape(3, 90, -1).mean(axis=1)).max() < 1e-3


def test_the_report_has_ranks_wins_and_transfer(folder):
    summary = pd.read_csv(folder / "out/tables/own-summary.csv").set_index("method")
    assert dict(summary["rank"]) == {"ridge": 1, "covariates-only": 2} and summary["difference_wins"]["ridge"] == 3
    cells = pd.read_csv(folder / "out/tables/other-cohorts.csv").query("method == 'ridge' and not is_own")
    assert len(cells) == 9 and cells["c"].min() > 0.68 and cells["error"].between(0.01, 0.06).all()
    for name in ("own-ranks", "own-differences", "forest-pairs", "matrix-other"):
        assert (folder / f"out/figures/{name}.png").exists()


def test_the_page_opens_with_the_ranks_and_the_transfer(folder):
    opening = (folder / "out/report.html").read_text(encoding="utf-8").partition("</details>")[0]
    assert "own, over 3 cohorts: ridge has the best mean rank, 1.0 among 2 methods" in opening
    assert "cannot tell its rank from that of covariates-only. It beats covariates-only in 3 of 3 cohorts" in opening
    assert "Trained on all other cohorts and tested in each of 3, ridge" in opening and "critical difference" in opening


def test_a_difference_within_a_cohort_has_nadeau_and_bengios_error(folder):
    results = read_results(folder / "out")
    splits = results.by_split(results.study.scenarios[:1]).loc["own[a]"]
    gains = splits.loc["ridge"] - splits.loc["covariates-only"]
    cells = pd.read_csv(folder / "out/tables/differences.csv").query("scenario == 'own[a]'").set_index("metric")
    for metric in ("c_within", "cvpl"):
        error = gains[metric].std() * np.sqrt(1 / 6 + 1 / 2)
        assert cells["mean"][metric] == pytest.approx(gains[metric].mean(), rel=1e-3)
        assert cells["high"][metric] - cells["mean"][metric] == pytest.approx(error * stats.t.isf(0.025, 5))


def test_ranks_and_the_critical_difference_follow_demsar():
    assert critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)
    ranks = mean_ranks(pd.DataFrame({"a": [3, 3], "b": [2, 3], "c": [1, np.nan]}), sign=1)
    assert dict(ranks) == {"a": 1.25, "b": 1.75, "c": 3}
    assert cliques(pd.Series([1, 1.5, 2.2, 4]), 0.8) == [(1, 1.5), (1.5, 2.2)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('cohorts = "nowhere"', "no folder of nowhere has a file named features"),
        ('cohorts = ""', "--set cohorts=FOLDER"),
        ('cohorts = ["suite/a", "suite/a"]', "two cohorts are called 'a'"),
        ('cohorts = "suite/a"\nresampling = "pairs"', "needs two or more cohorts"),
        ('cohorts = "suite"\nresampling = "pair"', "did you mean 'pairs'"),
    ],
)
def test_a_mistake_in_cohorts_is_named(folder, keys, message):
    (folder / "wrong.toml").write_text(f"[[scenario]]\n{keys}\n" + methods("lasso"))
    with pytest.raises(UserError, match=message):
        load_study(folder / "wrong.toml")


def test_a_stored_study_keeps_prefixes_apart_from_files():
    spec = CohortSpec(features="x.csv", time="time", event="event", blocks=["*", "more.tsv"])
    again = CohortSpec.model_validate_json(spec.model_dump_json())
    assert (again.prefixes, again.block_files) == (["*"], spec.block_files)


def test_the_terminal_shows_every_kind_of_scenario(folder):
    metrics = 'metrics = ["tpr", "fdr", "l1_error", "n_false", "fdr_pooled", "c_index", "c_within"]\nreplicates = 2\n'
    single = '[[scenario]]\nname = "single"\ndata = { features = "one.csv", time = "time", event = "event" }\n'
    several = '[[scenario]]\nname = "several"\nfolds = 3\ncohorts = "suite"\n'
    patients().to_csv(folder / "one.csv", index=False)
    (folder / "mixed.toml").write_text(metrics + SCENARIO + single + several + methods("ridge"))
    run_study(load_study(folder / "mixed.toml"), folder / "mixed", jobs=1)
    first_words = [line.split()[0] for line in write_report(folder / "mixed").splitlines() if line.strip()]
    assert {"s", "single", "several:"} <= set(first_words)
