"""One job done by both sides, and the search for a peer's fastest setting that gives our answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsehazard.kernels.arrays import Floats
from speed import optimality
from speed.datasets import N_FOLDS, Dataset
from speed.optimality import Violation
from speed.peers import Peers, Run, Task
from speed.timing import Row, seconds

SAME_COEFFICIENT = 0.01
"""On standardised columns."""


@dataclass(frozen=True)
class Side:
    seconds: float = np.nan
    violation: float = np.nan
    chosen: float = np.nan
    """Lambda or s0."""
    selected: float = np.nan
    setting: str = ""
    at_default: float = np.nan
    """The seconds of the fastest peer at its defaults."""
    stalled: bool = False
    rivals: str = ""


NOT_TIMED = Side(setting="not timed: not installed")


def row(job: str, target: int, ours: Side, peer: Side) -> Row:
    own = {name: getattr(ours, name) for name in ("seconds", "violation", "chosen", "selected")}
    return {"job": job, "target": target} | own | {f"peer_{name}": x for name, x in vars(peer).items()}


def grid_of(model: Any) -> Floats:
    return model.lambdas_ if hasattr(model, "lambdas_") else model.s0_grid_


def _chosen_step(model: Any) -> int:
    return list(grid_of(model)).index(model.lambda_ if hasattr(model, "lambda_") else model.s0_)


def our_side(model: Any, data: Dataset, violation: Violation | None) -> Side:
    """Time a path estimator's `fit`, which leaves it fitted."""
    tuned = model.cv is not None
    model.set_params(cv=data.folds if tuned else None)
    taken, grid = seconds(lambda: model.fit(data.X, data.y, strata=data.strata)), grid_of(model)
    side = Side(taken, violation(data, grid, model.coef_path_) if violation else np.nan)
    return replace(side, chosen=grid[_chosen_step(model)], selected=model.selected_.sum()) if tuned else side


def setting(run: Run) -> str:
    return run.peer if run.slack == 1 else f"{run.peer}, tolerance x{run.slack:g}"


@dataclass(frozen=True)
class Heats:
    """Each peer's fit on all rows at each tolerance, fastest first. Stalled runs come last."""

    peers: Peers
    task: Task
    violation: Violation | None
    runs: Sequence[Run]

    def path(self) -> Side:
        """The fastest whole path. Every step is part of this answer, so no tolerance is loosened."""
        run = next((run for run in self.runs if run.slack == 1 or not run.paths), None)
        return self._side(run, run.seconds[0]) if run else NOT_TIMED

    def cross_validation(self, model: Any) -> Side:
        """The fastest at its default tolerance, or at a looser one that chooses the fitted `model`."""
        step, too_loose = _chosen_step(model), np.inf
        eligible = [run for run in self.runs if run.slack <= 1 or not run.paths or self._agrees(run, model)]
        for heat in eligible:
            if not heat.paths:
                return replace(
                    self._side(heat, heat.cv_seconds), setting=f"{setting(heat)}; scaled from an unfinished fit"
                )
            if heat.slack >= too_loose:
                continue
            run = heat
            if 2 * heat.seconds[0] < self.task.budget:
                [run] = self.peers.run(heat.peer, self.task, [heat.slack], self.task.budget)
            complete = len(run.paths) > N_FOLDS
            best = optimality.best_step(self.task.data, run.paths[1:]) if complete else step
            if best == step or heat.slack <= 1:
                default = next((one.seconds[0] for one in self.runs if one.slack == 1 and one.paths), np.nan)
                scaled = "" if complete else f"; scaled from {len(run.paths)} of {N_FOLDS + 1} fits"
                return replace(
                    self._side(heat, run.cv_seconds),
                    chosen=self.task.grid[best] if complete else np.nan,
                    selected=heat.paths[0][:, best : best + 1].nnz,
                    setting=setting(run) + scaled,
                    at_default=run.cv_seconds * default / heat.seconds[0],
                    rivals=self._rivals(eligible),
                )
            too_loose = heat.slack
        return NOT_TIMED

    def _agrees(self, run: Run, model: Any) -> bool:
        step = _chosen_step(model)
        if step >= run.paths[0].shape[1]:
            return False
        coef = run.paths[0][:, [step]].toarray()[:, 0]
        distance = np.abs(coef - model.coef_) * self.task.data.X.std(axis=0)
        return np.array_equal(coef != 0, model.selected_) and distance.max() <= SAME_COEFFICIENT

    def _side(self, run: Run, taken: float) -> Side:
        if not run.paths:
            return Side(taken, setting=setting(run), stalled=True)
        path, side = run.paths[0].toarray(), Side(taken, setting=setting(run), at_default=taken)
        if self.violation is None:
            return side
        return replace(side, violation=self.violation(self.task.data, self.task.grid[: path.shape[1]], path))

    @staticmethod
    def _rivals(eligible: Sequence[Run]) -> str:
        best = [run for i, run in enumerate(eligible) if all(run.peer != one.peer for one in eligible[:i])]
        return "; ".join(f"{setting(run)}: {'' if run.paths else 'over '}{run.seconds[0]:.3g}" for run in best)


def heats(peers: Peers, names: Iterable[str], task: Task, violation: Violation | None) -> Heats:
    runs = [run for name in names for run in peers.run(name, task, task.slacks)]
    return Heats(peers, task, violation, sorted(runs, key=lambda run: (not run.paths, run.seconds[0])))
