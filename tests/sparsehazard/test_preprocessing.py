import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from cox_cases import simulated
from sparsehazard import CoxPH, InputError
from sparsehazard import preprocessing as steps

COUNTS = np.array([[0, 10, 100, 9], [0, 10, 0, 9], [60, 10, 50, 12], [0, 10, 70, np.nan]])
NORMAL = np.array([[1, 10, 60, 9], [2, 10, 50, 10], [1, 10, 40, 11]])
FILTERS = [steps.ExpressionFilter(), steps.ZeroShareFilter(), steps.VariationFilter()]


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("step", "kept"),
    [
        (steps.ExpressionFilter(), [0, 1, 2, 3]),
        (steps.ExpressionFilter(12), [0, 2]),
        (steps.ZeroShareFilter(), [1, 2, 3]),
        (steps.ZeroShareFilter(0.2), [1, 3]),
        (steps.VariationFilter(), [0, 2, 3]),
        (steps.VariationFilter(0.5), [0, 2]),
    ],
    ids=repr,
)
def test_tangs_filters(step, kept, layout):
    result = clone(step).fit_transform(layout(COUNTS))
    np.testing.assert_array_equal(result.toarray() if sparse.issparse(result) else result, COUNTS[:, kept])


@pytest.mark.parametrize("step", [*FILTERS, steps.FoldChangeFilter(NORMAL), steps.LogTransform()], ids=repr)
def test_centred_expression_is_refused_by_column(step):
    with pytest.raises(InputError, match="column 'a'"):
        clone(step).fit_transform(pd.DataFrame(COUNTS - 5, columns=list("abcd")))


def test_the_fold_change_filter_needs_both_size_and_evidence_and_ignores_depth():
    rng = np.random.default_rng(0)
    tumour, normal = (rng.poisson(500, (n, 100)).astype(float) for n in (40, 10))
    tumour[:, :4] *= [4, 1 / 4, 1.5, 1]
    tumour[0, 3] *= 200
    tumour[:, 4] = normal[:, 4] = 0
    step = steps.FoldChangeFilter(normal * 5).fit(tumour * rng.uniform(0.5, 2, (40, 1)))
    assert step.get_support(indices=True).tolist() == [0, 1]
    np.testing.assert_allclose(step.log2_fold_change_[:3], [2, -2, np.log2(1.5)], atol=0.1)
    assert step.q_value_[2] < 0.01 < step.q_value_[3]
    with pytest.raises(InputError, match="two normal samples"):
        steps.FoldChangeFilter().fit(tumour)


def test_log_transform():
    np.testing.assert_array_equal(steps.LogTransform().fit_transform([[0, 7, np.nan]]), [[0, 3, np.nan]])


def test_ranks_are_taken_against_the_training_rows():
    step = steps.RankTransform().fit(np.array([[1, 2, 2, 4, np.nan]]).T)
    ranks = step.transform(np.array([[-9, 1, 2, 3, 7000, np.nan]]).T)
    np.testing.assert_array_equal(ranks[:, 0], [0, 1 / 8, 4 / 8, 6 / 8, 1, np.nan])


def test_missing_genotypes_get_the_training_mean():
    gap = steps.MISSING_GENOTYPE
    step = steps.MeanImputer().fit(np.array([[0, gap], [1, gap], [gap, gap]], dtype=np.int8))
    filled = step.transform(np.array([[gap, gap], [2, 2]], dtype=np.int8))
    assert filled.dtype == np.float32
    assert filled.tolist() == [[0.5, 0], [2, 2]]


@pytest.mark.parametrize("step", [*FILTERS, steps.RankTransform(), steps.MeanImputer()], ids=repr)
def test_frames_are_matched_by_name(step):
    frame = pd.DataFrame(COUNTS, columns=list("abcd"))
    step = clone(step).set_output(transform="pandas").fit(frame)
    pd.testing.assert_frame_equal(step.transform(frame[list("dcba")]), step.transform(frame))


def test_screening_inside_the_folds_finds_nothing_in_noise_and_outside_them_does():
    X, y = simulated(0, n=300, p=3000, effects=(0,))
    screen = steps.CoxScreen(top=15)
    assert cross_val_score(make_pipeline(screen, CoxPH()), X, y).mean() < 0.56
    assert cross_val_score(CoxPH(), screen.fit_transform(X, y), y).mean() > 0.62
