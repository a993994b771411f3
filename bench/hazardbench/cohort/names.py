"""The same feature under another file's name for it, and under its own in messages."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from hazardbench.cohort.samples import canonical
from hazardbench.records import Indices
from sparsehazard import InputError

_VERSION = re.compile(r"(ENS[A-Z]*\d{11})\.\d+")
_SYNONYMS = re.compile(r"\s*///\s*")


def gene_names(name: str) -> set[str]:
    """The genes that a name stands for, in capitals: both of A///B, and an Ensembl id without its version."""
    return set(_SYNONYMS.split(_VERSION.sub(r"\1", name.upper())))


def _exact(name: str) -> set[str]:
    return {name}


def _as_in_r(name: str) -> set[str]:
    return {re.sub(r"[^\w.]", ".", re.sub(r"^(?![^\W\d_]|\.(?!\d))", "X", name))}


def _loose(name: str) -> set[str]:
    return {canonical(name)}


# R's spelling is applied to one side only, since it writes CD4+ and CD4- alike.
_SPELLINGS: list[tuple[Callable[[str], set[str]], Callable[[str], set[str]]]] = [
    (_exact, _exact),
    (_as_in_r, _exact),
    (_exact, _as_in_r),
    (_loose, _loose),
    (gene_names, gene_names),
]


def match_features(wanted: Sequence[str], present: Sequence[str]) -> Indices:
    """Each wanted name's position among those present, or -1 where there is none or a doubt.

    Names match as they are, then as R rewrites them or in another case, then by their genes. A match is
    one to one: a name that two could mean, on either side, matches neither.
    """
    found = np.full(len(wanted), -1, dtype=np.intp)
    unmatched, free = set(range(len(wanted))), set(range(len(present)))
    for of_wanted, of_present in _SPELLINGS:
        if not unmatched:
            break
        positions: dict[str, set[int]] = {}
        for j in free:
            for key in of_present(present[j]):
                positions.setdefault(key, set()).add(j)
        options = {i: {j for key in of_wanted(wanted[i]) for j in positions.get(key, ())} for i in unmatched}
        claims = Counter(j for candidates in options.values() for j in candidates)
        for i, candidates in options.items():
            if len(candidates) == 1 and claims[min(candidates)] == 1:
                found[i] = min(candidates)
        unmatched = {i for i in unmatched if not options[i]}
        free -= claims.keys()
    return found


@contextmanager
def naming_features(names: Sequence[str], columns: Sequence[int] | Indices) -> Iterator[None]:
    """Steps get bare arrays, which are faster than frames. Put the feature's name into their messages."""
    try:
        yield
    except InputError as error:
        if not names:
            raise
        message = re.sub(r"column (\d+) \(from 0\)", lambda at: repr(names[columns[int(at[1])]]), str(error))
        raise InputError(message) from None
