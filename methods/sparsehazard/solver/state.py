"""Where each fold of a solver stands."""

from typing import NamedTuple

from sparsehazard.kernels.arrays import Floats, Indices, Mask, Singles


class State(NamedTuple):
    """Where each fold stands. Every array has one row or entry a fold."""

    coef: Floats
    refined: Floats
    refined_eta: Floats
    """The coefficients and eta after the last sweep: nearer the solution, but not checked. Guesses start there."""
    earlier: Floats
    earlier_eta: Floats
    """The refined point one step back along the path."""
    gradient: Floats
    """Minus the loss's gradient in each latent coefficient, to single precision, when it was last screened."""
    drift: Floats
    screened_at: Floats
    """How far the residuals have moved in all, and how far they had when each gradient was screened."""
    screened: Singles
    """The residuals up to which `drift` counts, as `arrays.padded` lays them out."""
    member: Mask
    """The working sets."""
    visit: Indices
    visit_block: Indices
    """The order in which a sweep visits the coefficients of each block, and the blocks. One row may serve all."""
    eta: Floats
    residual: Floats
    """Minus the loss's gradient in eta."""
    pl: Floats
    violation: Floats
    sweeps: Indices
