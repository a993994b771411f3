"""The one Cox likelihood: Efron or Breslow, with weights, strata and entry times, in time linear in n.

Rows are sorted by stratum, then latest time first, with the censored before the events of their time. A risk
set is then a prefix of its stratum, less the rows that have not entered. With r = weight * exp(eta), the k-th of
m tied events has the denominator D = sum(r over the risk set) - k/m * sum(r over the m), or k = 0 for Breslow,
and pl = sum(weight * eta over events) - sum(share * log D), where `share` is the mean weight of the m.

`gather` maps r to the denominators and `scatter` is its transpose, which gives every derivative.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsehazard.inputs.checks import check_choice, check_vector
from sparsehazard.inputs.target import Target, check_target
from sparsehazard.kernels.arrays import Floats, Indices, padded
from sparsehazard.kernels.jit import copy_into, exp, inner, leaf, log, running_sums

Positions = NDArray[np.uint32]  # unsigned, so that kernels test no index for being negative


class RiskSets(NamedTuple):
    """The outcome in sorted order, for one or more weightings of the rows (folds)."""

    bounds: Positions
    """Where each stratum starts, and the last one ends."""
    by_entry: Positions
    """Rows by stratum, then latest entry first. Empty without entry times."""
    event_row: Positions
    before: Positions
    through: Positions
    waiting: Positions
    """For each event, places in the running sums: before its tie, after it, and after the rows yet to enter."""
    event_bounds: Positions
    """As `bounds`, among the events."""
    last_event: Positions
    """For each row, the place of the latest event at which it is at risk, in running sums over the events."""
    tied: Positions
    """The events that share their time. Empty for Breslow's rule."""
    weight: Floats
    event_weight: Floats
    """Folds by rows."""
    share: Floats
    fraction: Floats
    """Folds by events: the mean weight of the tie (0 for an event outside the fold), and Efron's k/m."""
    floor: float
    """A denominator under this, with the largest exp(eta) at 1, has lost too many digits."""


class Scratch(NamedTuple):
    """Working memory of `evaluate`. Afterwards `log_denominator` holds log D for each event."""

    risk: Floats
    live: Floats
    spread: Floats
    sums: Floats
    late_sums: Floats
    pending: Floats
    denominator: Floats
    hazard: Floats
    moment: Floats
    log_denominator: Floats


@inner
def gather(sets: RiskSets, fraction: Floats, values: Floats, work: Scratch, out: Floats) -> None:
    """Sum row values over each event's risk set. Each stratum's running sum starts from a zero of its own."""
    sums, late = work.sums, work.late_sums
    for s in range(sets.bounds.size - 1):
        start, stop = sets.bounds[s], sets.bounds[s + 1]
        sums[start + s] = late[start + s] = 0.0
        running_sums(values[start:stop], sums[start + s + 1 :])
        entries, running, total = sets.by_entry[start:stop], late[start + s :], 0.0
        for i in range(entries.size):
            total += values[entries[i]]
            running[i + 1] = total
    for e in range(out.size):
        out[e] = sums[sets.through[e]]
    for e in sets.tied:
        out[e] = (1.0 - fraction[e]) * out[e] + fraction[e] * sums[sets.before[e]]
    for e in range(sets.waiting.size):
        out[e] -= late[sets.waiting[e]]


@inner
def scatter(sets: RiskSets, fraction: Floats, values: Floats, work: Scratch, out: Floats) -> None:
    """Sum event values over the events at which each row is at risk."""
    sums, late = work.sums, work.late_sums
    # The events are summed from the earliest on, which is against the order of the rows.
    for s in range(sets.bounds.size - 1):
        start, stop = sets.event_bounds[s], sets.event_bounds[s + 1]
        sums[stop + s] = 0.0
        running_sums(values[start:stop][::-1], sums[start + s : stop + s][::-1])
    for i in range(out.size):
        out[i] = sums[sets.last_event[i]]
    if sets.tied.size:
        _spare_tied_events(sets, fraction, values, sums, out)
    if sets.waiting.size:
        for i in range(late.size):
            late[i] = 0.0
        for e in range(sets.waiting.size):
            late[sets.waiting[e]] += values[e]
        for s in range(sets.bounds.size - 1):
            start, stop = sets.bounds[s], sets.bounds[s + 1]
            entries, running, total = sets.by_entry[start:stop], late[start + s + 1 :], 0.0
            for i in range(entries.size - 1, -1, -1):
                total += running[i]
                out[entries[i]] -= total


@inner
def _spare_tied_events(sets: RiskSets, fraction: Floats, values: Floats, sums: Floats, out: Floats) -> None:
    """By Efron's rule, a tied event is out of the k-th risk set of its tie with probability k/m."""
    for e in sets.tied:
        sums[sets.before[e]] = 0.0
    for e in sets.tied:
        sums[sets.before[e]] += fraction[e] * values[e]
    for e in sets.tied:
        out[sets.event_row[e]] -= sums[sets.before[e]]


@inner
def _exponentiate(weight: Floats, eta: Floats, risk: Floats) -> float:
    """Set risk to weight * exp(eta - shift) and return the shift, the largest eta that has weight."""
    shift = -np.inf
    for i in range(weight.size):
        if eta[i] > shift and weight[i] > 0.0:
            shift = eta[i]
    for i in range(weight.size):
        risk[i] = weight[i] * exp(min(eta[i] - shift, 0.0))
    return shift


@inner
def evaluate(
    sets: RiskSets,
    fold: int,
    eta: Floats,
    work: Scratch,
    expected: Floats,
    vectors: Floats | None,
    products: Floats | None,
) -> float:
    """Return pl(eta), and set each row's expected events: the gradient in eta is event_weight - expected.

    Each row of `products` is set to the information (minus the Hessian in eta) times that row of `vectors`.
    diag(expected) bounds the information from above. An empty `expected` asks for pl alone.
    """
    weight, fraction, n = sets.weight[fold], sets.fraction[fold], sets.weight.shape[1]
    risk, spread, pending, hazard = work.risk, work.spread, work.pending, work.hazard
    total = 0.0
    for i in range(n):
        total += sets.event_weight[fold, i] * eta[i]
    for i in range(expected.size):
        expected[i] = 0.0
    if products is not None:
        for v in range(len(products)):
            for i in range(n):
                products[v, i] = 0.0
    if not np.isfinite(total):
        return -np.inf
    copy_into(sets.share[fold], pending)

    # One round serves any usual eta. Risk sets far below the largest eta are left to another, on their own scale.
    for _ in range(n):
        shift = _exponentiate(weight, eta, risk)
        gather(sets, fraction, risk, work, work.denominator)
        left = 0.0
        for e in range(pending.size):
            share = pending[e] if work.denominator[e] > sets.floor else 0.0
            denominator = max(work.denominator[e], sets.floor)
            logarithm = log(denominator) + shift
            total -= share * logarithm
            work.log_denominator[e] = logarithm if share > 0.0 else work.log_denominator[e]
            hazard[e] = share / denominator
            pending[e] -= share
            left += pending[e]
        if expected.size:
            scatter(sets, fraction, hazard, work, spread)
            for i in range(n):
                expected[i] += risk[i] * spread[i]
        if vectors is not None and products is not None:
            for v in range(len(vectors)):
                for i in range(n):
                    spread[i] = risk[i] * vectors[v, i]
                gather(sets, fraction, spread, work, work.moment)
                for e in range(pending.size):
                    work.moment[e] *= hazard[e] / max(work.denominator[e], sets.floor)
                scatter(sets, fraction, work.moment, work, spread)
                for i in range(n):
                    products[v, i] -= risk[i] * spread[i]
        if left == 0.0:
            break
        for e in range(pending.size):
            hazard[e] = 1.0 if pending[e] > 0.0 else 0.0
        scatter(sets, fraction, hazard, work, spread)
        for i in range(n):
            work.live[i] = weight[i] if spread[i] * n > 0.5 else 0.0
        weight = work.live

    if vectors is not None and products is not None:
        for v in range(len(vectors)):
            for i in range(n):
                products[v, i] += expected[i] * vectors[v, i]
    return total


@leaf
def _evaluate_rows(
    sets: RiskSets,
    fold: int,
    eta: Floats,
    work: Scratch,
    expected: Floats,
    vectors: Floats,
    products: Floats,
    pl: Floats,
) -> None:
    """`evaluate` for each row of `eta`."""
    for row in range(len(eta)):
        pl[row] = evaluate(sets, fold, eta[row], work, expected, vectors, products)


class CoxLikelihood:
    """The partial likelihood of one outcome. Its methods take and give rows in sorted order: `x[order]`.

    `training` has one mask of rows for each fold, in the input's order. By default there is one, of all rows.
    """

    def __init__(self, target: Target, ties: str = "efron", training: NDArray[np.bool_] | None = None) -> None:
        check_choice("ties", ties, ("efron", "breslow"))
        n = target.time.size
        self.target = target
        labels = target.strata
        stratum = np.zeros(n, dtype=np.intp) if labels is None else np.unique(labels, return_inverse=True)[1]
        self.order: Indices = np.lexsort((target.event, -target.time, stratum))
        self.offset = target.offset[self.order]
        self.weight = target.weight * (np.ones((1, n)) if training is None else training)
        """Folds by rows, in the input's order."""
        self.sets = self._risk_sets(stratum[self.order], efron=ties == "efron")
        self.scratch = self.new_scratch()

    def _risk_sets(self, stratum: Indices, *, efron: bool) -> RiskSets:
        event, time = self.target.event[self.order], self.target.time[self.order]
        weight = np.ascontiguousarray(self.weight[:, self.order])
        rows = np.flatnonzero(event)
        opens = np.ones(rows.size, dtype=bool)
        opens[1:] = (np.diff(time[rows]) != 0) | (np.diff(stratum[rows]) != 0)
        first, tie = np.flatnonzero(opens), np.cumsum(opens) - 1
        before = (rows + stratum[rows])[first][tie]

        share = weight[:, rows]
        fraction = np.zeros(share.shape)
        if efron and not opens.all():
            present = share > 0
            count = np.maximum(np.add.reduceat(present, first, axis=1, dtype=np.intp), 1)[:, tie]
            earlier: Indices = np.cumsum(present, axis=1) - present
            fraction = present * (earlier - earlier[:, first][:, tie]) / count
            share = present * np.add.reduceat(share, first, axis=1)[:, tie] / count

        by_entry = waiting = np.empty(0, dtype=np.intp)
        floor = 1e-100
        if self.target.entry is not None:
            # Ranks make (stratum, latest first) one whole number, which can be sorted and searched.
            ranks = np.unique(np.r_[-self.target.entry[self.order], -time], return_inverse=True)[1]
            entry_key, time_key = ranks.reshape(2, -1) + stratum * ranks.size
            by_entry = np.argsort(entry_key, kind="stable")
            waiting = np.searchsorted(entry_key[by_entry], time_key[rows], side="right") + stratum[rows]
            floor = 1e-5 * weight.min(initial=np.inf, where=weight > 0)  # these sums subtract, so lose digits
        bounds = np.searchsorted(stratum, np.arange(stratum[-1] + 2))
        tie_size = np.bincount(tie)[tie]
        last_event = np.searchsorted(before + tie_size, np.arange(event.size) + stratum, side="right") + stratum
        by_event = (np.searchsorted(rows, bounds), last_event, np.flatnonzero(efron & (tie_size > 1)))
        positions = (bounds, by_entry, rows, before, before + tie_size, waiting, *by_event)
        values = (weight, weight * event, share, fraction)
        fields: list[Any] = [x.astype(np.uint32) for x in positions] + [np.ascontiguousarray(x) for x in values]
        return RiskSets(*fields, float(floor))  # type: ignore[call-arg]

    def new_scratch(self) -> Scratch:
        """Working memory for one thread."""
        n, n_events = self.order.size, self.sets.event_row.size
        lengths = [n] * 3 + [n + self.sets.bounds.size] * 2 + [n_events] * 5
        return Scratch(*(row[:length] for row, length in zip(padded(10, max(lengths)), lengths, strict=True)))

    def derivatives(self, eta: Floats, vectors: Floats | None = None, fold: int = 0) -> tuple[float, Floats, Floats]:
        """pl, its gradient in eta, and the information times each row of `vectors`. `eta` holds any offset."""
        vectors = np.empty((0, eta.size)) if vectors is None else np.ascontiguousarray(vectors)
        expected, products, pl = np.empty(eta.size), np.empty(vectors.shape), np.empty(1)
        _evaluate_rows(self.sets, fold, eta[None], self.scratch, expected, vectors, products, pl)
        return float(pl[0]), self.sets.event_weight[fold] - expected, products

    def values(self, eta: Floats, fold: int = 0) -> Floats:
        """pl under each row of `eta`."""
        pl, nothing = np.empty(len(eta)), eta[:0]
        _evaluate_rows(self.sets, fold, eta, self.scratch, pl[:0], nothing, nothing, pl)
        return pl


def partial_likelihood(
    y: Any,
    risk: ArrayLike,
    *,
    ties: str = "efron",
    sample_weight: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
) -> float:
    """The log partial likelihood of log hazards `risk`, as R's coxph reports it. Without an event it is 0."""
    likelihood = CoxLikelihood(check_target(y, sample_weight, strata, entry), ties)
    return likelihood.derivatives(check_vector("risk", risk, len(y))[likelihood.order])[0]


def added_likelihood(target: Target, risks: Floats, training: NDArray[np.bool_], ties: str = "efron") -> list[float]:
    """For each row of `risks`, what the other rows add to pl of the `training` rows: one split's term of CVPL."""
    likelihood = CoxLikelihood(target, ties, np.array([np.ones_like(training), training]))
    ordered = np.ascontiguousarray(risks[:, likelihood.order])
    return (likelihood.values(ordered) - likelihood.values(ordered, fold=1)).tolist()
