"""Penalties. The solver asks one thing of them: the value, and the slopes at the current coefficients.

Each is concave in the sizes |b_j| and the group norms ||b_g||, so its tangent there is a weighted sparse group
lasso that lies above it (Zou and Li 2008). A step that lowers the tangent lowers the penalty.
"""

from typing import NamedTuple

import numpy as np

from sparsehazard.inputs.checks import check_number
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import inner, leaf

LINEAR, MCP, SCAD = range(3)


class Form(NamedTuple):
    """The penalty sum_j rho(|b_j|; lambda f_j) + sum_g rho(||b_g||; lambda w_g), for factors f and w."""

    shape: int = LINEAR
    gamma: float = 0.0
    """rho is flat beyond gamma * lambda."""
    ridge: float = 0.0
    """Adds lambda * ridge * f_j * b_j^2 / 2."""
    composite: bool = False
    """Instead, rho of each group's sum of rho(|b_j|): the composite MCP of Breheny and Huang (2009)."""


def concave_form(name: str, gamma: float) -> Form:
    """The form that users call "lasso", "mcp", "scad" or "cmcp"."""
    shape = {"lasso": LINEAR, "mcp": MCP, "scad": SCAD, "cmcp": MCP}[name]
    check_number("gamma", gamma, 2.001 if shape == SCAD else 1.001)
    return Form(shape, float(gamma), composite=name == "cmcp")


class Weights(NamedTuple):
    """A number for each coefficient and one for each block: a penalty's factors, or its slopes."""

    single: Floats
    block: Floats


@inner
def _rho(form: Form, size: float, lam: float) -> tuple[float, float]:
    """The value and the slope at `size`."""
    if form.shape == LINEAR or (form.shape == SCAD and size <= lam):
        return lam * size, lam
    size = min(size, form.gamma * lam)
    if form.shape == MCP:
        return lam * size - size * size / (2 * form.gamma), max(lam - size / form.gamma, 0.0)
    bend = (size - lam) / (form.gamma - 1)
    return lam * size - bend * (size - lam) / 2, max(lam - bend, 0.0)


@inner
def tangent(
    form: Form, lam: float, coef: Floats, bounds: Indices, sizes: Indices, factors: Weights, slopes: Weights
) -> float:
    """Return the penalty and set its slopes. Block g is coef[bounds[g]:bounds[g + 1]], of sizes[g] in all."""
    if form.composite:
        lam = np.sqrt(lam)  # the slope at zero is the product of two, and grpreg calls that product lambda
    total = 0.0
    for g in range(sizes.size):
        block = slice(bounds[g], bounds[g + 1])
        b, factor, slope = coef[block], factors.single[block], slopes.single[block]
        inner = square = ridge = 0.0
        for j in range(b.size):
            value, slope[j] = _rho(form, abs(b[j]), lam * factor[j])
            inner += value
            square += b[j] * b[j]
            ridge += factor[j] * b[j] * b[j]
        if form.composite:
            inner, outer = _rho(Form(MCP, max(sizes[g] * form.gamma * lam / 2, 1e-300), 0.0, False), inner, lam)
            for j in range(b.size):
                slope[j] *= outer
        value, slopes.block[g] = _rho(form, np.sqrt(square), lam * factors.block[g])
        total += inner + value + lam * form.ridge * ridge / 2
    return total


@inner
def soft(value: float, threshold: float) -> float:
    return np.copysign(max(abs(value) - threshold, 0.0), value)


@leaf
def penalty(
    form: Form, lam: float, coef: Floats, bounds: Indices, sizes: Indices, factors: Weights, slopes: Weights
) -> float:
    """`tangent`, for a caller in Python."""
    return tangent(form, lam, coef, bounds, sizes, factors, slopes)
