"""Results as tables. Nothing here changes an AnnData."""

from ._factors import factor_genes, usage
from ._labels import clusters, evidence, label_links, probabilities, validation
from ._tree import important_features

__all__ = ["clusters", "evidence", "label_links", "probabilities", "validation"]
__all__ += ["factor_genes", "important_features", "usage"]
