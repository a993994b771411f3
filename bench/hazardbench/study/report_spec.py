"""A study's `report` table: the tables, figures, claims and text that it adds to the standard ones."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from hazardbench.errors import unknown
from hazardbench.keys import Spec
from hazardbench.study.mathematics import pieces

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
    average: bool = False
    """Whether the scenarios that `vary` made of one are shown as their mean."""

    @model_validator(mode="after")
    def _has_means(self) -> Self:
        if self.average and self.kind == "boxes":
            raise ValueError("boxes show single replicates, so they cannot average")
        return self


class TrendFigure(View):
    kind: Literal["trend"]
    metrics: Names
    factor: str
    """A scenario's field, such as "p" or "covariates.rho", or a parameter that a method varies."""
    together: str = ""
    """An axis label. With one, the metrics are lines in one panel and not panels of their own."""
    facets: list[str] = []
    """The other factors: the first gives the panels' columns, and the rest their rows."""


class GridFigure(View):
    kind: Literal["nested-loop", "main-effects"]
    metrics: Names
    factors: list[str] = []
    """Those that come first: the outermost loops, or the leftmost panels."""


class ScatterFigure(View):
    kind: Literal["scatter"]
    x: str
    y: str
    average: bool = False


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
FigureSpec = (
    MetricsFigure | TrendFigure | GridFigure | ScatterFigure | CoefficientsFigure | CalibrationFigure | PathFigure
)


class ReportSpec(Spec):
    title: str = ""
    labels: dict[str, str] = {}
    """What to print for a scenario's, a row's, a metric's or a factor's name, or for `factor=value`."""
    math: bool = False
    """Whether labels and captions hold mathematics between dollar signs."""
    scale: dict[str, PositiveInt] = {}
    """What to multiply a metric by in tables and figures."""
    main_figure: str = ""
    """The name of the study's own figure that opens the page."""
    precision: dict[str, PositiveFloat] = {"tpr": 0.01, "fdr": 0.01, "c_index": 0.002}
    """The Monte Carlo standard error wanted for each metric; the report gives the replicates needed."""
    text: list[Text] = []
    table: list[Annotated[TableSpec, Field(discriminator="kind")]] = []
    figure: list[Annotated[FigureSpec, Field(discriminator="kind")]] = []
    claim: list[Claim] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        figures = [view.name for view in self.figure]
        if self.main_figure and self.main_figure not in figures:
            raise ValueError(f"main_figure: {unknown('figure', self.main_figure, figures)}")
        texts = [(f"the label of {name!r}", label) for name, label in self.labels.items()]
        texts += [(f"the caption of {view.name!r}", view.caption) for view in (*self.table, *self.figure)]
        texts += [(f"the axis of {view.name!r}", view.together) for view in self.figure if view.kind == "trend"]
        for place, text in texts if self.math else ():
            try:
                pieces(text)
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None
        return self

    def names(self) -> set[str]:
        """The scenarios, rows and metrics that the tables, figures and claims ask for."""
        parts = (part.model_dump(include=_NAMING) for part in (*self.table, *self.figure, *self.claim))
        values = (value for part in parts for value in part.values())
        return set(self.scale) | {name for value in values for name in (value if isinstance(value, list) else [value])}
