"""A data set from a user's generator."""

import copy
import random
from collections.abc import Mapping
from inspect import signature
from pathlib import Path

import numpy as np

from hazardbench import plugins
from hazardbench.cohort import make_dataset
from hazardbench.errors import UserError
from hazardbench.records import Dataset
from hazardbench.streams import Streams
from hazardbench.study import Generated
from sparsehazard import InputError, Target

_NEEDED = {"X", "time", "event"}
_OPTIONAL = set(signature(make_dataset).parameters) - {"X", "y"}


def generate(scenario: Generated, streams: Streams, folder: Path) -> Dataset:
    """Call `generator(rows, rng, **params)`. Its last `n_test` rows are the test rows."""
    rows, generator = scenario.n + scenario.n_test, plugins.load(scenario.generator, folder)
    random.seed(streams.integer("generator"))
    np.random.seed(streams.integer("generator"))
    with plugins.scope(scenario.generator, folder):
        made = generator(rows, streams.rng("generator"), **copy.deepcopy(scenario.params))

    def require(holds: object, what: str) -> None:
        if not holds:
            raise UserError(f"{scenario.generator} must return {what}")

    is_dict = isinstance(made, Mapping) and _NEEDED <= set(made) <= _NEEDED | _OPTIONAL
    require(is_dict, f"a dict with X, time and event, and optionally {', '.join(sorted(_OPTIONAL))}")
    time, event = (np.array(made[name], dtype=float) for name in ("time", "event"))
    require(time.shape == (rows,), f"n + n_test = {rows} times")
    require(event.shape == (rows,) and np.isin(event, (0, 1)).all(), f"{rows} events, each true or false")
    try:
        data = make_dataset(made["X"], Target.of(event == 1, time).y, **{key: made[key] for key in _OPTIONAL & {*made}})
    except InputError as error:
        raise UserError(f"in what {scenario.generator} returned, {error}") from None
    if (patient := data.target.patient) is not None:
        require(not np.isin(patient[scenario.n :], patient[: scenario.n]).any(), "other patients in its test rows")
    return data
