"""Mapping features to gene sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hazardbench.cohort.names import gene_names
from hazardbench.cohort.notes import some
from hazardbench.errors import UserError
from hazardbench.files import read_gene_sets
from hazardbench.records import Indices

MIN_MATCH = 0.05


def map_pathways(
    path: Path, features: Sequence[str], aliases: Mapping[str, str], bare: Sequence[str] | None = None
) -> dict[str, Indices]:
    """The positions of each set's features, matched by name, `bare` name or alias in any case. No set is empty."""
    sets = read_gene_sets(path)
    lookup: dict[str, set[int]] = {}
    for position, name in enumerate(features):
        for gene in gene_names((bare or features)[position]) | {name.upper()}:
            lookup.setdefault(gene, set()).add(position)
    lookup = {alias.upper(): lookup[name.upper()] for alias, name in aliases.items() if name.upper() in lookup} | lookup
    genes = {gene.upper() for members in sets.values() for gene in members}
    matched = len(genes & lookup.keys())
    if matched < MIN_MATCH * min(len(genes), len(features)):
        raise UserError(
            f"Only {matched} of the {len(genes):,} genes in {path.name} ({some(sorted(genes))}) are among "
            f"the features ({some(features)}). Are both symbols, or both Entrez ids?"
        )
    positions = {name: {j for gene in sets[name] for j in lookup.get(gene.upper(), ())} for name in sets}
    return {name: np.array(sorted(found), dtype=np.intp) for name, found in positions.items() if found}
