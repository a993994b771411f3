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
    """A table or a figure."""

    name: str
    """It names the files. A figure replaces the standard one of the same name."""
    caption: str = ""
    """Printed with it."""
    scenarios: list[str] = []
    """Those to show; by default all. A scenario's name stands for all that `vary` made of it."""
    methods: list[str] = []
    """The rows to show, in order, such as `"lasso.min"`; by default all. `"lasso"` stands for all its rows."""


class MetricsTable(View):
    """Means, with any published figures under them. A few scenarios stand side by side."""

    kind: Literal["metrics"]
    metrics: Names
    """One column each."""
    spread: Literal["mcse", "sd"] = "mcse"
    """What stands in brackets: the Monte Carlo standard error, or the standard deviation."""


class DifferencesTable(View):
    """Paired differences with their 95% intervals."""

    kind: Literal["differences"]
    metrics: Names
    """One column each."""
    reference: str
    """The row that is subtracted from each other one."""


class DesignTable(View):
    """The scenarios' settings."""

    kind: Literal["design"]


class EffectsTable(View):
    """The first replicate's true effects and their groups."""

    kind: Literal["effects"]


class FrequenciesTable(View):
    """What is selected most often."""

    kind: Literal["frequencies"]
    of: Literal["variables", "groups"] = "variables"
    """What is counted."""
    top: PositiveInt = 10
    """How many are printed. The CSV file has all."""


class MetricsFigure(View):
    """Lollipops show means with their Monte Carlo intervals, and boxes the spread over the replicates."""

    kind: Literal["lollipop", "boxes"]
    metrics: Names
    """The metrics to draw."""
    average: bool = False
    """Show the scenarios that `vary` made of one as their mean. For lollipops only."""

    @model_validator(mode="after")
    def _has_means(self) -> Self:
        if self.average and self.kind == "boxes":
            raise ValueError("boxes show single replicates, so they cannot average")
        return self


class TrendFigure(View):
    """Metrics against one factor, with panels for the other factors."""

    kind: Literal["trend"]
    metrics: Names
    """The metrics to draw."""
    factor: str
    """The x axis: a scenario's key, such as `"p"` or `"covariates.rho"`, or a parameter that a method varies."""
    together: str = ""
    """An axis label. With one, the metrics are lines in one panel and not panels of their own."""
    facets: list[str] = []
    """The other factors: the first gives the panels' columns, and the rest their rows."""


class GridFigure(View):
    """A nested loop shows every scenario of a grid. Main effects show each factor, averaged over the others."""

    kind: Literal["nested-loop", "main-effects"]
    metrics: Names
    """The metrics to draw."""
    factors: list[str] = []
    """The factors that come first: the outermost loops, or the leftmost panels."""


class ScatterFigure(View):
    """One metric against another."""

    kind: Literal["scatter"]
    x: str
    """The metric on the x axis."""
    y: str
    """The metric on the y axis."""
    average: bool = False
    """Show the scenarios that `vary` made of one as their mean."""


class CoefficientsFigure(View):
    """Averaged estimates beside the truth, in the first scenario."""

    kind: Literal["coefficients"]
    intervals: bool = False
    """Whether the estimates have intervals."""


class CalibrationFigure(View):
    """Inclusion probabilities against the share of true effects among the columns that got them."""

    kind: Literal["calibration"]


class PathFigure(View):
    """Solution paths, with the CVPL profile or the EM's iterations. It refits the first scenario's first replicate."""

    kind: Literal["path"]


class Claim(Spec):
    """A statement about `method`, tested against other rows by paired differences, or against bounds."""

    text: str
    """The claim in words, for the report."""
    method: str
    """The row that it is about."""
    metrics: Names
    """It must hold for each of these."""
    scenarios: list[str] = []
    """It must hold in each of these; by default in all."""
    better_than: list[str] = []
    """Rows that the method beats."""
    no_worse_than: list[str] = []
    """Rows that beat the method by no more than the `margin`."""
    margin: NonNegativeFloat | dict[str, NonNegativeFloat] = 0.0
    """How much worse still counts as no worse, for all metrics or for each."""
    at_least: float | None = None
    """A lower bound on the method's mean."""
    at_most: float | None = None
    """An upper bound on the method's mean."""

    @model_validator(mode="after")
    def _is_testable(self) -> Self:
        if not (self.better_than or self.no_worse_than) and self.at_least is None and self.at_most is None:
            raise ValueError("a claim needs better_than, no_worse_than, at_least or at_most")
        for name in self.margin.keys() - set(self.metrics) if isinstance(self.margin, dict) else ():
            raise ValueError(f"margin: {unknown('metric', name, self.metrics)}")
        return self


class Text(Spec):
    """A section of your own words."""

    title: str
    """Its heading."""
    body: str
    """Plain text, with an empty line between paragraphs."""


TableSpec = MetricsTable | DifferencesTable | DesignTable | EffectsTable | FrequenciesTable
FigureSpec = (
    MetricsFigure | TrendFigure | GridFigure | ScatterFigure | CoefficientsFigure | CalibrationFigure | PathFigure
)


class ReportSpec(Spec):
    """What a study adds to the standard report."""

    title: str = ""
    """The page's heading."""
    labels: dict[str, str] = {}
    """What to print for a method, row, scenario, cohort, metric or factor, or for `factor=value`."""
    math: bool = False
    """Whether labels and captions hold mathematics between dollar signs."""
    scale: dict[str, PositiveInt] = {}
    """What to multiply a metric by in tables and figures. The CSV files are never scaled."""
    main_figure: str = ""
    """The name of the study's own figure that opens the page."""
    precision: dict[str, PositiveFloat] = {"tpr": 0.01, "fdr": 0.01, "c_index": 0.002}
    """The Monte Carlo standard error wanted for each metric; the report gives the replicates needed."""
    text: list[Text] = []
    """Sections of text."""
    table: list[Annotated[TableSpec, Field(discriminator="kind")]] = []
    """Further tables."""
    figure: list[Annotated[FigureSpec, Field(discriminator="kind")]] = []
    """Further figures."""
    claim: list[Claim] = []
    """Statements to test."""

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
