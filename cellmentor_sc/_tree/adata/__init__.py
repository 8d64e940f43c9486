"""Vis-SPLIT's side of an AnnData: the features, the open tree, its leaves and the stored format."""
