"""Plots of a CellMentor model, its factors and its labels."""

from .confidence import confidence
from .confusion import confusion
from .genes import factor_genes
from .loss import loss_terms
from .rank import rank_spectrum
from .usage import factors_by_type

__all__ = ["confidence", "confusion", "factor_genes", "factors_by_type", "loss_terms", "rank_spectrum"]
