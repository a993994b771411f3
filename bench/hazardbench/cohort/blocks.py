"""Omics blocks: several files side by side, and features grouped by file or by prefix."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.cohort.features import as_floats
from hazardbench.cohort.notes import some
from hazardbench.errors import UserError
from hazardbench.files import Matrix
from hazardbench.records import Indices


def partners(ours: pd.DataFrame, theirs: pd.DataFrame, path: Path) -> pd.Series:
    """The position of each of our samples in a further file: the same sample, or else its patient's first tumour."""
    unpaired = theirs["patient"][~theirs["key"].isin(ours["key"])]
    unclear = theirs["key"].duplicated() | theirs.index.isin(unpaired.index[unpaired.duplicated()])
    if (repeats := theirs["sample"][unclear & ~theirs["has_code"]]).size:
        raise UserError(f"{path.name} has several rows for a patient: {some(repeats)}. Choose one with --where.")
    # Of equal keys a dictionary keeps the last.
    rows = list(theirs.sort_values(["tissue", "key"], ascending=False).itertuples())
    same = {row.key: row.Index for row in rows}
    alike = {(row.patient, row.tissue >= 10): row.Index for row in rows}
    return pd.Series([same.get(row.key, alike.get((row.patient, row.tissue >= 10))) for row in ours.itertuples()])


def side_by_side(matrices: Sequence[Matrix], paths: Sequence[Path], known: Collection[str]) -> Matrix:
    """Matrices of the same samples as one.

    A name in several files gets its file's number, as in TP53@2, which a later cohort's file has too, whatever
    it is called. So does a name that a model has `known` in that form.
    """
    counts, known = Counter(name for matrix in matrices for name in matrix.features), set(known)
    stems = [path.name.partition(".")[0] for path in paths]
    origins = {}
    for number, (matrix, stem) in enumerate(zip(matrices, stems, strict=True), 1):
        for name in matrix.features:
            numbered = f"{name}@{number}"
            block = stem if stems.count(stem) == 1 else f"{stem}@{number}"
            origins[numbered if counts[name] > 1 or numbered in known else name] = block
    aliases = {alias: name for matrix in matrices for alias, name in matrix.aliases.items()}
    notes = tuple(note for matrix in matrices for note in matrix.notes)
    X = np.hstack([as_floats(matrix.X) for matrix in matrices])
    return replace(matrices[0], X=X, features=tuple(origins), aliases=aliases, notes=notes, origins=origins)


def find_blocks(features: Sequence[str], prefixes: Sequence[str], origins: Mapping[str, str]) -> dict[str, Indices]:
    """Each block's positions. A feature's block is its longest prefix, or else its file, or else `other`."""
    members: dict[str, list[int]] = {prefix: [] for prefix in prefixes}
    for position, name in enumerate(features):
        members.setdefault(_prefix(name, prefixes) or origins.get(name, "other"), []).append(position)
    if empty := [prefix for prefix in prefixes if not members[prefix]]:
        raise UserError(f"Block {empty[0]!r} is no file, and no feature's name begins so. There are: {some(features)}.")
    return {block: np.array(positions, dtype=np.intp) for block, positions in members.items()}


def bare_names(features: Sequence[str], prefixes: Sequence[str]) -> list[str]:
    """Without their block's prefix or their file's number, as gene sets list them."""
    names = (name.removeprefix(_prefix(name, prefixes)) for name in features)
    return [re.sub(r"@\d+$", "", name) for name in names]


def _prefix(name: str, prefixes: Sequence[str]) -> str:
    return max(filter(name.startswith, prefixes), key=len, default="")
