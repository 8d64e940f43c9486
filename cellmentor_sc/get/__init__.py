"""Results as tables. Nothing here changes an AnnData."""

from ._evidence import evidence
from ._factors import factor_genes, usage
from ._labels import clusters, probabilities, validation
from ._links import label_links
from ._tree import important_features

__all__ = [
    "clusters",
    "evidence",
    "factor_genes",
    "important_features",
    "label_links",
    "probabilities",
    "usage",
    "validation",
]
