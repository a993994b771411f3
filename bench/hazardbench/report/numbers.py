"""Numbers as a paper prints them."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import floor, isfinite, log10

import numpy as np
import pandas as pd

DASH = "\u2013"
_MOST_DECIMALS = 6


@dataclass(frozen=True)
class Scale:
    """One factor and one number of decimals for a metric's whole column, so that it reads as one."""

    factor: int
    decimals: int
    is_tiny: bool = False
    """Whether the decimals would be mostly zeros, so that powers of ten are printed."""

    @classmethod
    def of(cls, means: pd.Series, errors: pd.Series, factor: int = 1) -> "Scale":
        sizes = means.abs()[lambda size: size.between(0, float("inf"), inclusive="neither")]
        if sizes.empty:
            return cls(factor, 0)
        errors = errors[errors > 1e-9 * sizes.max()]
        step = min(errors.median() / 3, sizes.quantile(0.25) / 10) if len(errors) else sizes.median() / 100
        return cls(factor, min(max(-floor(log10(step * factor)), 0), _MOST_DECIMALS), sizes.max() * factor < 1e-4)

    def title(self, label: str) -> str:
        return label if self.factor == 1 else f"{label} \u00d7 {self.factor:,}"

    def text(self, number: float) -> str:
        if pd.isna(number):
            return DASH
        number *= self.factor
        digits = f".{self.decimals}f" if isfinite(number) and abs(number) < 1e6 and not self.is_tiny else ".2e"
        return f"{number:z{digits}}".replace("-", "\u2212")

    def exact(self, number: float) -> str:
        """Someone else's figure, with none of its digits rounded away."""
        digits = np.format_float_positional(round(number * self.factor, 9), min_digits=self.decimals)
        return digits.removesuffix(".").replace("-", "\u2212")

    def with_error(self, number: float, error: float) -> str:
        return self.text(number) if pd.isna(error) else f"{self.text(number)} ({self.text(error)})"

    def intervals(self, cells: pd.DataFrame) -> pd.Series:
        """Each `mean` with its `low` and `high`, where it has them."""
        mean, low, high = (cells[name].map(self.text) for name in ("mean", "low", "high"))
        return mean.where(cells["low"].isna(), mean + " (" + low + ", " + high + ")")


def scales(cells: pd.DataFrame, error: str = "mcse", factors: Mapping[str, int] | None = None) -> dict[str, Scale]:
    """Each metric's scale, in the order in which they come. Only those in `factors` are multiplied."""
    return {
        str(name): Scale.of(part["mean"], part[error], (factors or {}).get(str(name), 1))
        for name, part in cells.groupby("metric", sort=False)
    }
