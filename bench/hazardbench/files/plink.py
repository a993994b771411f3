"""PLINK's binary genotypes."""

from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.errors import UserError
from hazardbench.files.matrix import Matrix
from hazardbench.files.opening import GIB, reading


def read_bed(path: Path) -> Matrix:
    """Counts of each variant's first allele, one byte each.

    A feature is named `variant_allele`, as in a .raw file, so that a cohort that counts the other allele
    is never scored with the wrong sign. A variant without an id is named by its position.
    """
    try:
        from bed_reader import open_bed
    except ImportError as error:
        raise UserError('PLINK bed files need an extra: pip install "hazardbench[genotypes]".') from error

    with reading(path, GIB), open_bed(path, num_threads=1) as bed:
        fields = bed.sid, bed.chromosome, bed.bp_position, bed.allele_1
        variants = zip(*(field.tolist() for field in fields), strict=True)
        names = pd.Index(
            f"{f'{chromosome}:{position}' if name == '.' else name}_{allele}"
            for name, chromosome, position, allele in variants
        )
        repeated = names.duplicated()
        X = bed.read(np.s_[:, ~repeated], dtype="int8", order="C")  # Rows are what is taken from it.
        notes = (f"Set aside {repeated.sum():,} variants that repeat a name.",) if repeated.any() else ()
        about = pd.DataFrame({"FID": bed.fid, "IID": bed.iid})
        return Matrix(X, tuple(bed.iid.tolist()), tuple(names[~repeated].tolist()), notes=notes, about=about)
