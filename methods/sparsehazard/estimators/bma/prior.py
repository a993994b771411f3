"""The prior on standardised coefficients, and the Metropolis updates that learn its parameters.

A candidate has an effect with odds  rate * ((1 - focus) / p + focus * covered / n_covered),  where the
covered columns are those of the enriched groups; with none enriched the odds are rate / p. An effect is drawn
from the slab, a mixture of two normal humps at -size and +size and one wide normal.

After a screen, p counts all the columns that it saw, and those that it dropped have no effect. Their groups are not
known, so each candidate stands for equally many of them.
"""

import copy
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sparsehazard.kernels.arrays import Floats, Indices, Mask
from sparsehazard.kernels.jit import leaf

HUMP_WIDTH = 0.25
"""A hump's standard deviation over its mean. The slab is then thin near 0, where an effect is like none."""
WIDE_SHARE, WIDE_SD = 0.05, 1.0
"""The wide normal keeps an effect far from the typical size from being missed or shrunk to it."""
SMALLEST_Z, SIZE_SPAN = 2.5, 1.5
"""`size` is at least this many standard errors, lest the slab pass for the spike, and this is its range."""
FREE_VARIANCE = 4.0
"""Each unit by which rate * size^2, the variance of the log hazard, exceeds this lowers the log prior by 1.

Very many large effects can put a few events in almost any order, so pl alone hardly tells them from a diffuse signal.
"""
UNPENALIZED_SD = 5.0

RATE, FOCUS, SIZE = range(3)
PLAIN, COVERED, UNPENALIZED = range(3)
LOG_WEIGHT, MEAN, VARIANCE = range(3)
N_COMPONENTS = 4
_GROUP_FLIPS = 12


class Prior(NamedTuple):
    parameters: Floats
    """The rate, the focus and the size."""
    smallest_size: float
    stands_for: float
    """The columns before any screen, for each candidate."""
    handicap: Floats
    """What each candidate's log odds lose, because the likelihood overstates its evidence."""
    components: Floats
    """For each kind of column, the log weight, mean and variance of four normals. The first is the spike."""
    cover: Indices
    """How many enriched groups hold each candidate."""
    enriched: Mask
    members: Indices
    bounds: Indices
    """The groups' candidates, and where each group starts."""


def make_prior(membership: sparse.csr_array, events: float, n_screened_out: int, inflation: Floats) -> Prior:
    """The prior, for `start_prior`. `membership` is groups by candidates.

    A lone effect needs a gain in pl of about log(p) + 2. A candidate needs its `inflation` times that.
    """
    n_groups, p = membership.shape
    smallest = float(SMALLEST_Z / np.sqrt(events))
    components = np.zeros((3, 3, N_COMPONENTS))
    components[:, VARIANCE, -1] = WIDE_SD**2, WIDE_SD**2, UNPENALIZED_SD**2
    components[UNPENALIZED, LOG_WEIGHT, :-1] = -np.inf
    return Prior(
        parameters=np.array([1.0, 0.5, smallest + SIZE_SPAN / 10]),
        smallest_size=smallest,
        stands_for=1 + n_screened_out / max(p, 1),
        handicap=(inflation - 1) * (np.log(max(p + n_screened_out, 1)) + 2),
        components=components,
        cover=np.zeros(p, dtype=np.intp),
        enriched=np.zeros(n_groups, dtype=bool),
        members=membership.indices.astype(np.intp),
        bounds=membership.indptr.astype(np.intp),
    )


def start_prior(prior: Prior, rate: float) -> Prior:
    """A copy for one chain, which starts at this rate."""
    prior = copy.deepcopy(prior)
    prior.parameters[RATE] = rate
    _tabulate(prior, 0)
    return prior


@leaf
def components_of(prior: Prior, j: int) -> tuple[Floats, float]:
    """Design column j's table of components, and its handicap."""
    if j < 0:  # no column, for which the spike stands
        return prior.components[PLAIN], 0.0
    if j >= prior.cover.size:
        return prior.components[UNPENALIZED], 0.0
    return prior.components[COVERED if prior.cover[j] > 0 else PLAIN], prior.handicap[j]


@leaf
def _odds(prior: Prior, rate: float, focus: float, n_covered: int) -> tuple[float, float]:
    """The odds of an effect outside the enriched groups, and inside."""
    p, rate = prior.cover.size, rate / prior.stands_for
    if n_covered == 0:
        return rate / p, rate / p
    return rate * (1 - focus) / p, rate * ((1 - focus) / p + focus / n_covered)


@leaf
def _tabulate(prior: Prior, n_covered: int) -> None:
    size = prior.parameters[SIZE]
    odds = _odds(prior, prior.parameters[RATE], prior.parameters[FOCUS], n_covered)
    for kind in (PLAIN, COVERED):
        table = prior.components[kind]
        table[LOG_WEIGHT, 1] = table[LOG_WEIGHT, 2] = np.log(odds[kind] * (1 - WIDE_SHARE) / 2)
        table[LOG_WEIGHT, 3] = np.log(odds[kind] * WIDE_SHARE)
        table[MEAN, 1], table[MEAN, 2] = size, -size
        table[VARIANCE, 1] = table[VARIANCE, 2] = (HUMP_WIDTH * size) ** 2


@leaf
def _log_support(prior: Prior, rate: float, focus: float, k: int, n_covered: int, k_covered: int) -> float:
    """The log density of one set of k effects and of log(rate). The rate has density 2 / (1 + rate)^3."""
    outside, inside = _odds(prior, rate, focus, n_covered)
    present = (k - k_covered) * np.log(outside) + k_covered * np.log(inside)
    total = (prior.cover.size - n_covered) * np.log1p(outside) + n_covered * np.log1p(inside)
    return present - total * prior.stands_for + np.log(rate / (1 + rate) ** 3)


@leaf
def log_slab(effect: float, size: float) -> float:
    """The slab's log density, up to a constant."""
    sd = HUMP_WIDTH * size
    humps = np.exp(-0.5 * ((effect - size) / sd) ** 2) + np.exp(-0.5 * ((effect + size) / sd) ** 2)
    wide = np.exp(-0.5 * (effect / WIDE_SD) ** 2)
    return np.log((1 - WIDE_SHARE) / 2 * humps / sd + WIDE_SHARE * wide / WIDE_SD + 1e-300)


@leaf
def log_restraint(prior: Prior, rate: float, size: float) -> float:
    """The log density of log(size): uniform within its range, but for too large a variance of the log hazard."""
    if not 0 <= size - prior.smallest_size <= SIZE_SPAN:
        return -np.inf
    return min(FREE_VARIANCE - rate * size**2, 0.0)


@leaf
def _flip(prior: Prior, group: int, coef: Floats) -> tuple[int, int]:
    """Switch a group's enrichment. Return the change in the covered columns, and in the covered effects."""
    step = -1 if prior.enriched[group] else 1
    prior.enriched[group] = step > 0
    columns = effects = 0
    for j in prior.members[prior.bounds[group] : prior.bounds[group + 1]]:
        changed = (prior.cover[j] == 0) | (prior.cover[j] + step == 0)
        prior.cover[j] += step
        columns += changed
        effects += changed & (coef[j] != 0.0)
    return step * columns, step * effects


@leaf
def accepts(log_ratio: float, rng: Generator) -> bool:
    """Metropolis's rule. NaN is refused."""
    return log_ratio >= 0.0 or rng.random() < np.exp(log_ratio)


@leaf
def update_prior(prior: Prior, coef: Floats, effects: Indices, groups: Indices, rng: Generator) -> None:
    """Given the coefficients and which are `effects`, update each parameter and the enrichment of a few of `groups`."""
    p, n_groups = prior.cover.size, prior.enriched.size
    rate, focus, size = prior.parameters[RATE], prior.parameters[FOCUS], prior.parameters[SIZE]
    k, k_covered, n_covered, n_enriched = effects.size, 0, 0, 0
    for j in range(p if n_groups else 0):
        n_covered += prior.cover[j] > 0
    for j in effects:
        k_covered += prior.cover[j] > 0
    for group in range(n_groups):
        n_enriched += prior.enriched[group]
    current = _log_support(prior, rate, focus, k, n_covered, k_covered)

    for _ in range(min(n_groups, _GROUP_FLIPS)):
        group = groups[int(rng.random() * groups.size)]
        step = -1 if prior.enriched[group] else 1
        # P(m groups are enriched) is proportional to 1 / ((m + 1) (m + 2)), and all sets of m are alike.
        m = min(n_enriched, n_enriched + step)
        growth = np.log((m + 1) ** 2 / ((m + 3) * (n_groups - m)))
        columns, held = _flip(prior, group, coef)
        proposed = _log_support(prior, rate, focus, k, n_covered + columns, k_covered + held)
        if accepts(proposed - current + step * growth, rng):
            current, n_enriched = proposed, n_enriched + step
            n_covered, k_covered = n_covered + columns, k_covered + held
        else:
            _flip(prior, group, coef)

    new_focus = rng.random()
    proposed = _log_support(prior, rate, new_focus, k, n_covered, k_covered)
    if accepts(proposed - current, rng):
        prior.parameters[FOCUS], current = new_focus, proposed

    reach = 2 / np.sqrt(k + 1)  # about twice the conditional standard deviation of log(rate)
    new_rate = rate * np.exp(reach * rng.standard_normal())
    proposed = _log_support(prior, new_rate, prior.parameters[FOCUS], k, n_covered, k_covered)
    if accepts(proposed - current + log_restraint(prior, new_rate, size) - log_restraint(prior, rate, size), rng):
        prior.parameters[RATE] = rate = new_rate

    new_size = size * np.exp(reach * HUMP_WIDTH * rng.standard_normal())
    log_ratio = log_restraint(prior, rate, new_size) - log_restraint(prior, rate, size)
    for j in effects:
        log_ratio += log_slab(coef[j], new_size) - log_slab(coef[j], size)
    if accepts(log_ratio, rng):
        prior.parameters[SIZE] = new_size
    _tabulate(prior, n_covered)
