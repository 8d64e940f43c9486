"""Preprocessing: the genes and the rank that a CellMentor fit would choose, and other names for genes."""

from ._fit import estimate_rank, marker_genes
from ._genes import map_genes, orthologs

__all__ = ["estimate_rank", "map_genes", "marker_genes", "orthologs"]
