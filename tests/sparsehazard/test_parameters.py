import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits

import sparsehazard as sh
from cox_cases import simulated


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sh.CoxLasso(rule="best"), "rule must be one of 'min', '1se'"),
        (sh.CoxLasso(ties="exact"), "ties must be one of"),
        (sh.CoxLasso(cv=1), "number of folds"),
        (sh.CoxLasso(cv=[0, 1]), "a fold id for all 100 rows"),
        (sh.CoxLasso(lambdas=[0.1, -1]), "lambdas is -1"),
        (sh.CoxLasso(n_lambdas=10**9), "n_lambdas"),
        (sh.CoxLasso(tol=0), "tol"),
        (sh.CoxLasso(unpenalized=["age"]), "'age', which is none of X's 4 columns"),
        (sh.CoxLasso(unpenalized=[4]), "4, which is none of X's 4 columns"),
        (sh.CoxLasso(penalty_factor=[1, 1]), "length 4"),
        (sh.CoxSCAD(gamma=2), "gamma"),
        (sh.GroupCox([0, 1]), "one label for each of the 4 columns"),
        (sh.GroupCox([[0, 1], [2, 3]]), "or a mapping"),
        (sh.GroupCox({"g": [0, 4]}), "group 'g' holds 4"),
        (sh.GroupCox({"g": ["A", "B"]}), "no group holds any of X's columns, which have names such as 'a'"),
        (sh.GroupCox({"g": ["a", 1]}), "only names or only whole positions"),
        (sh.GroupCox({"a": 0, "b": 0, "c": 1, "d": 1}), "a group's name to its columns"),
        (sh.GroupCox(pd.Series([0, 1], index=["a", "a"])), "more than one entry for 'a'"),
        (sh.CoxLasso(cv=GroupKFold()), "If it needs groups"),
        (sh.CoxLasso(cv=[([0, 100], [1])]), "positions among 100 rows"),
        (sh.CoxLasso(cv=[0, 1, 2, np.nan] * 25), "no fold id in row 3"),
        (sh.GroupCox(penalty="ridge"), "penalty must be one of"),
        (sh.SparseGroupCox(alpha=2), "alpha"),
        (sh.GroupSpikeSlabCox(s0=2), "above s1"),
        (sh.GroupSpikeSlabCox(theta_bounds=(0.9, 0.1)), "theta_bounds"),
        (sh.GroupSpikeSlabCox(init=[0.0]), "init must be a vector of length 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_bad_parameter_is_named(model, message):
    X, y = simulated(0, p=4)
    with pytest.raises(sh.InputError, match=message):
        model.fit(pd.DataFrame(X, columns=list("abcd")), y)


def test_text_and_repeated_names_in_a_frame_are_named():
    X, y = simulated(0, p=4)
    with pytest.raises(sh.InputError, match="column 'sex' holds 'f'"):
        sh.CoxLasso().fit(pd.DataFrame(X, columns=list("abcd")).assign(sex="f"), y)
    with pytest.raises(sh.InputError, match="more than one column named 'a'"):
        sh.CoxLasso().fit(pd.DataFrame(X, columns=list("abca")), y)


@pytest.mark.parametrize("stratify", [True, False])
def test_folds_are_even_and_each_has_an_event(stratify):
    event = np.arange(103) < 30
    folds = sh.make_folds(event, 10, stratify=stratify, random_state=0)
    assert np.bincount(folds, event).min() >= 1
    assert (np.ptp(np.bincount(folds, event)) == 0) == stratify
    assert np.unique(sh.make_folds(np.arange(60) < 4, 10, random_state=0)).tolist() == [0, 1, 2, 3]


def test_threads_change_nothing():
    X, y = simulated(0, n=2000, p=2500)
    with threadpool_limits(1):
        alone = sh.CoxLasso().fit(X, y)
    with threadpool_limits(3):
        np.testing.assert_allclose(sh.CoxLasso().fit(X, y).coef_path_, alone.coef_path_, atol=1e-9)
