"""Tools."""

from ._deconvolve import deconvolve
from ._groups import GroupComparison, SurvivalResult, aggregate_samples, compare_groups, describe_groups, survival
from ._labels import audit_labels, label_clusters, project, project_embedding
from ._models import cellmentor, extend_model, harmonize_labels, label_from_markers
from ._programs import programs
from ._vis_split import (
    NodePCA,
    SplitSuggestion,
    TreeRules,
    TreeStability,
    apply_tree,
    grow_tree,
    node_pca,
    prune_node,
    redo,
    rename_node,
    split_node,
    suggest_split,
    tree_code,
    tree_nodes,
    tree_rules,
    tree_stability,
    undo,
    vis_split,
)

__all__ = ["cellmentor", "extend_model", "harmonize_labels", "label_from_markers"]
__all__ += ["audit_labels", "deconvolve", "label_clusters", "programs", "project", "project_embedding"]
__all__ += ["GroupComparison", "SurvivalResult", "aggregate_samples", "compare_groups", "describe_groups", "survival"]
__all__ += ["apply_tree", "grow_tree", "prune_node", "redo", "rename_node", "split_node", "undo", "vis_split"]
__all__ += ["node_pca", "suggest_split", "tree_code", "tree_nodes", "tree_rules", "tree_stability"]
__all__ += ["NodePCA", "SplitSuggestion", "TreeRules", "TreeStability"]
