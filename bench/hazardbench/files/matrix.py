"""Features with their names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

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
