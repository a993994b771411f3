"""A replicate from a user's generator."""

import copy
import random
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hazardbench import plugins
from hazardbench.errors import UserError
from hazardbench.records import Replicate
from hazardbench.scenarios.outcomes import as_outcome
from hazardbench.scenarios.splits import make_split
from hazardbench.scenarios.streams import Streams
from hazardbench.study import Generated

_NEEDED = {"X", "time", "event"}
_OPTIONAL = {"truth", "groups", "unpenalized"}


def generate(scenario: Generated, streams: Streams, folder: Path) -> Replicate:
    """Call `generator(rows, rng, **params)`. Its last `n_test` rows are the test rows."""
    rows, generator = scenario.n + scenario.n_test, plugins.load(scenario.generator, folder)
    random.seed(streams.integer("generator"))
    np.random.seed(streams.integer("generator"))
    data = generator(rows, streams.rng("generator"), **copy.deepcopy(scenario.params))

    def require(holds: object, what: str) -> None:
        if not holds:
            raise UserError(f"{scenario.generator} must return {what}")

    require(
        isinstance(data, Mapping) and _NEEDED <= set(data) <= _NEEDED | _OPTIONAL,
        "a dict with X, time and event, and optionally truth, groups and unpenalized",
    )
    X, time, event = (np.array(data[name], dtype=float) for name in ("X", "time", "event"))
    require(X.ndim == 2 and len(X) == rows, f"X with n + n_test = {rows} rows, not of shape {X.shape}")
    require(time.shape == (rows,) and np.all((time >= 0) & np.isfinite(time)), f"{rows} finite times, none negative")
    require(event.shape == (rows,) and np.isin(event, (0, 1)).all(), f"{rows} events, each true or false")
    truth = None if data.get("truth") is None else np.array(data["truth"], dtype=float)
    require(truth is None or truth.shape == X.shape[1:], "truth with one value for each column")
    groups = {str(name): np.array(columns, dtype=np.intp) for name, columns in (data.get("groups") or {}).items()}
    y = as_outcome(event == 1, time)
    split = make_split(np.arange(rows) >= scenario.n, y, scenario, streams)
    return Replicate(X, y, (split,), truth, groups or None, unpenalized=tuple(data.get("unpenalized", ())))
