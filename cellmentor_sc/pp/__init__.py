"""Preprocessing: the genes and the rank that a CellMentor fit would choose, and orthologues."""

from ._markers import marker_genes
from ._orthologs import orthologs
from ._rank import estimate_rank

__all__ = ["estimate_rank", "marker_genes", "orthologs"]
