"""Results as tables. Nothing here changes an AnnData."""

from ._factors import factor_genes, usage
from ._tree import important_features

__all__ = ["factor_genes", "important_features", "usage"]
