"""Where each fold of a solver stands."""

from typing import NamedTuple

from sparsehazard.kernels.arrays import Floats, Indices, Mask


class State(NamedTuple):
    """Where each fold stands. Every array has one row or entry a fold."""

    coef: Floats
    earlier: Floats
    earlier_eta: Floats
    """The coefficients and eta one step back along the path."""
    gradient: Floats
    """Minus the loss's gradient in each latent coefficient, to single precision."""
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
