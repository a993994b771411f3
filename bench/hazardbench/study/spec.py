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
    description: str = ""
    family: str = ""
    """The name in the study file, before `vary`."""
    varied: dict[str, JsonValue] = Field(default_factory=dict)
    """The values that `vary` gave this entry."""

    def is_called(self, name: str) -> bool:
        return name in (self.name, self.family)


class _Scenario(Entry, Tuning):
    replicates: PositiveInt | None = None
    """Replaces the study's number. `Study.replicates_of` gives the one that holds."""
    share_draws: bool = True
    """Whether the cells that `vary` makes share each draw that it does not touch."""

    @property
    def plug_ins(self) -> list[str]:
        """The users' functions that draw its data."""
        return []


class Simulation(_Scenario):
    """Simulated outcomes, on simulated covariates or on rows of a real matrix."""

    n: int = Field(ge=4)
    n_test: int = Field(default=100, ge=2)
    p: PositiveInt | None = None
    covariates: AnyCovariates = Independent(kind="independent")
    groups: Labels = Labels()
    clinical: list[Clinical] = Field(default_factory=list)
    missing: float = Field(default=0.0, ge=0, le=0.9)
    """The share of the features' values that are missing, completely at random."""
    shift: Shift | None = None
    effects: AnyEffects
    times: AnyTimes = Exponential(kind="exponential")
    censoring: AnyCensoring = Uncensored(kind="none")
    test_censoring: AnyCensoring | None = None
    truth: Literal["cox-limit", "nominal"] = "cox-limit"
    """What errors are measured against where hazards are not proportional."""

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
    """Data from a user's function, `module:name`."""

    generator: str
    params: dict[str, JsonValue] = Field(default_factory=dict)
    n: int = Field(ge=4)
    n_test: int = Field(default=100, ge=2)

    @property
    def plug_ins(self) -> list[str]:
        return [self.generator]


class Validation(_Scenario):
    """A real cohort. Each replicate is one repeat of its `resampling`."""

    data: CohortSpec
    cohort: str = ""
    """Its name, where it is one of a scenario's `cohorts`."""
    train: dict[str, CohortSpec] = Field(default_factory=dict)
    """Other cohorts, by name. If there are any, methods train on those and are tested on `data`."""
    folds: int = Field(default=10, ge=2)
    resampling: AnyResampling = CrossValidation()
    permute: bool = False
    """Shuffle the outcomes afresh in each replicate, so that nothing can be predicted."""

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
    use: str
    """A built-in's name, `module:name` in Python, or `file.R:name`."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    record: list[Annotated[str, Field(pattern=r"^\w+(\[[1-9]\d*\])?$")]] = Field(default_factory=list)
    """Fitted attributes to keep as metrics: `s0` is `s0_`, `prior_scale[5]` the fifth of `prior_scale_`."""
    signature: list[PositiveInt] = Field(default_factory=list)
    """Further rows, each a model of at most so many features that is projected from the full one."""
    scenarios: list[str] | None = Field(default=None, min_length=1)
    """Run only on these scenarios, named with or without what `vary` adds."""

    def runs_on(self, scenario: Scenario) -> bool:
        return self.scenarios is None or any(map(scenario.is_called, self.scenarios))


class Study(Spec):
    name: str = Field(min_length=1)
    seed: int = Field(default=1, ge=0)
    replicates: PositiveInt = 100
    aims: str = ""
    reference: str | None = None
    """The method row that paired differences are taken against."""
    published: File | None = None
    metrics: list[str] | None = Field(default=None, min_length=1)
    """Names or import paths. None stands for `metrics.DEFAULT`."""
    horizons: list[PositiveFloat] = Field(default_factory=list, max_length=20)
    """The times of the metrics `auc` and `brier`."""
    time_limit: PositiveFloat = Field(default=3600.0, le=1e6)
    """Seconds that one fit may take."""
    report: ReportSpec = ReportSpec()
    scenarios: list[Scenario] = Field(alias="scenario", min_length=1)
    methods: list[MethodSpec] = Field(alias="method", min_length=1)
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
