"""Preprocessing: the genes and the rank that a CellMentor fit would choose, and other names for genes."""

from ._genes import map_genes, orthologs
from ._markers import marker_genes
from ._rank import estimate_rank

__all__ = ["estimate_rank", "map_genes", "marker_genes", "orthologs"]
