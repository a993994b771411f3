"""Sequencing counts, from the step that normalises them to a new cohort."""

import numpy as np
import pandas as pd
import pytest

from hazardbench.analysis import analyse, predict
from hazardbench.cohort import Sources
from hazardbench.cohort.steps import parse_steps
from hazardbench.errors import UserError
from small_cohorts import patients, spec_of
from sparsehazard import InputError
from sparsehazard.preprocessing import CountNormalizer


def counted(depth, seed=0):
    table = patients(p=200, seed=seed)
    genes = table.filter(regex="^G")
    return table.assign(**(2**genes).mul(depth, axis="index").round())


def risks(model, table, folder, align=False):
    table.to_csv(folder / "new.csv", index=False)
    return predict(model, Sources(features=folder / "new.csv"), align=align).table["risk"].to_numpy()


def test_the_depth_is_the_median_ratio_to_the_training_rows():
    X = np.random.default_rng(0).poisson(50, (30, 8)).astype(float)
    X[:10, 0] = 0
    step, new = CountNormalizer().fit(X[:20]), X[20:]
    depth = np.median(new[:, 1:] / np.exp(np.log(X[:20, 1:]).mean(axis=0)), axis=1)
    assert step.transform(new) == pytest.approx(np.log2(new / depth[:, None] + 1))
    assert step.transform(7 * new[:1]) == pytest.approx(step.transform(new)[:1])
    assert np.isnan(step.transform(0 * new)).all()
    with pytest.raises(InputError, match="as logs are"):
        CountNormalizer().fit(np.log2(X + 1))


@pytest.mark.parametrize("method", ["lasso.1se", "auto"])
def test_new_counts_are_treated_alike_whatever_their_depth(tmp_path, method):
    table = counted(np.exp(np.random.default_rng(1).normal(1, 0.7, 120)))
    analysis = analyse(spec_of(tmp_path, table, method=method, prepare=["zeros", "normalize"], folds=0))
    model = analysis.trained.model
    assert risks(model, table, tmp_path) == pytest.approx(analysis.trained.fitted.parts.train_risk)
    new, deep = counted(1, seed=1), counted(np.linspace(1, 100, 120), seed=1)
    plain = risks(model, new, tmp_path)
    assert risks(model, deep, tmp_path) == pytest.approx(plain, abs=0.05)
    assert risks(model, new[:1], tmp_path) == pytest.approx(plain[:1])
    assert np.corrcoef(risks(model, deep, tmp_path, align=True), plain)[0, 1] > 0.97

    with pytest.raises(UserError, match="lacks 150 of the 200 genes that give a sample's depth"):
        risks(model, new.iloc[:, :55], tmp_path)
    logged = patients(p=200, seed=1)
    with pytest.raises(UserError, match="takes counts"):
        risks(model, logged, tmp_path)
    assert pd.Series(risks(model, logged, tmp_path, align=True)).corr(pd.Series(plain)) > 0.97


@pytest.mark.parametrize("steps", ["log normalise", "normalise log", "screen normalise", "normalise fold-change"])
def test_counts_are_normalised_first_and_logged_once(steps):
    with pytest.raises(UserError, match="normalise"):
        parse_steps(steps.split())
