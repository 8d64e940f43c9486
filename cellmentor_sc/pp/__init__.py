"""Preprocessing: the genes and the rank that a CellMentor fit would choose."""

from ._markers import marker_genes
from ._rank import estimate_rank

__all__ = ["estimate_rank", "marker_genes"]
