"""Tools."""

from ._cellmentor import audit_labels, cellmentor, label_clusters, project, project_embedding
from ._groups import GroupComparison, SurvivalResult, aggregate_samples, compare_groups, describe_groups, survival
from ._programs import programs
from ._vis_split import (
    NodePCA,
    SplitSuggestion,
    TreeRules,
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
    undo,
    vis_split,
)

__all__ = [
    "GroupComparison",
    "NodePCA",
    "SplitSuggestion",
    "SurvivalResult",
    "TreeRules",
    "aggregate_samples",
    "apply_tree",
    "audit_labels",
    "cellmentor",
    "compare_groups",
    "describe_groups",
    "grow_tree",
    "label_clusters",
    "node_pca",
    "programs",
    "project",
    "project_embedding",
    "prune_node",
    "redo",
    "rename_node",
    "split_node",
    "suggest_split",
    "survival",
    "tree_code",
    "tree_nodes",
    "tree_rules",
    "undo",
    "vis_split",
]
