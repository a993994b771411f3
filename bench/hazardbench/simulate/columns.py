"""What a scenario adds to its drawn features: clinical covariates, and a shift of the test rows."""

from typing import Literal

from pydantic import Field, NonNegativeFloat

from hazardbench.keys import Spec
from hazardbench.records import Floats
from hazardbench.streams import Streams


class Clinical(Spec):
    """A covariate that is always in the model: standard normal, or 1 in the `share` of the rows and else 0."""

    name: str = Field(pattern=r"^[A-Za-z_]\w*$")
    kind: Literal["normal", "binary"] = "normal"
    share: float = Field(default=0.5, gt=0, lt=1)
    effect: float = 0.0
    """Its log hazard ratio."""
    interacts: bool = False
    """Whether its product with each of the p features, once it is centred, is a further feature."""

    @property
    def mean(self) -> float:
        return self.share if self.kind == "binary" else 0.0

    def draw(self, n: int, streams: Streams) -> Floats:
        rng = streams.rng(f"clinical {self.name}")
        return (rng.random(n) < self.share) * 1.0 if self.kind == "binary" else rng.standard_normal(n)


class Shift(Spec):
    """Each column of the test rows is multiplied by `scale` and moved by a normal amount with this `mean` and `sd`."""

    mean: float = 0.0
    sd: NonNegativeFloat = 0.0
    scale: float = Field(default=1.0, gt=0)
    of: Literal["patients", "measurements"] = "patients"
    """Other patients have the outcomes of their shifted values. A batch effect changes no outcome."""

    def apply(self, test_rows: Floats, streams: Streams) -> None:
        test_rows *= self.scale
        test_rows += streams.rng("shift").normal(self.mean, self.sd, test_rows.shape[1])
