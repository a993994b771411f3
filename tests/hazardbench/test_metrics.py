from dataclasses import replace
from math import isnan

import numpy as np
import pytest

from hazardbench.errors import UserError
from hazardbench.metrics import METRICS, describe, evaluate
from hazardbench.records import Dataset, Fit, Replicate, Split, Truth
from sparsehazard import Target

TIME = np.array([1, 2, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8.0])
EVENT = np.array([1, 1, 1, 0, 1, 1, 1, 0, 1, 0, 1, 0], dtype=bool)
X1 = np.array([2, 1, 0, 1, 1.5, -1, 0.5, 0, -0.5, 1, -2, -1])
ROWS = np.arange(12)


def replicate(*tests, truth=None, time=TIME, event=EVENT):
    rows = np.arange(len(time))
    splits = tuple(Split(np.setdiff1d(rows, test), test, rows[:0]) for test in tests)
    truth = None if truth is None else Truth(truth != 0, truth)
    return Replicate(Dataset(np.zeros((len(time), 5)), Target.of(event, time), truth=truth), splits)


def fits_of(data, risk, log_hazard=True):
    return [Fit(risk=risk[s.test], train_risk=risk[s.train], log_hazard=log_hazard) for s in data.splits]


def test_selection_and_estimation_by_hand():
    coef = np.array([0.5, 0, 0.2, -0.1, 0])
    values = evaluate(replicate(ROWS[6:], truth=np.array([1.0, -1, 0, 0, 0])), [Fit(coef, coef != 0)])
    expected = {"tpr": 1 / 2, "fpr": 2 / 3, "fdr": 2 / 3, "n_selected": 3, "n_false": 2, "censoring": 1 / 6}
    assert values == pytest.approx(expected | {"mse": 1.3 / 5, "mae": 1.8 / 5, "l1_error": 1.8})


def test_the_empty_model_stays_in_the_means():
    data = replicate(ROWS[6:], truth=np.array([1.0, 0, 0, 0, 0]))
    empty = replace(fits_of(data, np.zeros(12))[0], selected=np.zeros(5, dtype=bool))
    assert evaluate(data, [empty], ["tpr", "fdr", "c_index"]) == {"tpr": 0, "fdr": 0, "c_index": 0.5}


def test_a_metric_applies_only_where_its_parts_are():
    chosen = Fit(selected=np.ones(5, dtype=bool))
    assert set(evaluate(replicate(ROWS[6:]), [chosen], METRICS)) == {"n_selected", "censoring"}
    assert "tpr" not in evaluate(replicate(ROWS[6:], truth=np.zeros(5)), [chosen])
    data = replicate(ROWS[4:])
    assert set(evaluate(data, fits_of(data, X1, False), METRICS)) == {
        "c_index",
        "c_within",
        "c_error",
        "uno_c",
        "censoring",
    }


def test_the_pooled_fdr_brings_its_counts():
    data = replicate(ROWS, truth=np.ones(5))
    assert set(evaluate(data, [Fit(selected=np.ones(5, dtype=bool))], ["fdr_pooled"])) == {"n_false", "n_selected"}


def test_prediction_against_reference_values():
    data = replicate(*(ROWS[k::3] for k in range(3)))
    assert evaluate(data, fits_of(data, X1), ["c_index", "uno_c"]) == pytest.approx(
        {"c_index": 0.74, "uno_c": 0.748923}, abs=1e-6
    )
    x2 = np.array([0, 1, 1, 0, 0, 1, 0, 1, 0, 0, 1, 1])
    optimum = 0.903321 * X1 + 0.809802 * x2  # R's coxph with Efron's ties
    assert evaluate(data, fits_of(data, optimum), ["test_pl"])["test_pl"] == pytest.approx(-13.456031)
    slope = evaluate(data, fits_of(data, optimum / 2), ["calibration_slope"])["calibration_slope"]
    assert slope == pytest.approx(2, abs=1e-4)


def test_cvpl_is_what_the_test_rows_add():
    time = TIME + ROWS / 100

    def pl(rows):
        return sum(X1[i] - np.log(np.exp(X1[rows][time[rows] >= time[i]]).sum()) for i in rows if EVENT[i])

    data = replicate(*(ROWS[k::3] for k in range(3)), time=time)
    expected = sum(pl(ROWS) - pl(split.train) for split in data.splits)
    assert evaluate(data, fits_of(data, X1), ["cvpl"])["cvpl"] == pytest.approx(expected)


def test_other_scores_are_judged_within_their_split():
    data = replicate(ROWS[::2], ROWS[1::2])
    plain, shifted = (fits_of(data, X1 + shift * (ROWS % 2), log_hazard=False) for shift in (0, 100))
    assert evaluate(data, plain, ["c_index", "uno_c"]) == evaluate(data, shifted, ["c_index", "uno_c"])
    pooled = evaluate(data, fits_of(data, X1 + 100 * (ROWS % 2)), ["c_index", "c_within"])
    assert pooled["c_index"] < pooled["c_within"] == evaluate(data, plain, ["c_index"])["c_index"]


def test_without_comparable_pairs_the_value_is_missing():
    data = replicate(ROWS[:3], time=np.array([1.0, 2, 3]), event=np.array([False, False, True]))
    values = evaluate(data, fits_of(data, np.arange(3.0)), ["c_index", "uno_c"])
    assert isnan(values["c_index"]) and isnan(values["uno_c"])


@pytest.mark.parametrize(("guess", "score"), [(None, 0), (0.5, 0.25)])
def test_the_brier_score_of_knowing_all_and_nothing(guess, score):
    times = np.array([0.5, 1.5, 3.5, 5.5, 20])  # the first and the last lie outside the follow-up
    survival = (TIME[:, None] > times) * 1.0 if guess is None else np.full((12, 5), guess)
    data = replicate(ROWS, event=np.ones(12, dtype=bool))
    assert evaluate(data, [Fit(survival=survival, survival_times=times)], ["ibs"])["ibs"] == pytest.approx(score)


def test_metrics_plug_in_by_import_path(tmp_path):
    (tmp_path / "own_measures.py").write_text(
        "from hazardbench.metrics import Metric\n"
        "def rows(replicate, fits): return len(replicate.y)\n"
        "splits = Metric(lambda replicate, fits: len(fits), 'lower')\n"
    )
    names = ["own_measures:rows", "own_measures:splits"]
    assert [describe(name, tmp_path).sign for name in names] == [0, -1]
    assert list(evaluate(replicate(ROWS), [Fit()], names, tmp_path).values()) == [12, 1]
    with pytest.raises(UserError, match="c_index"):
        evaluate(replicate(ROWS), [Fit()], ["cindex"])
