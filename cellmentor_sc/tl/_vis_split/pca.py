"""The PCA of a node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._docs import shared_parameters
from ..._tree.adata.open import OpenTree


@dataclass(frozen=True)
class NodePCA:
    """The principal components of one node.

    Attributes
    ----------
    scores
        The node's rows x PCs, in the order of `adata`.
    loadings
        Features x PCs. The largest loading of each PC is positive.
    variance_ratio
        Each PC's share of the variance within the node.
    rows
        The position in `adata` of each row of `scores`.
    """

    scores: np.ndarray = field(repr=False)
    loadings: pd.DataFrame = field(repr=False)
    variance_ratio: np.ndarray
    rows: np.ndarray = field(repr=False)


@shared_parameters
def node_pca(
    adata: AnnData,
    node: str,
    *,
    features: Sequence[str] | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
) -> NodePCA:
    """Compute the PCA of the rows in a node, on the tree's scaled values.

    Parameters
    ----------
    {tree_adata}
    node
        The name of a leaf or of an inner node.
    features
        The features to use. By default, all of the tree's.
    {tree_key}
    {n_jobs}

    Returns
    -------
    The scores, loadings and shares of variance. Nothing is written.
    """
    opened = OpenTree.find(adata, key, n_jobs)
    found = opened.tree.node(node)
    pca = opened.pca(found, features)
    names = [f"PC{number + 1}" for number in range(pca.count)]
    loadings = pd.DataFrame(pca.loadings, index=opened.space.features[pca.features], columns=names, copy=True)
    return NodePCA(pca.scores.copy(), loadings, pca.variance_ratio, opened.members(found))
