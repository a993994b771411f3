"""The one overlap expansion: a column has one latent coefficient in each of its groups (Tang et al. 2019)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsehazard.arrays import Floats, Indices
from sparsehazard.base import Data
from sparsehazard.inputs import find_columns, require

UNGROUPED = "(ungrouped)"


@dataclass(frozen=True)
class Layout:
    """Latent coefficients in blocks: first the unpenalised columns, which may be none, then each group."""

    column: Indices
    """The column of X behind each latent coefficient."""
    bounds: Indices
    """Where each block starts, and the last one ends."""
    names: tuple[Hashable, ...]
    """The groups' names. Group g is block g + 1."""

    @property
    def sizes(self) -> Indices:
        return np.diff(self.bounds)

    def per_latent(self, per_block: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(per_block, self.sizes, axis=-1)

    def sum_copies(self, latent: Floats, n_columns: int) -> Floats:
        used = (latent != 0).nonzero()[0]
        return np.bincount(self.column[used], latent[used], n_columns).astype(np.float64, copy=False)


def make_layout(data: Data, groups: Any = None) -> Layout:
    """`groups` is one label a column, or a mapping from a name to columns, by position or by name.

    Columns in no group, or with a missing label, form one more group. Unpenalised columns leave their groups.
    """
    p = data.X.shape[1]
    penalized = np.ones(p, dtype=bool)
    penalized[data.unpenalized] = False
    members: dict[Hashable, Indices] = {}
    if isinstance(groups, Mapping):
        members = {name: find_columns(f"group {name!r}", items, p, data.names) for name, items in groups.items()}
    elif groups is not None:
        if isinstance(groups, pd.Series) and data.names is not None and data.names.isin(groups.index).all():
            groups = groups[data.names]
        labels = np.asarray(groups, dtype=object)
        require(
            labels.shape == (p,) and all(map(pd.api.types.is_scalar, labels)),
            f"groups must be one label for each of the {p} columns, or a mapping from a name to its columns",
        )
        members = dict(pd.Series(labels).groupby(labels, sort=False).indices)

    ungrouped = penalized.copy()
    for columns in members.values():
        ungrouped[columns] = False
    require(UNGROUPED not in members, f"the group name {UNGROUPED!r} is kept for the columns in no group")
    members[UNGROUPED] = np.flatnonzero(ungrouped)
    members = {name: kept for name, columns in members.items() if (kept := columns[penalized[columns]]).size}
    blocks = [data.unpenalized, *members.values()]
    return Layout(np.concatenate(blocks), np.cumsum([0, *map(len, blocks)]), tuple(members))
