"""The one overlap expansion: a column has one latent coefficient in each of its groups (Tang et al. 2019)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsehazard.errors import InputError, require
from sparsehazard.inputs.columns import find_columns, in_column_order
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Indices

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


def _read_mapping(groups: Mapping[Hashable, Any], p: int, names: pd.Index | None) -> dict[Hashable, Indices]:
    """Gene sets name genes that were not measured, or that a pipeline has dropped, so those are passed over."""
    if groups and names is not None:
        require(
            not all(key in names and np.isscalar(items) and items != key for key, items in groups.items()),
            "groups must map a group's name to its columns; give a label for each column as pd.Series(groups)",
        )
    members = {name: find_columns(f"group {name!r}", items, p, names, lenient=True) for name, items in groups.items()}
    if names is not None and not any(map(len, members.values())) and any(map(np.size, groups.values())):
        raise InputError(f"no group holds any of X's columns, which have names such as {names[0]!r}")
    return members


def make_layout(data: Data, groups: Any = None) -> Layout:
    """`groups` is one label a column, or a mapping from a name to columns, by position or by name.

    Columns in no group, or with a missing label, form one more group. Unpenalised columns leave their groups.
    """
    p = data.X.shape[1]
    penalized = np.ones(p, dtype=bool)
    penalized[data.unpenalized] = False
    members: dict[Hashable, Indices] = {}
    if isinstance(groups, Mapping):
        members = _read_mapping(groups, p, data.names)
    elif groups is not None:
        labels = np.asarray(in_column_order("groups", groups, data.names), dtype=object)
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
