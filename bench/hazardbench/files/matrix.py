"""Features with their names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class Matrix:
    X: NDArray[Any]
    """Samples by features: floats with NaN where missing, or int8 genotypes with -127."""
    samples: tuple[str, ...]
    features: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names, such as Entrez ids, each with the feature that it stands for."""
    notes: tuple[str, ...] = ()
    about: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What else the file says of each sample, by position. It may have no columns, and then no rows."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """Where several files were joined, the name of each feature's."""

    def take(self, rows: NDArray[np.intp]) -> Self:
        """The samples at these positions."""
        about = self.about.reindex(rows).reset_index(drop=True)
        return replace(self, X=self.X[rows], samples=tuple(self.samples[row] for row in rows), about=about)
