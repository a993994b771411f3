import numpy as np
import pandas as pd
import pytest

from hazardbench.errors import UserError
from hazardbench.metrics import METRICS
from hazardbench.records import Fit
from hazardbench.study.report_spec import Claim
from hazardbench.summary.means import replicate_values, replicates_needed, summarise
from hazardbench.summary.paired import judge_claim, paired_differences
from hazardbench.summary.published import benchmarks_of, read_benchmarks, verdicts
from hazardbench.summary.variables import calibration, selection_frequency
from small_studies import SCENARIO, methods, write_study


def sign(metric):
    return METRICS[metric].sign


def results(**rows):
    """From each row's values by metric. None is a failed fit."""
    lines = [
        ("s", number, row, metric, np.nan if value is None else value, "error" if value is None else "ok")
        for row, metrics in rows.items()
        for metric, values in metrics.items()
        for number, value in enumerate(values, 1)
    ]
    return pd.DataFrame(lines, columns=["scenario", "replicate", "method", "metric", "value", "status"])


def summary_of(table):
    return summarise(table, replicate_values(table))


def test_a_failure_is_counted_and_pairs_go_by_replicate():
    table = results(B={"tpr": [0.5, None, 0.6, 0.6]}, A={"tpr": [0.6, 0.7, 0.8, 0.9]}, C={"tpr": [None] * 4})
    summary = summary_of(table)[["mean", "mcse", "n", "failed"]]
    assert list(summary.index.unique("method")) == ["B", "A", "C"]
    expected = [[0.566667, 0.033333, 3, 1], [0.75, 0.064550, 4, 0], [np.nan, np.nan, 0, 4]]
    np.testing.assert_allclose(summary, expected, atol=1e-6)
    difference = paired_differences(replicate_values(table.sample(frac=1, random_state=0)), "B")
    reach = 4.302653 * 0.057735
    np.testing.assert_allclose(
        difference[["mean", "mcse", "n", "low", "high"]], [[0.2, 0.057735, 3, 0.2 - reach, 0.2 + reach]], atol=1e-5
    )


def test_the_pooled_fdr_has_the_error_that_resampling_gives():
    rng = np.random.default_rng(0)
    false = rng.poisson(rng.exponential(2, 80))
    selected = false + rng.binomial(6, 0.5, 80)
    cell = summary_of(results(A={"n_false": false, "n_selected": selected})).loc["s", "A", "fdr_pooled"]
    draws = rng.integers(80, size=(5000, 80))
    assert cell["mean"] == pytest.approx(false.sum() / selected.sum())
    assert cell["mcse"] == pytest.approx((false[draws].sum(1) / selected[draws].sum(1)).std(), rel=0.05)


def test_the_pooled_fdr_of_no_selections_is_zero():
    cell = summary_of(results(A={"n_false": [0, 0], "n_selected": [0, 0]})).loc["s", "A", "fdr_pooled"]
    assert (cell["mean"], cell["mcse"], cell["n"]) == (0, 0, 2)


def test_replicates_needed():
    assert list(replicates_needed(pd.Series([0.25, 0.0]), 0.03)) == [70, 2]


SOURCE = """
[[source]]
name = "A paper"
published = true
replicates = 4
metrics = ["tpr", "fdr", "n_selected"]
figures.s = { A = [%s], absent = [1, 1, 1] }
%s
[[cause]]
scenario = "s"
metrics = ["fdr"]
cause = "Because."
evidence = "Seen."
"""


@pytest.mark.parametrize(
    ("figures", "errors", "expected"),
    [
        # Our standard error is 0.0645, and with the paper's own the difference's is 0.0913.
        ("0.5, 1.0, 0.5", "", ["agrees"] * 3),
        ("0.45, 0.45, 0.45", "", ["better", "differs", "differs"]),
        ("1.05, 1.05, 1.05", "", ["differs", "better", "differs"]),
        ("0.5, 0.5, 0.45", "errors.s.A = [0.0, 0.0, 0.5]", ["better", "differs", "agrees"]),
    ],
)
def test_verdicts_count_both_errors_and_know_the_direction(tmp_path, figures, errors, expected):
    (tmp_path / "p.toml").write_text(SOURCE % (figures, errors))
    summary = summary_of(results(A=dict.fromkeys(["tpr", "fdr", "n_selected"], (0.6, 0.7, 0.8, 0.9))))
    cells = verdicts(summary, read_benchmarks(tmp_path / "p.toml"), sign)
    assert list(cells["verdict"]) == expected
    assert list(cells["cause"]) == [-1, 0, -1]


def test_a_wrong_file_of_figures_is_named(tmp_path):
    (tmp_path / "p.toml").write_text(SOURCE % ("0.5", ""))
    with pytest.raises(UserError, match=r"p\.toml.*s, A: give one number for each"):
        read_benchmarks(tmp_path / "p.toml")


@pytest.mark.parametrize(
    ("metric", "said", "outcome"),
    [
        ("tpr", {"better_than": ["low"]}, "holds"),
        ("fdr", {"better_than": ["low"]}, "contradicted"),
        ("fdr", {"no_worse_than": ["low"]}, "contradicted"),
        ("tpr", {"better_than": ["alike"]}, "undecided"),
        ("tpr", {"no_worse_than": ["alike"]}, "undecided"),
        ("tpr", {"no_worse_than": ["alike"], "margin": 0.01}, "holds"),
        ("fdr", {"no_worse_than": ["low"], "margin": {"fdr": 0.03}}, "holds"),
        ("fdr", {"at_most": 0.65}, "holds"),
        ("fdr", {"at_most": 0.55}, "undecided"),
        ("fdr", {"at_most": 0.45}, "undecided"),
        ("tpr", {"at_least": 0.55}, "undecided"),
        ("fdr", {"at_most": 0.2}, "contradicted"),
        ("tpr", {"at_least": 0.8}, "contradicted"),
    ],
)
def test_claims(metric, said, outcome):
    own, noise = np.linspace(0.1, 0.9, 20), np.resize([0.01, -0.01], 20)
    rows = {"own": own, "low": own - 0.02 + noise, "alike": own + noise}  # only pairing tells "low" apart
    values = replicate_values(results(**{row: {metric: numbers} for row, numbers in rows.items()}))
    claim = Claim(text="", method="own", metrics=[metric], **said)
    assert list(judge_claim(claim, values, ["s"], sign, {})["outcome"]) == [outcome]
    failing = judge_claim(claim, values, ["s"], sign, {("s", "own"): 17})
    assert failing[["outcome", "failed"]].to_numpy().tolist() == [["undecided", 17]]


@pytest.mark.parametrize(
    ("cell", "metric", "message"),
    [
        ('s."lasso.mim"', "tpr", "unknown row 'lasso.mim'; did you mean 'lasso.min'"),
        ('s."lasso.min"', "c-index", "unknown metric 'c-index'; did you mean 'c_index'"),
        ('ss."lasso.min"', "tpr", "unknown scenario 'ss'; did you mean 's'"),
        ('s."f.frist"', "tpr", "unknown row 'f.frist'; did you mean 'f.first'"),
        ('s."f.first"', "sise", "unknown metric 'sise'; did you mean 'size'"),
    ],
)
def test_a_mistyped_published_cell_is_refused(tmp_path, cell, metric, message):
    source = f'[[source]]\nname = "x"\npublished = true\nreplicates = 5\nmetrics = ["{metric}"]\nfigures.{cell} = [1]'
    (tmp_path / "p.toml").write_text(source)
    study = write_study(tmp_path, 'published = "p.toml"\n' + SCENARIO + methods("lasso", "mine:f"))
    with pytest.raises(UserError, match=message):
        benchmarks_of(
            study, pd.MultiIndex.from_tuples([("s", "f.first", "size")], names=["scenario", "method", "metric"])
        )


def test_selection_frequency_of_variables_and_overlapping_groups():
    fits = [Fit(selected=np.array(mask, dtype=bool)) for mask in ([1, 1, 0], [1, 0, 0])]
    assert list(selection_frequency(fits)) == [1, 0.5, 0]
    assert list(selection_frequency(fits, {"a": np.array([0, 1]), "b": np.array([1, 2])})) == [1, 0.5]
    assert selection_frequency([Fit()]) is None


def test_calibration_tells_honest_probabilities_from_overconfident_ones():
    rng = np.random.default_rng(0)
    stated = rng.uniform(size=(200, 100))
    honest, bold = (
        calibration(zip(stated, rng.uniform(size=stated.shape) < p, strict=True)) for p in (stated, stated / 2)
    )
    assert honest["count"].sum() == stated.size
    assert (abs(honest["share"] - honest["stated"]) < 3 * honest["mcse"] + 0.01).all()
    assert (bold["share"] < bold["stated"] - 3 * bold["mcse"]).iloc[2:].all()
