"""Gibbs sampling of the large effects s of some candidate columns, under the likelihood exp(score's - s'Gs / 2).

An effect is 0, or comes from the slab: two humps at plus and minus `size`, and a little of a wide normal.
"""

from typing import NamedTuple

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import exp, inner, leaf

HUMP_SHARE, HUMP_WIDTH, WIDE_SHARE = 0.475, 0.25, 0.05
SPARE = 8
"""Uniform numbers a sweep: two for the grid, and two for each of three moves."""


class Prior(NamedTuple):
    """The prior's unknowns, each on a grid. A candidate's odds are the base odds plus its groups' levels."""

    base_odds: Floats
    sizes: Floats
    log_weight: Floats
    """Base odds by sizes: the log posterior when no candidate has an effect."""
    levels: Floats
    """The odds that a group may add. The first is 0."""
    group_weight: Floats
    """Groups by levels: the posterior when no candidate has an effect, up to a factor."""
    bounds: Indices
    members: Indices
    """Group g holds the candidates members[bounds[g]:bounds[g + 1]]."""


class Tally(NamedTuple):
    """What `sample` adds up."""

    probability: Floats
    mean: Floats
    """Of each candidate's effect, both Rao-Blackwellised."""
    visits: Floats
    """Base odds by sizes: the share of sweeps spent there."""
    level: Floats
    """Each group's mean."""
    draws: Floats
    """A few evenly spaced draws of the effects."""


class Work(NamedTuple):
    """The working memory of `sample`, which starts as zeros. Kernels that allocate take longer to compile."""

    residual: Floats
    added: Floats
    log_odds: Floats
    """One entry a candidate."""
    level: Floats
    """One entry a group."""
    weights: Floats
    """Room for the weights of any one draw."""

    @classmethod
    def of(cls, prior: Prior, n_candidates: int) -> "Work":
        longest = max(2 * n_candidates, prior.base_odds.size, prior.sizes.size, prior.levels.size)
        residual, added, log_odds = np.zeros((3, n_candidates))
        return cls(residual, added, log_odds, np.zeros(len(prior.group_weight)), np.zeros(longest))


@inner
def _pick(weight: Floats, chance: float) -> int:
    left = 0.0
    for value in weight:
        left += chance * value
    heaviest = 0  # for when rounding leaves a rest
    for i in range(weight.size):
        left -= weight[i]
        if left < 0.0:
            return i
        if weight[i] > weight[heaviest]:
            heaviest = i
    return heaviest


@inner
def _draw(log_weight: Floats, chance: float) -> int:
    """Overwrites `log_weight`."""
    largest = -np.inf
    for value in log_weight:
        largest = max(largest, value)
    for i in range(log_weight.size):
        log_weight[i] = exp(log_weight[i] - largest)
    return _pick(log_weight, chance)


@inner
def _set(j: int, value: float, effect: Floats, residual: Floats, gram: Floats) -> None:
    change = value - effect[j]
    if change != 0.0:
        effect[j] = value
        for k in range(residual.size):
            residual[k] -= change * gram[j, k]


@inner
def _conditional(score: float, information: float, size: float) -> tuple[float, float, float, float]:
    """The weights of no effect, and of the upper hump, the lower hump and the wide normal at odds of 1."""
    variance = (HUMP_WIDTH * size) ** 2
    shrink, wide_shrink = 1 / (1 + information * variance), 1 / (1 + information)
    hump = shrink * (score**2 * variance - information * size**2) / 2
    tilt, wide = shrink * score * size, wide_shrink * score**2 / 2
    top = max(hump + abs(tilt), wide)
    share = HUMP_SHARE * np.sqrt(shrink)
    upper, lower = share * np.exp(hump + tilt - top), share * np.exp(hump - tilt - top)
    return np.exp(-top), upper, lower, WIDE_SHARE * np.sqrt(wide_shrink) * np.exp(wide - top)


@leaf
def _fill_factors(score: Floats, information: Floats, sizes: Floats, factors: Floats) -> None:
    for i in range(sizes.size):
        for j in range(score.size):
            none, upper, lower, wide = _conditional(score[j], information[j], sizes[i])
            factors[i, j] = (upper + lower + wide) / max(none, 1e-30)


def bayes_factors(score: Floats, information: Floats, sizes: Floats) -> Floats:
    """Sizes by columns: the evidence for an effect of each column by itself."""
    factors = np.empty((sizes.size, score.size))
    _fill_factors(score, information, sizes, factors)
    return factors


@inner
def _move(effect: Floats, gram: Floats, work: Work, which: float, chance: float) -> None:
    """Give one of the effects, with either sign, to any candidate without one. This lets near copies share it."""
    m, residual, log_odds, log_weight = effect.size, work.residual, work.log_odds, work.weights[: 2 * effect.size]
    active = 0
    for k in range(m):
        active += effect[k] != 0.0
    if not active:
        return
    j, to_pass = np.int64(0), int(which * active)
    while effect[j] == 0.0 or to_pass:
        to_pass -= effect[j] != 0.0
        j += 1
    value = abs(effect[j])
    _set(j, 0.0, effect, residual, gram)
    for k in range(m):
        common = log_odds[k] - gram[k, k] * value**2 / 2 if effect[k] == 0.0 else -np.inf
        log_weight[k], log_weight[m + k] = common + residual[k] * value, common - residual[k] * value
    place = _draw(log_weight, chance)
    _set(place % m, value if place < m else -value, effect, residual, gram)


@inner
def _log_slab(value: float, size: float) -> float:
    width = HUMP_WIDTH * size
    hump = HUMP_SHARE / width * np.exp(-(((abs(value) - size) / width) ** 2) / 2)  # the far hump adds next to nothing
    return np.log(hump + WIDE_SHARE * np.exp(-(value**2) / 2) + 1e-300)


@inner
def _draw_grid_point(prior: Prior, effect: Floats, work: Work, at_size: int, chances: Floats) -> tuple[int, int]:
    """The places of new base odds and of a new size."""
    by_odds = work.weights[: prior.base_odds.size]
    for r in range(by_odds.size):
        by_odds[r] = prior.log_weight[r, at_size]
    for j in range(effect.size):
        if effect[j] != 0.0:
            for r in range(by_odds.size):
                by_odds[r] += np.log(prior.base_odds[r] + work.added[j])
    at_odds = _draw(by_odds, chances[0])

    by_size = work.weights[: prior.sizes.size]
    for s in range(by_size.size):
        by_size[s] = prior.log_weight[at_odds, s]
    for j in range(effect.size):
        if effect[j] != 0.0:
            for s in range(by_size.size):
                by_size[s] += _log_slab(effect[j], prior.sizes[s])
    return at_odds, _draw(by_size, chances[1])


@inner
def _draw_levels(prior: Prior, effect: Floats, base: float, work: Work, chances: Floats) -> None:
    """Redraw each group's `level`, and keep `added`, each candidate's sum of them."""
    level, added, weight = work.level, work.added, work.weights[: prior.levels.size]
    for g in range(level.size):
        for k in range(weight.size):
            weight[k] = prior.group_weight[g, k]
        for i in range(prior.bounds[g], prior.bounds[g + 1]):
            if effect[prior.members[i]] != 0.0:
                without, total = base + max(added[prior.members[i]] - level[g], 0.0), 0.0
                for k in range(weight.size):
                    weight[k] *= without + prior.levels[k]
                    total += weight[k]
                for k in range(weight.size):
                    weight[k] = max(weight[k] / total, 1e-200)
        new = prior.levels[_pick(weight, chances[g])]
        if new != level[g]:
            for i in range(prior.bounds[g], prior.bounds[g + 1]):
                added[prior.members[i]] = max(added[prior.members[i]] + new - level[g], 0.0)
            level[g] = new


@leaf
def sample(
    gram: Floats, score: Floats, prior: Prior, effect: Floats, tally: Tally, work: Work, uniform: Floats, normal: Floats
) -> None:
    """Run on from `effect`, a sweep for each row of the random numbers, and tally all but the first tenth.

    A row of `normal` has a number for each candidate. One of `uniform` has those, one for each group, and `SPARE`.
    """
    m, n_groups = score.size, tally.level.size
    residual, added, log_odds, level = work.residual, work.added, work.log_odds, work.level
    for j in range(m):
        residual[j] = score[j]
        for k in range(m):
            residual[j] -= gram[j, k] * effect[k]
    warm_up, at_size = len(normal) // 10, np.int64(0)  # a literal 0 would compile its callee twice
    for sweep in range(len(normal)):
        share = 1 / (len(normal) - warm_up) if sweep >= warm_up else 0.0
        spare = uniform[sweep, m + n_groups :]
        at_odds, at_size = _draw_grid_point(prior, effect, work, at_size, spare)
        base, size = prior.base_odds[at_odds], prior.sizes[at_size]
        tally.visits[at_odds, at_size] += share
        _draw_levels(prior, effect, base, work, uniform[sweep, m:])
        for g in range(n_groups):
            tally.level[g] += share * level[g]

        for j in range(m):
            log_odds[j] = np.log1p(added[j] / base) if added[j] > 0.0 else 0.0
        for move in range(2, SPARE, 2):
            _move(effect, gram, work, spare[move], spare[move + 1])

        precision = 1 / (HUMP_WIDTH * size) ** 2
        for j in range(m):
            information = gram[j, j]
            own = residual[j] + information * effect[j]
            none, upper, lower, wide = _conditional(own, information, size)
            total = none / (base + added[j]) + upper + lower + wide
            hump_variance, wide_variance = 1 / (information + precision), 1 / (information + 1)
            above, below = (own + size * precision) * hump_variance, (own - size * precision) * hump_variance
            tally.probability[j] += share * (upper + lower + wide) / total
            tally.mean[j] += share * (upper * above + lower * below + wide * own * wide_variance) / total
            chance, value = uniform[sweep, j] * total, 0.0
            if chance < upper + lower:
                value = (above if chance < upper else below) + np.sqrt(hump_variance) * normal[sweep, j]
            elif chance < upper + lower + wide:
                value = own * wide_variance + np.sqrt(wide_variance) * normal[sweep, j]
            _set(j, value, effect, residual, gram)
            tally.draws[max(sweep - warm_up, 0) * len(tally.draws) // (len(normal) - warm_up), j] = value
