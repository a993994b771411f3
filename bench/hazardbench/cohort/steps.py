"""The preparation steps that a study or `fit` can name."""

from typing import Any

from hazardbench.errors import UserError

STEPS: dict[str, Any] = {}


def parse_step(text: str) -> Any:
    if text not in STEPS:
        raise UserError(f"There is no preparation step {text!r}.")
    return STEPS[text]()
