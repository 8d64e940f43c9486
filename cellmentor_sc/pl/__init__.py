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

__all__ = ["confidence", "confusion", "evidence", "label_links", "shares"]
__all__ += ["factor_genes", "factors_by_type", "loss_terms", "programs", "rank_spectrum"]
__all__ += ["compare_groups", "describe_groups", "hazard_ratios", "survival"]
__all__ += ["explore", "split_heatmap", "split_hierarchy", "split_pca"]
