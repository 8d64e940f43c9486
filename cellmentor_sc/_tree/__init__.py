"""Vis-SPLIT: scaling, node PCA, dividers, the tree, suggestions and rules."""
