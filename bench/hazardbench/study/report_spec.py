"""A study's `report` table: the tables, figures, claims and text that it adds to the standard ones."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from hazardbench.errors import unknown
from hazardbench.keys import Spec

Names = Annotated[list[str], Field(min_length=1)]
_NAMING = {"scenarios", "methods", "metrics", "method", "reference", "better_than", "no_worse_than", "x", "y"}


class View(Spec):
    """A table or figure. No `scenarios` or `methods` means all; `methods` are rows, as in "lasso.min"."""

    name: str
    caption: str = ""
    scenarios: list[str] = []
    methods: list[str] = []


class MetricsTable(View):
    kind: Literal["metrics"]
    metrics: Names
    spread: Literal["mcse", "sd"] = "mcse"


class DifferencesTable(View):
    kind: Literal["differences"]
    metrics: Names
    reference: str


class DesignTable(View):
    kind: Literal["design"]


class EffectsTable(View):
    kind: Literal["effects"]


class FrequenciesTable(View):
    kind: Literal["frequencies"]
    of: Literal["variables", "groups"] = "variables"
    top: PositiveInt = 10


class MetricsFigure(View):
    kind: Literal["lollipop", "boxes"]
    metrics: Names


class TrendFigure(View):
    kind: Literal["trend"]
    metrics: Names
    factor: str
    """A scenario's field, such as "p" or "covariates.rho", or a parameter that a method varies."""
    together: str = ""
    """An axis label. With one, the metrics are lines in one panel and not panels of their own."""


class ScatterFigure(View):
    kind: Literal["scatter"]
    x: str
    y: str


class CoefficientsFigure(View):
    kind: Literal["coefficients"]
    intervals: bool = False


class CalibrationFigure(View):
    kind: Literal["calibration"]


class PathFigure(View):
    """Drawn from a fresh fit of the first scenario's first replicate, since paths are not stored."""

    kind: Literal["path"]


class Claim(Spec):
    """A statement about `method`, tested against other rows by paired differences, or against bounds."""

    text: str
    method: str
    metrics: Names
    scenarios: list[str] = []
    better_than: list[str] = []
    no_worse_than: list[str] = []
    margin: NonNegativeFloat | dict[str, NonNegativeFloat] = 0.0
    """How much worse still counts as no worse, for all metrics or for each."""
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _is_testable(self) -> Self:
        if not (self.better_than or self.no_worse_than) and self.at_least is None and self.at_most is None:
            raise ValueError("a claim needs better_than, no_worse_than, at_least or at_most")
        for name in self.margin.keys() - set(self.metrics) if isinstance(self.margin, dict) else ():
            raise ValueError(f"margin: {unknown('metric', name, self.metrics)}")
        return self


class Text(Spec):
    title: str
    body: str
    """Plain text, with an empty line between paragraphs."""


TableSpec = MetricsTable | DifferencesTable | DesignTable | EffectsTable | FrequenciesTable
FigureSpec = MetricsFigure | TrendFigure | ScatterFigure | CoefficientsFigure | CalibrationFigure | PathFigure


class ReportSpec(Spec):
    title: str = ""
    labels: dict[str, str] = {}
    """What to print for a scenario's, a row's or a metric's name."""
    precision: dict[str, PositiveFloat] = {"tpr": 0.01, "fdr": 0.01, "c_index": 0.002}
    """The Monte Carlo standard error wanted for each metric; the report gives the replicates needed."""
    text: list[Text] = []
    table: list[Annotated[TableSpec, Field(discriminator="kind")]] = []
    figure: list[Annotated[FigureSpec, Field(discriminator="kind")]] = []
    claim: list[Claim] = []

    def names(self) -> set[str]:
        """The scenarios, rows and metrics that the tables, figures and claims ask for."""
        parts = (part.model_dump(include=_NAMING) for part in (*self.table, *self.figure, *self.claim))
        values = (value for part in parts for value in part.values())
        return {name for value in values for name in (value if isinstance(value, list) else [value])}
