"""The views of a Vis-SPLIT tree."""

from .explore import explore
from .heatmap import split_heatmap
from .hierarchy import split_hierarchy
from .pca import split_pca

__all__ = ["explore", "split_heatmap", "split_hierarchy", "split_pca"]
