"""The large effects: which columns are candidates, their prior, and their posterior given the background."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import exprel, hyp1f1

from sparsehazard.estimators.auto.chain import SPARE, Prior, Tally, Work, bayes_factors, sample
from sparsehazard.estimators.ridge.posterior import Posterior
from sparsehazard.kernels.arrays import Floats, Indices, Mask

NO_EFFECTS = 0.75
"""The prior probability that the signal is all background."""

LEVELS = np.array([0, 1 / 64, 1 / 16, 1 / 4, 1])
"""The odds of an effect that a group may add to its members'. Powers of two add up without rounding."""

_NEW_CANDIDATES, _MOST_CANDIDATES = 100, 1000
_STAYS = 0.02  # a candidate this probable is one in the next round too
_TALL = 5000  # with more rows than this a candidate costs much, and true effects lead clearly
_STALE = 2.0  # a change in the logarithm of a variance after which the columns' information is measured again
_LEAST_GROWTH = 0.1  # where no carrier has an event, pl has no peak
_N_RATES, _N_SIZES, _N_DRAWS = 24, 12, 16
_TERMS = 8


class LargeEffects:
    """Effects on the normal scores of the columns that are `eligible`. Arrays follow the rows of the posterior's Z.

    `read` gives the centred normal scores of some of those rows, and `groups` has a row of 0 and 1 for each group.
    """

    def __init__(
        self, posterior: Posterior, eligible: Mask, read: Callable[[Indices], Floats], groups: sparse.csr_array
    ) -> None:
        self.posterior, self.eligible, self.read = posterior, eligible, read
        self._count = max(int(eligible.sum()), 1)
        sizes = groups @ eligible.astype(np.float64)
        self._groups = groups[(sizes > 1) & (sizes <= self._count / 2)]  # any other says no more than the rate does
        self.coef, self.probability, self._state, self._added = np.zeros((4, eligible.size))
        self.risk = np.zeros(posterior.eta.size)
        self.pulls: Floats | None = None
        """Draws of what the effects' uncertainty adds to the gradient of the background's coefficients."""
        self._measure()
        self._rng = np.random.default_rng(0)

        rates = np.geomspace(0.03, 2 * self._count, _N_RATES)
        mass = rates / (1 + rates) ** 3
        self._base_odds = np.r_[3e-4, rates] / self._count  # the first is next to none, yet lets the chain leave it
        self._log_prior = np.log(np.r_[NO_EFFECTS, (1 - NO_EFFECTS) * mass / mass.sum()])

    def update(self, sweeps: int, damping: float) -> None:
        """Sample under the quadratic form of pl at the posterior's mode, whose offset must hold `risk`."""
        if not self.eligible.any():
            return
        if np.abs(np.log(self.posterior.variance / self._measured_at)).max() > _STALE:
            self._measure()
        gradient, sizes = self.posterior.gradient, self._sizes()
        score = self.posterior.Z @ gradient + self._information * self.coef
        chosen = self._candidates(score)
        others = np.setdiff1d(np.flatnonzero(self.eligible), chosen, assume_unique=True)
        factors = bayes_factors(score[others], self._information[others], sizes)
        prior = self._prior(chosen, others, sizes, factors)

        scores, state = self.read(chosen), self._state[chosen]
        of_dropped = self.risk - self.coef[chosen] @ scores  # the effects of those that are no longer candidates
        products, pulls_of = self.posterior.unexplained(np.vstack([scores, of_dropped]))
        gram, slope = self._allow_for_skew(scores, self.coef[chosen], products[:-1, :-1], scores @ gradient)
        dropped = products[:-1, -1]
        tally = self._sample(gram, slope + gram @ self.coef[chosen] + dropped, prior, state, sweeps)

        self._state[others], self._state[chosen] = 0.0, state
        self.coef[others], self.coef[chosen] = 0.0, tally.mean + damping * (self.coef[chosen] - tally.mean)
        self.risk = self.coef[chosen] @ scores
        self.pulls = pulls_of(np.column_stack([tally.draws - tally.mean, np.zeros(_N_DRAWS)]))
        self._added = tally.level @ self._groups
        odds = (tally.visits.sum(axis=1) @ self._base_odds + self._added[others]) * (tally.visits.sum(axis=0) @ factors)
        self.probability[others], self.probability[chosen] = odds / (1 + odds), np.minimum(tally.probability, 1)

    def _allow_for_skew(self, scores: Floats, coef: Floats, gram: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """The curvature and slope of a quadratic form that has pl's own peak along each column, and its gain over 0.

        Taylor's form would give a rare mutation several times its effect and its evidence. Along a column, pl is
        close to a line less exp(skew * effect), where skew is its third derivative over its second.
        """
        expected = np.maximum(self.posterior.likelihood.sets.event_weight[0] - self.posterior.gradient, 0)
        centred = scores - (scores @ expected / expected.sum())[:, None]
        squares = centred**2
        skew = (squares * centred) @ expected / np.maximum(squares @ expected, 1e-12)
        information = np.maximum(np.diag(gram), 1e-12)
        newton = slope / information
        newton /= np.maximum(1, -skew * newton / (1 - _LEAST_GROWTH))
        growth = 1 + skew * newton  # of the curvature, from here to the peak
        step = newton / exprel(np.log(growth))
        peak = np.clip(skew * (coef + step), -30, 30)
        factor = growth * hyp1f1(1, 3, -peak)  # 2 (exp(-t) - 1 + t) / t^2
        return gram * np.sqrt(np.outer(factor, factor)), information * factor * step

    def _measure(self) -> None:
        self._information = np.maximum(self.posterior.column_information(), 0)
        self._measured_at = self.posterior.variance

    def _sizes(self) -> Floats:
        """An effect within 2.5 standard deviations of the noise and the background together is left to them."""
        posterior = self.posterior
        background = np.repeat(posterior.variance, posterior.sizes)[self.eligible].mean()
        smallest = 2.5 * np.sqrt(1 / posterior.likelihood.sets.event_weight[0].sum() + background)
        return np.geomspace(smallest, smallest + 1.5, _N_SIZES)

    def _candidates(self, score: Floats) -> Indices:
        """The probable columns and the best of the rest, in an order that does not depend on X's."""
        odds = (self.probability.sum() + 1) / self._count + self._added
        promise = score**2 / (2 * self._information + 1e-12) + np.log(odds)
        stays = np.where(self.probability > _STAYS, self.probability, 0)
        order = np.lexsort((-promise, -stays, ~self.eligible))
        kept = int(np.count_nonzero(stays))
        new = _NEW_CANDIDATES if self.risk.size <= _TALL else _NEW_CANDIDATES // 4
        return order[: min(kept + max(new, kept), _MOST_CANDIDATES, self._count)]

    def _prior(self, chosen: Indices, others: Indices, sizes: Floats, factors: Floats) -> Prior:
        """The `others` are not sampled, but their Bayes `factors` still bear on the rate, the size and the groups."""
        # Correlated columns would count one piece of evidence many times, so none may count in favour of effects.
        factors = np.minimum(factors, 1)
        log_weight = _sum_of_logs(factors, self._base_odds)
        log_weight = log_weight + (self._log_prior - self._count * np.log1p(self._base_odds))[:, None]

        evidence = -np.outer(self.eligible, np.log1p(LEVELS))
        evidence[others] += np.log1p(np.outer(factors[0], LEVELS))
        group_weight = np.exp(self._groups @ evidence)
        group_weight[:, 1:] /= 2 * (LEVELS.size - 1) * max(len(group_weight), 1)  # half a group is expected to add
        members = self._groups[:, chosen]
        bounds, places = members.indptr.astype(np.intp), members.indices.astype(np.intp)
        return Prior(self._base_odds, sizes, log_weight, LEVELS, group_weight, bounds, places)

    def _sample(self, gram: Floats, score: Floats, prior: Prior, state: Floats, sweeps: int) -> Tally:
        m, n_groups = score.size, len(prior.group_weight)
        gram[np.diag_indices(m)] = np.maximum(np.diag(gram), 0)
        visits, draws = np.zeros(prior.log_weight.shape), np.zeros((_N_DRAWS, m))
        tally = Tally(np.zeros(m), np.zeros(m), visits, np.zeros(n_groups), draws)
        uniform, normal = self._rng.random((sweeps, m + n_groups + SPARE)), self._rng.standard_normal((sweeps, m))
        sample(gram, score, prior, state, tally, Work.of(prior, m), uniform, normal)
        return tally


def _sum_of_logs(factors: Floats, odds: Floats) -> Floats:
    """Odds by rows of `factors`: the sum of log(1 + odds * factor) along the row.

    A logarithm costs many products, so it is taken of the product of several terms, none above 3.
    """
    count = -(-factors.shape[1] // _TERMS)
    terms = np.pad(factors, [(0, 0), (0, count * _TERMS - factors.shape[1])]).reshape(len(factors), _TERMS, count)
    sums = np.empty((odds.size, len(factors)))
    for row, of_row in enumerate(terms):
        scaled = np.multiply.outer(odds, of_row)
        scaled += 1
        sums[:, row] = np.log(scaled.prod(axis=1)).sum(axis=1)
    return sums
