"""PLINK's binary genotypes."""

from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.errors import UserError
from hazardbench.files.matrix import Matrix
from hazardbench.files.opening import GIB, reading

_UNUSED = ("cm_position", "allele_2")


def read_bed(path: Path) -> Matrix:
    """Counts of each variant's first allele, one byte each.

    A feature is named `variant_allele`, as in a .raw file, so that a cohort that counts the other allele
    is never scored with the wrong sign. A variant without an id is named by its position.
    """
    try:
        from bed_reader import open_bed
    except ImportError as error:
        raise UserError('PLINK bed files need an extra: pip install "hazardbench[genotypes]".') from error

    with reading(path, GIB), open_bed(path, properties=dict.fromkeys(_UNUSED), num_threads=1) as bed:
        variants = zip(bed.sid, bed.chromosome, bed.bp_position, bed.allele_1, strict=True)
        first_place: dict[str, int] = {}
        for place, (name, chromosome, position, allele) in enumerate(variants):
            first_place.setdefault(f"{f'{chromosome}:{position}' if name == '.' else name}_{allele}", place)
        X = bed.read(np.s_[:, list(first_place.values())], dtype="int8", order="C")  # Folds take rows from it.
        repeated = bed.sid_count - len(first_place)
        notes = (f"Set aside {repeated:,} variants that repeat a name.",) if repeated else ()
        about = pd.DataFrame({"FID": bed.fid, "IID": bed.iid})
        return Matrix(X, tuple(bed.iid.tolist()), tuple(first_place), notes=notes, about=about)
