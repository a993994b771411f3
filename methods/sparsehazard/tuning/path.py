"""The one path driver and the one cross-validation."""

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Mask
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.driver import Solver
from sparsehazard.solver.penalties import LINEAR
from sparsehazard.tuning.pooled import Pooling
from sparsehazard.tuning.unfitted import unfitted_gain

CRITERIA = ("cvpl", "pooled")
CLEAR_FALL = 5.0
CONVEX_STOPS = ((0.7, CLEAR_FALL),)
"""At a lambda under the first number's share of the peak's, CVPL has passed its peak once it lies the second below."""
CONCAVE_STOPS = ((0.7, 30.0), (0.4, 10.0))
"""Such a path jumps between minima, in each fold at a lambda of its own, so its CVPL is rougher."""
ROUGH_FALL, ROUGH_SLACK = 0.5, 10.0
"""A step whose CVPL lies this far below an earlier peak cannot be the best. Its folds are solved to this many times
`tol`, which moves CVPL by a few hundredths."""
UNFITTED_MARGIN = 3.0
"""CVPL must also fall by this many times the gain that is still to be had, which a score test understates."""


def saturated_likelihood(likelihood: CoxLikelihood) -> Floats:
    """The bound that pl approaches in each fold. It is 0 without ties and weights."""
    sets = likelihood.sets
    _, first, tie = np.unique(sets.before, return_index=True, return_inverse=True)
    denominator = np.add.reduceat(sets.share, first, axis=1)[:, tie] * (1 - sets.fraction)
    return -np.sum(sets.share * np.log(np.where(sets.share > 0, denominator, 1.0)), axis=1)


class Path:
    """The fit on all rows and the folds' scores at each value of a tuning parameter, sparsest first."""

    def __init__(self, likelihood: CoxLikelihood, n_columns: int, criterion: str = "cvpl") -> None:
        self.likelihood, self.n_columns = likelihood, n_columns
        self.values: list[float] = []
        self.coefs: list[tuple[Indices, Floats]] = []
        self.held_out: list[Floats] = []
        self.cvpl: list[float] = []
        """The criterion, averaged over any repeats. NaN without cross-validation."""
        self.violations: list[float] = []
        self.solved: list[bool] = []
        """Whether every fold converged."""
        weights = likelihood.sets.event_weight
        self.events, self.held_out_events = weights[0].sum(), (weights[0] - weights[1:]).sum(axis=1)
        self.tuned = len(weights) > 1
        self.pooling = Pooling(likelihood) if self.tuned and criterion == "pooled" else None
        self._per_repeat = self.events / self.held_out_events.sum() if self.tuned else np.nan
        # Counts scale pl, and should not change where a path ends. Effective weights have the right scale already.
        self._unit = 1.0 if likelihood.target.needs_robust_errors else self.events / np.count_nonzero(weights[0])
        self._unfitted = 0.0

    def record(self, value: float, solver: Solver, at: int | None = None) -> None:
        at = len(self.values) if at is None else at
        self.insert(at, value, solver.design.coefficients(solver.state.coef[0]), solver.state.eta, solver.held_out())
        self.violations[at], self.solved[at] = float(solver.violation[0]), bool(solver.converged.all())

    def insert(self, at: int, value: float, coef: Floats, eta: Floats, held_out: Floats) -> None:
        """A step that is solved exactly. `eta` has a row for the fit on all rows, and one for each fold."""
        used = (coef != 0).nonzero()[0]
        self.values.insert(at, value)
        self.coefs.insert(at, (used, coef[used]))
        self.held_out.insert(at, held_out)
        score = self.pooling.score_folds(eta) if self.pooling else held_out.sum() * self._per_repeat
        self.cvpl.insert(at, float(score))
        self.violations.insert(at, 0.0)
        self.solved.insert(at, True)
        if self.cvpl[at] == max(self.cvpl):
            self._unfitted = 0.0

    def forget_last(self) -> None:
        for steps in (self.values, self.coefs, self.held_out, self.cvpl, self.violations, self.solved):
            steps.pop()

    def standard_errors(self) -> Floats:
        """Of CVPL, from the spread of the folds' deviance per event, as in glmnet up to 4.1-8.

        Repeats hold out the same patients again, so the error is that of one repeat's number of folds.
        The pooled criterion has no folds' terms, but is on the same scale, and takes the same error.
        """
        if not self.tuned:
            return np.array(self.cvpl)
        events, bound = self.held_out_events, saturated_likelihood(self.likelihood)
        per_event = (np.array(self.held_out) - (bound[0] - bound[1:])) / events
        share = events / events.sum()
        weights = self.likelihood.sets.event_weight
        repeats = max(1, np.sum(weights[1:, weights[0] > 0] == 0, axis=0).min())
        variance = (per_event - (per_event @ share)[:, None]) ** 2 @ share / max(events.size / repeats - 1, 1)
        return np.sqrt(variance) * self.events

    def lies_below_peak(self) -> bool:
        """Whether the last step's CVPL is too low for a small error in it to matter."""
        return bool(self.cvpl) and max(self.cvpl) - self.cvpl[-1] > ROUGH_FALL * self._unit

    def has_fallen(self, solver: Solver, clear_fall: float = CLEAR_FALL) -> bool:
        """Whether the last CVPL lies clearly further below the best than the solver's unfitted signal could lift it.

        The largest such signal since the best step counts, as the folds may fit it later than all rows do.
        """
        spare = (max(self.cvpl) - self.cvpl[-1] - clear_fall * self._unit) / UNFITTED_MARGIN
        if spare >= self._unfitted:
            self._unfitted = max(self._unfitted, unfitted_gain(solver))
        return spare >= self._unfitted

    def choose(self, rule: str = "min") -> int:
        """The best solved step, or the sparsest within a standard error of it. Untuned, the last solved step."""
        usable: Mask = np.array(self.solved) | (not any(self.solved))
        if not self.tuned:
            return int(usable.nonzero()[0][-1])
        score = np.where(usable, self.cvpl, -np.inf)
        best = int(score.argmax())
        return best if rule == "min" else int(np.argmax(score >= score[best] - self.standard_errors()[best]))

    def trusted(self) -> bool:
        """Whether the best step was chosen among solved ones: all up to it, and the one after."""
        return all(self.solved[: self.choose() + 2] if self.tuned else self.solved)

    def coef_matrix(self) -> Floats:
        """Columns by steps."""
        matrix = np.zeros((len(self.values), self.n_columns))
        for row, (used, values) in zip(matrix, self.coefs, strict=True):
            row[used] = values
        return matrix.T


def follow_path(solver: Solver, lambdas: Floats, *, complete: bool, early_stop: bool, criterion: str = "cvpl") -> Path:
    """Solve at each of the falling `lambdas`.

    Unless `complete`, the path ends where a fold saturates or fails to converge, and with `early_stop` also once
    CVPL has clearly passed its peak.
    """
    path = Path(solver.likelihood, solver.design.mean.size, criterion)
    bound = saturated_likelihood(solver.likelihood)
    saturation = bound - 0.01 * (bound - solver.state.pl)
    stops = CONVEX_STOPS if solver.form.shape == LINEAR else CONCAVE_STOPS
    for lam in lambdas:
        falling = not complete and path.lies_below_peak()
        solver.solve(lam, slack=ROUGH_SLACK if falling else 1.0)
        path.record(float(lam), solver)
        if falling and not path.lies_below_peak():
            path.forget_last()
            solver.solve(lam)
            path.record(float(lam), solver)
        if complete:
            continue
        if (solver.state.pl > saturation).any() or not path.solved[-1]:
            break
        peak = path.values[path.cvpl.index(max(path.cvpl))] if path.tuned else lam
        falls = [fall for ratio, fall in stops if lam <= ratio * peak]
        if early_stop and falls and path.has_fallen(solver, min(falls)):
            break
    return path
