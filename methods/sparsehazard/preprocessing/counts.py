"""The one step for sequencing counts."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sparsehazard.errors import require
from sparsehazard.inputs.checks import check_number
from sparsehazard.kernels.arrays import Floats, Matrix
from sparsehazard.preprocessing.step import by_column, observed_mean, read_columns
from sparsehazard.preprocessing.transforms import ValueTransform

COUNTED_SHARE = 0.9
_LARGEST_LOG = 30


class CountNormalizer(ValueTransform):
    """Gives `log2(count / depth + pseudocount)`, where a sample's depth is Anders and Huber's median ratio.

    That is the median, over the reference genes that the sample has counts of, of its count over the gene's geometric
    mean in the training rows. A sample without a count of any reference gene comes out as missing. Values that are
    already logged are refused.

    Parameters
    ----------
    pseudocount : float
        Added before the logarithm.

    Attributes
    ----------
    reference_ : array
        The log of each gene's geometric mean. It is NaN for a gene that is counted in under 90% of the rows.
    """

    def __init__(self, pseudocount: float = 1.0) -> None:
        self.pseudocount = pseudocount

    def _learn(self, X: Matrix) -> None:
        self._require_counts(X)
        self.reference_ = by_column(_log_mean, X)
        require(
            not np.isnan(self.reference_).all(),
            f"no gene is counted in {COUNTED_SHARE:.0%} of the samples, so their depths cannot be compared",
        )

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        check_number("pseudocount", self.pseudocount, 1e-12)
        X = self._read(X, reset=False)
        self._require_counts(X)
        counts, used = read_columns(X, slice(None)), ~np.isnan(self.reference_)
        ratios = _logs(counts[:, used]) - self.reference_[used]
        ratios.sort(axis=1)  # The missing come last. NumPy's nanmedian is several times as slow.
        known, rows = np.count_nonzero(~np.isnan(ratios), axis=1), np.arange(len(ratios))
        depth = np.exp((ratios[rows, (known - 1) // 2] + ratios[rows, known // 2]) / 2)
        return np.log2(counts / depth[:, None] + self.pseudocount).astype(np.result_type(X.dtype, np.float32))

    def _require_counts(self, X: Matrix) -> None:
        self._require_unlogged(X)
        require(
            may_be_counts(X), f"normalising needs counts, but these are fractions under {_LARGEST_LOG}, as logs are"
        )


def may_be_counts(X: Matrix) -> bool:
    """Whether the values are neither centred nor logged. Estimated counts need not be whole."""
    if np.any(X < 0):
        return False
    return bool(np.any(X > _LARGEST_LOG) or not np.any(X % 1 > 0))


def _logs(counts: Floats) -> Floats:
    return np.log(np.where(counts > 0, counts, np.nan))


def _log_mean(counts: Floats) -> Floats:
    return np.where(np.mean(counts > 0, axis=0) >= COUNTED_SHARE, observed_mean(_logs(counts)), np.nan)
