"""Vis-SPLIT: a tree of splits, made by hand or by suggestion, and its use on other rows."""

from .apply import apply_tree
from .describe import NodePCA, TreeRules, TreeStability, node_pca, tree_code, tree_nodes, tree_rules, tree_stability
from .split import prune_node, redo, rename_node, split_node, undo
from .start import vis_split
from .suggest import SplitSuggestion, grow_tree, suggest_split

__all__ = [
    "NodePCA",
    "SplitSuggestion",
    "TreeRules",
    "TreeStability",
    "apply_tree",
    "grow_tree",
    "node_pca",
    "prune_node",
    "redo",
    "rename_node",
    "split_node",
    "suggest_split",
    "tree_code",
    "tree_nodes",
    "tree_rules",
    "tree_stability",
    "undo",
    "vis_split",
]
