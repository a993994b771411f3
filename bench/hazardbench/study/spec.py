"""A resolved study: every `vary` is expanded and every path absolute."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, PositiveFloat, PositiveInt, Tag, model_validator

from hazardbench.cohort import CohortSpec
from hazardbench.keys import File, Spec, any_kind_of
from hazardbench.resampling import CrossValidation, Resampling, Tuning
from hazardbench.simulate.censoring import Censoring, Uncensored
from hazardbench.simulate.columns import Clinical, Shift
from hazardbench.simulate.covariates import CovariateDesign, Independent, Plasmode
from hazardbench.simulate.effects import Effects, OwnEffects
from hazardbench.simulate.groups import Labels
from hazardbench.simulate.own import Own
from hazardbench.simulate.times import Exponential, Times
from hazardbench.study.report_spec import ReportSpec

AnyCovariates: Any = any_kind_of(CovariateDesign)
AnyTimes: Any = any_kind_of(Times)
AnyCensoring: Any = any_kind_of(Censoring)
AnyEffects: Any = Annotated[
    Annotated[Effects, Tag("Effects")] | Annotated[OwnEffects, Tag("own")],
    Discriminator(lambda table: "own" if "use" in (table if isinstance(table, dict) else dir(table)) else "Effects"),
]
AnyResampling: Any = Annotated[
    any_kind_of(Resampling), BeforeValidator(lambda value: {"kind": value} if isinstance(value, str) else value)
]


class Entry(Spec):
    """A scenario or a method. One that `vary` made is named `family[key=value,...]`."""

    name: str = Field(min_length=1)
    """What tables and commands call it. By default: `scenario1` and so on, or a method's built-in, class or
    function.
    """
    description: str = ""
    """A sentence about it, for the report."""
    family: str = ""
    """The name in the study file, before `vary`."""
    varied: dict[str, JsonValue] = Field(default_factory=dict)
    """The values that `vary` gave this entry."""

    def is_called(self, name: str) -> bool:
        return name in (self.name, self.family)


class _Scenario(Entry, Tuning):
    replicates: PositiveInt | None = None
    """Replaces the study's number of replicates."""
    share_draws: bool = True
    """Whether the cells that `vary` makes share each draw that it does not touch."""

    @property
    def plug_ins(self) -> list[str]:
        """The users' functions that draw its data."""
        return []


class Simulation(_Scenario):
    """Simulated outcomes, on simulated covariates or on rows of a real matrix."""

    n: int = Field(ge=4)
    """The number of training rows."""
    n_test: int = Field(default=100, ge=2)
    """The number of test rows, on which predictions are judged."""
    p: PositiveInt | None = None
    """The number of columns. Covariates from a file need none, and with one give their first p columns."""
    covariates: AnyCovariates = Independent(kind="independent")
    """How the features are drawn."""
    groups: Labels = Labels()
    """The groups that methods are told. By default they are the covariates' own groups or blocks."""
    clinical: list[Clinical] = Field(default_factory=list)
    """Covariates that are always in the model."""
    missing: float = Field(default=0.0, ge=0, le=0.9)
    """The share of the features' values that are blanked at random after the outcomes are drawn."""
    shift: Shift | None = None
    """Makes the test rows differ from the training rows."""
    effects: AnyEffects
    """The true log hazard ratios."""
    times: AnyTimes = Exponential(kind="exponential")
    """How event times are drawn."""
    censoring: AnyCensoring = Uncensored(kind="none")
    """How rows are censored."""
    test_censoring: AnyCensoring | None = None
    """A rule of their own for the test rows, such as `{ kind = "none" }`."""
    truth: Literal["cox-limit", "nominal"] = "cox-limit"
    """Where hazards are not proportional: measure errors against what a Cox model tends to, or the effects as given."""

    @property
    def has_nominal_truth(self) -> bool:
        """Whether the true coefficients are the effects of the linear predictor."""
        return self.times.proportional or self.truth == "nominal"

    @property
    def plug_ins(self) -> list[str]:
        return [part.use for _, part in self if isinstance(part, Own)]

    def width(self, p: int) -> int:
        """The number of features, with those that are products."""
        return p * (1 + sum(one.interacts for one in self.clinical))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not isinstance(self.covariates, Plasmode):
            if self.p is None:
                raise ValueError("p, the number of columns, is missing")
            if self.groups.path:
                raise ValueError('groups.path needs named columns: covariates of kind "file"')
        if len({one.name for one in self.clinical}) < len(self.clinical):
            raise ValueError("two clinical covariates have one name")
        if (frailty := self.times.frailty) and self.n % frailty.size:
            raise ValueError("n must be a multiple of the frailty's size, so that no cluster has test rows too")
        if self.p is not None:
            self.check_columns(self.p)
        return self

    def check_columns(self, p: int) -> None:
        for key, (last, most) in {
            "effects": (self.effects.number, self.width(p)),
            "effects.at": (max(self.effects.at or [0]), self.width(p)),
            "covariates.ranges": (max(last for _, last in self.covariates.layout().ranges or [[0, 0]]), p),
            "groups.ranges": (max(last for _, last in self.groups.ranges or [[0, 0]]), p),
        }.items():
            if last > most:
                raise ValueError(f"{key} needs {last} columns, but there are {most}")
        for name in sorted(self.effects.formula_names - {one.name for one in self.clinical}):
            if not (re.fullmatch(r"x[1-9]\d*", name) and int(name[1:]) <= p):
                raise ValueError(f"the formula has {name!r}, which is no clinical covariate and none of x1 to x{p}")


class Generated(_Scenario):
    """Data from a function of your own."""

    generator: str
    """The function, as `module:name`. It gets the number of rows, a NumPy generator and the `params`."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its further arguments."""
    n: int = Field(ge=4)
    """The number of training rows."""
    n_test: int = Field(default=100, ge=2)
    """The number of test rows, which are the last that the function returns."""

    @property
    def plug_ins(self) -> list[str]:
        return [self.generator]


class Validation(_Scenario):
    """A real cohort. Each replicate is one repeat of its `resampling`."""

    data: CohortSpec
    """The cohort's files, and how to read them. With `cohorts`, the keys that they share."""
    cohort: str = ""
    """Its name, where it is one of a scenario's `cohorts`."""
    train: dict[str, CohortSpec] = Field(default_factory=dict)
    """Other cohorts, by name. If there are any, methods train on those and are tested on `data`."""
    folds: int = Field(default=10, ge=2)
    """The number of folds of the cross-validation."""
    resampling: AnyResampling = CrossValidation()
    """How patients are split into training and test rows: a table, or its `kind` alone, as in `"hold-out"`."""
    permute: bool = False
    """Shuffle the outcomes afresh in each replicate. A C-index above 0.5 then shows a leak."""

    @property
    def plan(self) -> Resampling:
        """The resampling, with those of its keys that the scenario sets."""
        return self.resampling.model_copy(
            update=self.model_dump(include=set(type(self.resampling).model_fields), exclude_unset=True)
        )


def _source(scenario: Any) -> str:
    keys = scenario if isinstance(scenario, dict) else getattr(scenario, "__dict__", {})
    if "data" in keys or ("folds" in keys and "n" not in keys):
        return "Validation"
    return "Generated" if "generator" in keys else "Simulation"


Scenario = Annotated[
    Annotated[Simulation, Tag("Simulation")]
    | Annotated[Generated, Tag("Generated")]
    | Annotated[Validation, Tag("Validation")],
    Discriminator(_source),
]


class MethodSpec(Entry):
    """One method to compare."""

    use: str
    """A built-in's name, `module:name` in Python, or `file.R:name`."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its arguments. `groups = false` withholds the groups from it, and `cv = false` the shared folds."""
    record: list[Annotated[str, Field(pattern=r"^\w+(\[[1-9]\d*\])?$")]] = Field(default_factory=list)
    """Fitted attributes to keep as metrics: `s0` is `s0_`, `prior_scale[5]` the fifth of `prior_scale_`."""
    signature: list[PositiveInt] = Field(default_factory=list)
    """For `auto`: further rows, of at most so many features each. `[20]` adds the row `auto.signature20`."""
    scenarios: list[str] | None = Field(default=None, min_length=1)
    """Run only on these scenarios, named with or without what `vary` adds."""

    def runs_on(self, scenario: Scenario) -> bool:
        return self.scenarios is None or any(map(scenario.is_called, self.scenarios))


class Study(Spec):
    """Some scenarios, some methods, and a number of replicates."""

    name: str = Field(min_length=1)
    """By default the file's name. Results go into `results/NAME` unless `--out` is given."""
    seed: int = Field(default=1, ge=0)
    """Decides every random draw."""
    replicates: PositiveInt = 100
    """How many data sets each scenario draws, or how often a cohort's resampling is repeated."""
    aims: str = ""
    """What the study asks, as text for the report."""
    reference: str | None = None
    """The method's row that paired differences are taken against, such as `"lasso.min"`."""
    published: File | None = None
    """A file of published figures to hold the results against."""
    metrics: list[str] | None = Field(default=None, min_length=1)
    """Metrics' names, or `module:name` for your own. By default, all that are not only computed on request."""
    horizons: list[PositiveFloat] = Field(default_factory=list, max_length=20)
    """The times of the metrics `auc` and `brier`."""
    time_limit: PositiveFloat = Field(default=3600.0, le=1e6)
    """Seconds that one fit may take, by the clock."""
    report: ReportSpec = ReportSpec()
    """Tables, figures, claims and text beyond the standard ones."""
    scenarios: list[Scenario] = Field(alias="scenario", min_length=1)
    """The sources of data: simulations, real cohorts, or generators of your own."""
    methods: list[MethodSpec] = Field(alias="method", min_length=1)
    """The methods, which all get the same data and folds."""
    folder: File = Path()
    """Where the study file and its plug-ins lie."""
    narrowed: bool = False
    """Whether a command has left some of the file's scenarios or methods out."""

    def replicates_of(self, scenario: Scenario) -> int:
        """Replicates are numbered from 1 to this."""
        return scenario.replicates or self.replicates

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for noun, entries in (("scenarios", self.scenarios), ("methods", self.methods)):
            name, count = Counter(entry.name for entry in entries).most_common(1)[0]
            if count > 1:
                raise ValueError(f"{count} {noun} are named {name!r}; give each its own name")
        return self
