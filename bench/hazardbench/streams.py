"""Random streams, keyed by the seed, the scenario's content, the replicate's number and the purpose."""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np

from hazardbench.keys import Spec


def content(scenario: Spec, *ignored: str) -> str:
    """What a scenario says about its data, without its labels and paths. A dotted key ignores its whole table.

    Defaults are left out, so that the text stays the same when a release adds a key.
    """
    said = scenario.model_dump(
        exclude={"name", "cohort", "description", "family", "varied", "replicates"}, exclude_defaults=True
    )
    for key in ignored:
        said.pop(key.partition(".")[0], None)
    return json.dumps(said, sort_keys=True, default=lambda path: "")


@dataclass(frozen=True)
class Streams:
    scenario: str
    seed: int
    replicate: int
    varied: frozenset[str] = frozenset()
    """The keys that the cells of a grid differ in. They play no part, so the cells share their draws."""

    @classmethod
    def of(cls, scenario: Spec, seed: int, replicate: int) -> "Streams":
        """A cohort meets the same folds however it is read and prepared, so that such choices can be compared."""
        varied = frozenset(getattr(scenario, "varied", ()) if getattr(scenario, "share_draws", False) else ())
        return cls(
            content(scenario, "data", "train", "resampling", "truth", "share_draws", *varied), seed, replicate, varied
        )

    def part(self, name: str) -> "Streams":
        """Other streams for the same purposes."""
        return replace(self, scenario=f"{self.scenario}|{name}")

    @property
    def shared(self) -> "Streams":
        """The streams of what is drawn once for all replicates."""
        return replace(self, replicate=0)

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(int.from_bytes(self._digest(purpose))))

    def integer(self, purpose: str) -> int:
        """A seed for code that takes no generator. It fits R's integers."""
        return int.from_bytes(self._digest(purpose)) % 2**31

    def _digest(self, purpose: str) -> bytes:
        return hashlib.sha256(f"{self.scenario}|{self.seed}|{self.replicate}|{purpose}".encode()).digest()
