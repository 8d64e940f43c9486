"""Plots."""

from ._comparison import compare_groups
from ._confidence import confidence
from ._confusion import confusion
from ._description import describe_groups
from ._diagnostics import loss_terms, rank_spectrum
from ._evidence import evidence
from ._factors import factor_genes, factors_by_type
from ._hazard_ratios import hazard_ratios
from ._links import label_links
from ._programs import programs
from ._shares import shares
from ._survival import survival
from ._vis_split import explore, split_heatmap, split_hierarchy, split_pca

__all__ = [
    "compare_groups",
    "confidence",
    "confusion",
    "describe_groups",
    "evidence",
    "explore",
    "factor_genes",
    "factors_by_type",
    "hazard_ratios",
    "label_links",
    "loss_terms",
    "programs",
    "rank_spectrum",
    "shares",
    "split_heatmap",
    "split_hierarchy",
    "split_pca",
    "survival",
]
