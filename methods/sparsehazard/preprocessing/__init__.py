"""The papers' preparation as scikit-learn transformers. What a step learns is plain arrays.

A missing value is NaN, or `MISSING_GENOTYPE` in an int8 matrix.
"""

from typing import TYPE_CHECKING

from sparsehazard.lazy import import_on_first_use

if TYPE_CHECKING:
    from sparsehazard.preprocessing.counts import CountNormalizer
    from sparsehazard.preprocessing.filters import (
        ColumnFilter,
        CoxScreen,
        ExpressionFilter,
        FoldChangeFilter,
        VariationFilter,
        ZeroShareFilter,
    )
    from sparsehazard.preprocessing.robust import QuantileScores, Winsorizer
    from sparsehazard.preprocessing.step import MISSING_GENOTYPE
    from sparsehazard.preprocessing.transforms import LogTransform, MeanImputer, RankTransform, ValueTransform
else:
    __getattr__, __dir__ = import_on_first_use(__name__)

__all__ = [
    "MISSING_GENOTYPE",
    "ColumnFilter",
    "CountNormalizer",
    "CoxScreen",
    "ExpressionFilter",
    "FoldChangeFilter",
    "LogTransform",
    "MeanImputer",
    "QuantileScores",
    "RankTransform",
    "ValueTransform",
    "VariationFilter",
    "Winsorizer",
    "ZeroShareFilter",
]
