"""The one step for sequencing counts."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sparsehazard.errors import require
from sparsehazard.kernels.arrays import Floats, Matrix
from sparsehazard.preprocessing.maps import PSEUDOCOUNT, count_logs, normalised, require_counts
from sparsehazard.preprocessing.step import by_column, observed_mean
from sparsehazard.preprocessing.transforms import ValueTransform

COUNTED_SHARE = 0.9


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

    def __init__(self, pseudocount: float = PSEUDOCOUNT) -> None:
        self.pseudocount = pseudocount

    def _learn(self, X: Matrix) -> None:
        require_counts(X, self._column_name)
        self.reference_ = by_column(_log_mean, X)
        require(
            not np.isnan(self.reference_).all(),
            f"no gene is counted in {COUNTED_SHARE:.0%} of the samples, so their depths cannot be compared",
        )

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return normalised(self._read(X, reset=False), self.reference_, self.pseudocount, self._column_name)


def _log_mean(counts: Floats) -> Floats:
    return np.where(np.mean(counts > 0, axis=0) >= COUNTED_SHARE, observed_mean(count_logs(counts)), np.nan)
