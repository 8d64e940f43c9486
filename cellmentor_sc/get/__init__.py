"""Results as tables. Nothing here changes an AnnData."""

from ._factors import factor_genes, usage

__all__ = ["factor_genes", "usage"]
