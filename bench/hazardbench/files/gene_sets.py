"""GMT files: a set's name, a description and its genes on each line, separated by tabs."""

from pathlib import Path

from hazardbench.errors import UserError
from hazardbench.files.opening import GIB, open_text, reading


def read_gene_sets(path: Path) -> dict[str, list[str]]:
    """Each set's genes. Lines that share a name make one set."""
    sets: dict[str, list[str]] = {}
    with reading(path, GIB), open_text(path) as lines:
        for line in lines:
            cells = [cell.strip().strip('"') for cell in line.split("\t")]
            if genes := [gene for gene in cells[2:] if gene]:
                sets.setdefault(cells[0], []).extend(genes)
    if not sets:
        raise UserError(f"{path} holds no gene set. A line needs a name, a description and genes, with tabs.")
    return sets
