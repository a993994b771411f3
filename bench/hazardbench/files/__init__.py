"""Readers for users' files. They know formats, and nothing of outcomes or models."""

from hazardbench.files.gene_sets import read_gene_sets
from hazardbench.files.matrix import Matrix
from hazardbench.files.plink import read_bed
from hazardbench.files.tables import SURVSET, read_table, sheet_names

__all__ = ["SURVSET", "Matrix", "read_bed", "read_gene_sets", "read_table", "sheet_names"]
