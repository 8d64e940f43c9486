"""Vis-SPLIT on arrays: scaling, node PCA, dividers, the tree, suggestions and rules."""
