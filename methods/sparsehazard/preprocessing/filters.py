"""Steps that drop columns and change no value."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import chdtri
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sparsehazard.errors import require
from sparsehazard.inputs.checks import check_choice, check_number, check_vector
from sparsehazard.inputs.columns import find_columns, fitted_names
from sparsehazard.inputs.target import check_training_target
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.likelihood.robust import with_effective_weights
from sparsehazard.preprocessing.base import Step
from sparsehazard.preprocessing.step import MISSING_GENOTYPE, by_column, fill_with_mean, observed_mean, read_columns
from sparsehazard.screening import TESTS, screen
from sparsehazard.screening.choice import bounded_statistics

_AT_ONCE = 2**17  # columns whose score tests are held in memory


class ColumnFilter(SelectorMixin, Step):
    """A step that keeps some columns. `transform` keeps the matrix's type, int8 included.

    Attributes
    ----------
    support_ : array of bool
        Marks the columns that are kept.
    """

    support_: Mask

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._read(X, reset=True)
        self._require_unlogged(X)
        self.support_ = self._choose(X)
        return self

    def transform(self, X: Any) -> Matrix:
        kept = self.get_support()
        return self._read(X, reset=False)[:, kept]

    def _choose(self, X: Matrix) -> Mask:
        raise NotImplementedError

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


class ExpressionFilter(ColumnFilter):
    """Keeps the genes that are expressed highly enough (Tang et al. 2019). It needs unlogged values.

    Parameters
    ----------
    minimum : float
        The least mean of a gene that is kept.
    """

    def __init__(self, minimum: float = 10.0) -> None:
        self.minimum = minimum

    def _choose(self, X: Matrix) -> Mask:
        check_number("minimum", self.minimum, 0)
        return by_column(observed_mean, X) >= self.minimum


class ZeroShareFilter(ColumnFilter):
    """Keeps the genes that are seldom zero (Tang et al. 2019). It needs unlogged values.

    Parameters
    ----------
    maximum : float
        The largest share of samples in which a kept gene is zero.
    """

    def __init__(self, maximum: float = 0.3) -> None:
        self.maximum = maximum

    def _choose(self, X: Matrix) -> Mask:
        check_number("maximum", self.maximum, 0, 1)
        share = by_column(lambda block: observed_mean(np.where(np.isnan(block), np.nan, block == 0)), X)
        return share <= self.maximum


class VariationFilter(ColumnFilter):
    """Keeps the genes that vary most (Tang et al. 2019). It needs unlogged values.

    Parameters
    ----------
    quantile : float
        A gene is kept if its coefficient of variation is above this quantile of all genes'.
    """

    def __init__(self, quantile: float = 0.2) -> None:
        self.quantile = quantile

    def _choose(self, X: Matrix) -> Mask:
        def of_block(block: Floats) -> Floats:
            mean = observed_mean(block)
            return np.sqrt(observed_mean((block - mean) ** 2)) / np.where(mean > 0, mean, np.inf)

        check_number("quantile", self.quantile, 0, 1)
        variation = by_column(of_block, X)
        return variation > np.quantile(variation, self.quantile)


class FoldChangeFilter(ColumnFilter):
    """Keeps the genes that differ, either way, from normal samples (Duan et al. 2018). It needs unlogged values.

    Samples are first scaled to one depth, by their median ratio to the genes' geometric means.

    Parameters
    ----------
    normal : array
        The samples of normal tissue, with X's columns in X's order.
    fold_change : float
        The least ratio of the two means, each plus 1.
    fdr : float
        The largest q-value of a gene that is kept.

    Attributes
    ----------
    log2_fold_change_ : array
        The log of that ratio, for each gene.
    q_value_ : array
        Welch's test on log2(x + 1), adjusted by Benjamini and Hochberg's rule.
    """

    def __init__(self, normal: Any = None, fold_change: float = 2.0, fdr: float = 0.01) -> None:
        self.normal = normal
        self.fold_change = fold_change
        self.fdr = fdr

    def _choose(self, X: Matrix) -> Mask:
        check_number("fold_change", self.fold_change, 1)
        check_number("fdr", self.fdr, 0, 1)
        require(
            np.ndim(self.normal) == 2 and min(X.shape[0], np.shape(self.normal)[0]) > 1,
            "the fold-change filter needs at least two normal samples and two tumours",
        )
        normal = self._read(self.normal, reset=False)
        self._require_unlogged(normal)
        both = np.vstack([fill_with_mean(read_columns(part, slice(None))) for part in (X, normal)])
        logs = np.log(both[:, both.all(axis=0)])
        if logs.size:
            both /= np.exp(np.median(logs - logs.mean(axis=0), axis=1))[:, None]
        groups = np.split(both + 1, [X.shape[0]])
        self.log2_fold_change_ = np.log2(groups[0].mean(axis=0) / groups[1].mean(axis=0))
        summaries = [(g.mean(axis=0), g.std(axis=0, ddof=1), len(g)) for g in map(np.log2, groups)]
        p_value = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue
        self.q_value_ = stats.false_discovery_control(np.nan_to_num(p_value, nan=1.0))
        return (np.abs(self.log2_fold_change_) > np.log2(self.fold_change)) & (self.q_value_ < self.fdr)


class CoxScreen(ColumnFilter):
    """Keeps the columns that predict the outcome in a Cox model of their own (Duan et al. 2018).

    A missing value counts as its column's mean.

    Parameters
    ----------
    p_value : float
        Keep the columns with a smaller p-value. That may be none, which an estimator refuses.
    top : int
        Keep so many of the best columns instead, whatever their p-values.
    test : {"wald", "likelihood-ratio", "score"}
        The test of each column.
    unpenalized : list of int or str
        Columns of X that are in each column's model, and are always kept.
    ties : {"efron", "breslow"}
        The rule for tied event times.

    Attributes
    ----------
    coef_, standard_error_, p_value_, converged_ : array
        One entry per column.
    """

    def __init__(
        self,
        p_value: float = 0.005,
        *,
        top: int | None = None,
        test: str = "wald",
        unpenalized: Any = None,
        ties: str = "efron",
    ) -> None:
        self.p_value = p_value
        self.top = top
        self.test = test
        self.unpenalized = unpenalized
        self.ties = ties

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """As an estimator's `fit`. `covariates` are in each model too, but stay outside X, which may then be int8."""
        X, always, Z = self._inputs(X, covariates)
        n, p = X.shape
        target = with_effective_weights(check_training_target(n, y, sample_weight, strata, entry, offset))
        fits = screen(CoxLikelihood(target, self.ties), Z, partial(_filled, X), p)
        self.coef_, self.standard_error_, self.converged_ = fits.coef, fits.standard_error, fits.converged
        self.p_value_ = fits.p_value(self.test)
        if self.top is None:
            self.support_ = self.p_value_ < self.p_value
        else:
            ranked = np.argsort(-fits.statistic(self.test), kind="stable")
            self.support_ = np.isin(np.arange(p), ranked[: self.top]) & fits.tested
        self.support_[always] = True
        return self

    def fit_masks(self, X: Any, y: Any, masks: Mask, *, covariates: ArrayLike | None = None) -> Mask:
        """Masks by columns: what `fit` would keep if only the rows of each mask had weight, or else the best column.

        Only columns near the threshold get a whole fit, so this is far faster, and sets nothing but `support_`:
        the columns that pass on any mask.
        """
        X, always, Z = self._inputs(X, covariates)
        n, p = X.shape
        whole = check_training_target(n, y)
        targets = [check_training_target(n, replace(whole, weight=whole.weight * rows)) for rows in masks]
        likelihoods = [CoxLikelihood(with_effective_weights(target), self.ties) for target in targets]
        missing = float(MISSING_GENOTYPE) if X.dtype == np.int8 else np.nan
        bounded = partial(bounded_statistics, covariates=Z, test=self.test, missing=missing)
        passed = np.zeros((len(masks), p), dtype=bool)
        if self.top is None:
            for start in range(0, p, _AT_ONCE):
                part = slice(start, start + _AT_ONCE)
                passed[:, part] = [one.above(chdtri(1, self.p_value)) for one in bounded(likelihoods, X=X[:, part])]
        if empty := np.flatnonzero(~passed.any(axis=1)).tolist():
            for at, statistics in zip(empty, bounded([likelihoods[at] for at in empty], X=X), strict=True):
                best = statistics.best(self.top or 1)
                passed[at, best if best.size else 0] = True
        passed[:, always] = True
        self.support_ = passed.max(axis=0)
        return passed

    def _inputs(self, X: Any, covariates: ArrayLike | None) -> tuple[Matrix, Indices, Floats]:
        """X, the positions of its unpenalised columns, and all that is in every model."""
        check_number("p_value", self.p_value, 0, 1)
        check_number("top", 1 if self.top is None else self.top, 1, whole=True)
        check_choice("test", self.test, TESTS)
        X = self._read(X, reset=True)
        n, p = X.shape
        always = find_columns("unpenalized", self.unpenalized, p, fitted_names(self))
        extra = np.empty((0, n)) if covariates is None else np.atleast_2d(np.transpose(covariates))
        return X, always, np.column_stack([_filled(X, always), *(check_vector("a covariate", z, n) for z in extra)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False
        tags.target_tags.required = True
        return tags


def _filled(X: Matrix, columns: Indices | slice) -> Floats:
    return fill_with_mean(read_columns(X, columns))
