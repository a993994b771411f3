"""The plug-in check: a method is fitted to data so easy that a wrong answer is a fault in its code."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hazardbench.errors import one_line
from hazardbench.evaluation.pipeline import Fitter
from hazardbench.learners import resolve
from hazardbench.records import Fit, Replicate, Wanted, row_name
from hazardbench.scenarios import make_replicate
from hazardbench.study import MethodSpec, Simulation
from sparsehazard import concordance

# Rows, test rows and columns all differ in number, so that no wrong shape can pass.
_EASY = Simulation.model_validate(
    {
        "name": "easy",
        "n": 240,
        "n_test": 200,
        "p": 60,
        "covariates": {"kind": "grouped", "rho": 0.1, "size": 5},
        "effects": {"values": [1, -1, 1], "at": [2, 3, 28]},
        "censoring": {"kind": "uniform", "rate": 0.3},
    }
)
_ALL_PARTS = Wanted(frozenset({"curves", "interval", "sets"}))
_REVERSED = 0.42
"""A concordance that is three standard errors below chance."""


def probe(spec: MethodSpec, folder: Path = Path()) -> list[str]:
    """What is wrong with a method, if anything. It only tells: no study ever flips a risk."""
    learner, easy = resolve(spec, folder), make_replicate(_EASY, seed=1, replicate=1)
    try:
        first, second = (Fitter(easy.data, _ALL_PARTS).fit(learner, easy.splits[0]) for _ in range(2))
    except Exception as error:
        return [f"{spec.name}: {one_line(error)}"]
    return [
        f"{row_name(spec.name, suffix)}: {finding}"
        for suffix, fit in first.items()
        for finding in _findings(fit, second.get(suffix, Fit()), easy)
    ]


def _findings(fit: Fit, again: Fit, data: Replicate) -> Iterator[str]:
    y = data.y[data.splits[0].test]
    if fit.risk is not None and (c_index := concordance(y, fit.risk)) < _REVERSED:
        yield f"its risks are reversed (C-index {c_index:.2f}). Higher must mean an earlier event."
    if fit.coef is not None and data.truth is not None and fit.coef @ data.truth < 0:
        yield "its coefficients have the wrong sign. They must be log hazard ratios, not log time ratios."
    if fit.survival is not None and (
        (np.diff(fit.survival) > 1e-9).any() or fit.survival.min() < 0 or fit.survival.max() > 1 + 1e-9
    ):
        yield "its survival curves must lie between 0 and 1 and never rise."
    for part in ("coef", "selected", "inclusion", "risk"):
        one, other = getattr(fit, part), getattr(again, part)
        if one is not None and (other is None or not np.allclose(one, other)):
            yield f"two fits of the same data differ in {part}. Seed it with a random_state argument."
            break
