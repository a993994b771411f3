"""The preparation steps of a study or of `fit`, written `name`, `name:value` or `name:key=value,...`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hazardbench.errors import UserError
from sparsehazard import preprocessing

# The name of each step's class, which is imported only to be built, and its settings. A bare value goes to the first.
STEPS: dict[str, tuple[str, tuple[str, ...]]] = {
    "expression": ("ExpressionFilter", ("minimum",)),
    "zeros": ("ZeroShareFilter", ("maximum",)),
    "variation": ("VariationFilter", ("quantile",)),
    "fold-change": ("FoldChangeFilter", ("fold_change", "fdr")),
    "normalise": ("CountNormalizer", ("pseudocount",)),
    "log": ("LogTransform", ("pseudocount",)),
    "rank": ("RankTransform", ()),
    "clip": ("Winsorizer", ("skip",)),
    "impute": ("MeanImputer", ()),
    "screen": ("CoxScreen", ("p_value", "top", "test", "once")),
}
_SWITCHES = ("once", "skip")
_FILTERS = {"expression", "zeros", "variation", "fold-change"}


@dataclass(frozen=True)
class Step:
    name: str
    settings: dict[str, Any]

    def build(self) -> Any:
        kind = getattr(preprocessing, STEPS[self.name][0])
        return kind(**{key: value for key, value in self.settings.items() if key not in _SWITCHES})

    @property
    def is_repeated(self) -> bool:
        """Whether it sees the outcome, and so is learned again in each tuning fold."""
        return self.name == "screen" and not self.settings.get("once")


def parse_steps(texts: Sequence[str]) -> list[Step]:
    """The steps to run. They always include `impute`, and one that tames outliers unless that is skipped."""
    steps = [*map(_parse, texts)]
    names = [step.name for step in steps]
    if "fold-change" in names and {"normalise", "log", "rank"} & set(names[: names.index("fold-change")]):
        raise UserError("The step fold-change needs unlogged values: put it before normalise, log and rank.")
    if "normalise" in names:
        run = [step.name for step in steps if step.name not in _FILTERS and not step.settings.get("skip")]
        if run[0] != "normalise" or {"normalise", "log"} & set(run[1:]):
            raise UserError(
                "The step normalise takes counts and gives logs: only filters go before it, and no log after."
            )
    if not {"clip", "rank"} & set(names):
        # After the steps that need the values as they were read, and so before a screen where that can be.
        at = max((at + 1 for at, name in enumerate(names) if name not in ("impute", "screen")), default=0)
        steps.insert(at, Step("clip", {}))
    steps = [step for step in steps if not step.settings.get("skip")]
    names = [step.name for step in steps]
    if "impute" not in names:
        return [*steps, Step("impute", {})]
    # The screen fills in means by itself, a block at a time. Imputing after it gives the same values,
    # and never turns all genotypes into floats.
    at = names.index("impute")
    if names[at + 1 : at + 2] == ["screen"]:
        steps.insert(at, steps.pop(at + 1))
    return steps


def _parse(text: str) -> Step:
    name, _, given = (part.strip() for part in text.partition(":"))
    name = "normalise" if name == "normalize" else name
    if name not in STEPS:
        raise UserError(f"There is no preparation step {name!r}. Choose from {', '.join(STEPS)}.")
    keys, settings = STEPS[name][1], {}
    for setting in filter(None, given.split(",")):
        key, _, value = (part.strip() for part in setting.rpartition("="))
        if not keys or (key and key not in keys):
            raise UserError(f"In {text!r}: the step {name} takes {' and '.join(keys) or 'no setting'}.")
        settings[key or keys[0]] = _value(value)
    for key in _SWITCHES:
        if settings.get(key) not in (None, True, False):
            raise UserError(f"In {text!r}: {key} is true or false.")
    return Step(name, settings)


def _value(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)
