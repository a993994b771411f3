"""What a scenario adds to its drawn features: clinical covariates, and a shift of the test rows."""

from typing import Literal

from pydantic import Field, NonNegativeFloat

from hazardbench.keys import Spec
from hazardbench.records import Floats
from hazardbench.streams import Streams


class Clinical(Spec):
    """A covariate that is always in the model."""

    name: str = Field(pattern=r"^[A-Za-z_]\w*$")
    """Its name, also in a formula."""
    kind: Literal["normal", "binary"] = "normal"
    """Standard normal, or 0 and 1."""
    share: float = Field(default=0.5, gt=0, lt=1)
    """The share of the rows in which a binary one is 1."""
    effect: float = 0.0
    """Its log hazard ratio."""
    interacts: bool = False
    """Adds p features: its product, once centred, with each column. That with column 7 is then column p + 7."""

    @property
    def mean(self) -> float:
        return self.share if self.kind == "binary" else 0.0

    def draw(self, n: int, streams: Streams) -> Floats:
        rng = streams.rng(f"clinical {self.name}")
        return (rng.random(n) < self.share) * 1.0 if self.kind == "binary" else rng.standard_normal(n)


class Shift(Spec):
    """Each column of the test rows is multiplied by `scale`, and moved by a normal amount of its own."""

    mean: float = 0.0
    """The mean of those amounts."""
    sd: NonNegativeFloat = 0.0
    """Their standard deviation."""
    scale: float = Field(default=1.0, gt=0)
    """The factor on each value."""
    of: Literal["patients", "measurements"] = "patients"
    """Other patients have the outcomes of their shifted values. Shifted measurements, a batch effect, change none."""

    def apply(self, test_rows: Floats, streams: Streams) -> None:
        test_rows *= self.scale
        test_rows += streams.rng("shift").normal(self.mean, self.sd, test_rows.shape[1])
