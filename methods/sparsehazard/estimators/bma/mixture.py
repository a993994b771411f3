"""The prior of two coefficients times exp(b'x - x'Hx / 2): a mixture of normals, in closed form.

`one` and `two` are the coefficients' tables from `Prior.components`. Component c of the pair joins component
c % N_COMPONENTS of the first with c // N_COMPONENTS of the second.
"""

import numpy as np
from numpy.random import Generator

from sparsehazard.estimators.bma.prior import LOG_WEIGHT, MEAN, N_COMPONENTS, VARIANCE
from sparsehazard.kernels.arrays import Floats
from sparsehazard.kernels.jit import exp, leaf

Pair = tuple[float, float]
Symmetric = tuple[float, float, float]
"""A symmetric 2 x 2 matrix: its first diagonal entry, the one off the diagonal, and the second."""


@leaf
def times(h: Symmetric, x: Pair) -> Pair:
    return h[0] * x[0] + h[1] * x[1], h[1] * x[0] + h[2] * x[1]


@leaf
def quadratic(b: Pair, h: Symmetric, x: Pair) -> float:
    hx = times(h, x)
    return x[0] * (b[0] - hx[0] / 2) + x[1] * (b[1] - hx[1] / 2)


@leaf
def _condition(b: Pair, h: Symmetric, mean: Pair, variance: Pair) -> tuple[Pair, Symmetric, float, float]:
    """Multiply independent normals by exp(quadratic). A variance may be 0.

    Returns the product's mean and covariance, and its integral as an exponent and the square of a factor.
    """
    first, second, both = 1 + variance[0] * h[0], 1 + variance[1] * h[2], variance[0] * variance[1] * h[1]
    shrink = 1 / (first * second - both * h[1])
    covariance = variance[0] * second * shrink, -both * shrink, variance[1] * first * shrink
    pull = times(h, mean)
    slope = b[0] - pull[0], b[1] - pull[1]
    step = times(covariance, slope)
    exponent = quadratic(b, h, mean) + (slope[0] * step[0] + slope[1] * step[1]) / 2
    return (mean[0] + step[0], mean[1] + step[1]), covariance, exponent, shrink


@leaf
def weigh_one(b: float, h: float, table: Floats, handicap: float, weights: Floats) -> tuple[float, float]:
    """`weigh_pair` for a lone coefficient. It is most of a scan's work, and so has formulas of its own."""

    def component(c: int) -> Pair:
        mean, variance = table[MEAN, c], table[VARIANCE, c]
        shrink, slope = 1 / (1 + variance * h), b - h * mean
        exponent = mean * (b - h * mean / 2) + slope * slope * variance * shrink / 2
        return exponent + table[LOG_WEIGHT, c] - handicap, np.sqrt(shrink)

    spike, up, down, wide = table[LOG_WEIGHT, 0], component(1), component(2), component(3)
    top = max(spike, up[0], down[0], wide[0])
    weights[0] = 1.0 if top == spike else np.exp(spike - top)
    weights[1] = up[1] * np.exp(up[0] - top)
    weights[2] = down[1] * np.exp(down[0] - top)
    weights[3] = wide[1] * np.exp(wide[0] - top)
    return top, weights[0] + weights[1] + weights[2] + weights[3]


@leaf
def weigh_pair(
    b: Pair, h: Symmetric, one: Floats, two: Floats, handicap: Pair, weights: Floats, exponents: Floats
) -> tuple[float, float]:
    """Weigh the components. Return the log of the weights' unit, and their sum."""
    top, total = -np.inf, 0.0
    for c in range(weights.size):
        v, u = divmod(c, N_COMPONENTS)
        mean, variance = (one[MEAN, u], two[MEAN, v]), (one[VARIANCE, u], two[VARIANCE, v])
        _, _, exponent, weights[c] = _condition(b, h, mean, variance)
        exponents[c] = exponent + one[LOG_WEIGHT, u] + two[LOG_WEIGHT, v]
        exponents[c] -= handicap[0] * (u > 0) + handicap[1] * (v > 0)
        top = max(top, exponents[c])
    for c in range(weights.size):
        weights[c] = np.sqrt(weights[c]) * exp(exponents[c] - top)
        total += weights[c]
    return top, total


@leaf
def draw(b: Pair, h: Symmetric, one: Floats, two: Floats, c: int, rng: Generator) -> Pair:
    """Draw from component c."""
    v, u = divmod(c, N_COMPONENTS)
    mean, variance = (one[MEAN, u], two[MEAN, v]), (one[VARIANCE, u], two[VARIANCE, v])
    centre, covariance, _, _ = _condition(b, h, mean, variance)
    first = np.sqrt(covariance[0]) * rng.standard_normal()
    slope = covariance[1] / covariance[0] if covariance[0] > 0.0 else 0.0
    second = slope * first + np.sqrt(max(covariance[2] - slope * covariance[1], 0.0)) * rng.standard_normal()
    return centre[0] + first, centre[1] + second
