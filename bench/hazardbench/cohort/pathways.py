"""Mapping features to gene sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hazardbench.cohort.notes import some
from hazardbench.errors import UserError
from hazardbench.files import read_gene_sets
from hazardbench.records import Indices

MIN_MATCH = 0.05


def map_pathways(path: Path, features: Sequence[str], aliases: Mapping[str, str]) -> dict[str, Indices]:
    """The positions of each set's features, matched by name or alias in any case. Empty sets are left out."""
    sets = read_gene_sets(path)
    exact = {name: position for position, name in enumerate(features)}
    lookup = {alias.upper(): exact[name] for alias, name in aliases.items() if name in exact}
    lookup |= {name.upper(): position for name, position in exact.items()}
    genes = {gene.upper() for members in sets.values() for gene in members}
    matched = len(genes & lookup.keys())
    if matched < MIN_MATCH * min(len(genes), len(features)):
        raise UserError(
            f"Only {matched} of the {len(genes):,} genes in {path.name} ({some(sorted(genes))}) are among "
            f"the features ({some(features)}). Are both symbols, or both Entrez ids?"
        )
    positions = {name: {lookup[g] for g in map(str.upper, sets[name]) if g in lookup} for name in sets}
    return {name: np.array(sorted(found), dtype=np.intp) for name, found in positions.items() if found}
