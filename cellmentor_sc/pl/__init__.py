"""Plots."""

from ._factors import confidence, confusion, factor_genes, factors_by_type, loss_terms, rank_spectrum
from ._groups import compare_groups, survival
from ._split import explore, split_heatmap, split_hierarchy, split_pca

__all__ = [
    "compare_groups",
    "confidence",
    "confusion",
    "explore",
    "factor_genes",
    "factors_by_type",
    "loss_terms",
    "rank_spectrum",
    "split_heatmap",
    "split_hierarchy",
    "split_pca",
    "survival",
]
