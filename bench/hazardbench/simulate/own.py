"""A component that is a user's own function, in Python or in R."""

import copy
import random
from typing import Any, Literal

import numpy as np
from pydantic import Field, JsonValue, model_validator

from hazardbench import bridge
from hazardbench.errors import UserError
from hazardbench.keys import File, Spec
from hazardbench.records import Floats


class Own(Spec):
    """A function of your own. In Python it also gets `rng`, and in R the seed is set."""

    kind: Literal["own"]
    use: str = Field(pattern=r".:.")
    """The function, as `module:name` or `file.R:name`."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its further arguments."""
    folder: File

    @model_validator(mode="before")
    @classmethod
    def _beside_the_study(cls, table: Any) -> Any:
        return {"folder": "."} | table if isinstance(table, dict) else table

    def call(self, shape: tuple[int, ...], rng: np.random.Generator, **values: Any) -> Floats:
        function, scope = bridge.load(self.use, self.folder)
        seed, given = int(rng.integers(2**31)), copy.deepcopy(values | self.params)
        if isinstance(function, bridge.Program):
            answer = function(random_state=seed, **given)[""].get("numbers", np.empty(0))
            answer = answer.reshape(shape, order="F") if answer.size == np.prod(shape) else answer
        else:
            random.seed(seed)
            np.random.seed(seed)
            with scope:
                answer = np.array(function(**given, rng=rng), dtype=float)
        if answer.shape != shape or np.isnan(answer).any():
            raise UserError(
                f"{self.use} must return numbers of the shape {shape}, not {answer.shape}, and none missing"
            )
        return answer
