"""How well a tree holds when its cohort is resampled."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import whole_number
from ..._docs import shared_parameters
from ..._runtime import threads
from ..._tree.adata.open import FEWEST_ROWS, OpenTree
from ..._tree.pca import principal_components
from ..._tree.routing import below
from ..._tree.stability import Resampled, resample_split, stability_of_one_cloud
from ..._tree.tree import Node, Split

_COMPONENTS = 50
_MOST_RESAMPLES = 1000
_FIGURES = ("stability", "lower", "null", "gap_score")


@dataclass(frozen=True)
class TreeStability:
    """The result of :func:`tree_stability`.

    Attributes
    ----------
    splits
        A row for each split, by the name of its node. `size` is the number of rows. `stability` is the mean adjusted
        Rand index between the split and its versions in the resamples: 1 if it always comes back, and 0 for chance.
        `lower` is the 5th percentile of that index. `null` is the stability of the same cut through one Gaussian cloud
        with the node's covariance: a split that is no more stable is no sign of subtypes. `gap_score` is above 0.1 if
        the line runs through a gap, and not through a continuum.
    rows
        For each row of the data, the share of the resamples in which it reaches its own leaf.
    """

    splits: pd.DataFrame
    rows: pd.Series = field(repr=False)


@shared_parameters
def tree_stability(
    adata: AnnData,
    *,
    n_resamples: int = 100,
    key: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> TreeStability:
    """Test whether each split comes back in bootstrap resamples, and find the borderline patients.

    In each resample, a node's PCA is computed again. A line through a gap moves to the sparsest place of that gap.
    Any other line is drawn at the same angle to the new PCs, and cuts off the same share of the rows.

    Parameters
    ----------
    adata
        Holds a tree with at least one split.
    n_resamples
        The number of resamples, up to 1,000.
    {tree_key}
    {rng}
    {n_jobs}

    Returns
    -------
    A table of the splits, and a share for each row. Nothing is written.
    """
    opened = OpenTree.find(adata, key, n_jobs)
    n_resamples = whole_number("n_resamples", n_resamples, least=10, most=_MOST_RESAMPLES)
    splits = [(node, node.split) for node in opened.tree.root.walk() if node.split is not None]
    if not splits:
        raise ValueError("The tree has no split to test. Make one with `cms.tl.split_node` or `cms.tl.grow_tree`.")
    kept, records = np.ones((n_resamples, adata.n_obs), dtype=bool), {}
    for (node, split), generator in zip(splits, np.random.default_rng(rng).spawn(len(splits)), strict=True):
        members = opened.members(node)
        records[node.name] = {"size": len(members)} | dict.fromkeys(_FIGURES, np.nan)
        if found := _resampled(opened, node, split, n_resamples, generator):
            result, null = found
            kept[:, members] &= result.kept
            figures = result.agreements.mean(), np.quantile(result.agreements, 0.05), null, result.gap_score
            records[node.name] |= zip(_FIGURES, figures, strict=True)
    table = pd.DataFrame(list(records.values()), index=pd.Index(list(records), name="node"))
    return TreeStability(table, pd.Series(kept.mean(axis=0), index=adata.obs_names, name="stability"))


def _resampled(
    opened: OpenTree, node: Node, split: Split, n_resamples: int, rng: np.random.Generator
) -> tuple[Resampled, float] | None:
    """Resample one split and its null, unless so few of its rows are left that it has no two sides."""
    members, divider = opened.members(node), split.divider
    first, margins = below(node.children[0], opened.leaves[members]), opened.margins(divider, members)
    if len(members) < FEWEST_ROWS or first.all() or not first.any() or not np.ptp(margins):
        return None
    count, names = max(_COMPONENTS, int(divider.components.max())), opened.space.features[divider.features]
    with threads(1):
        pca = principal_components(opened.rows, members, divider.features, names, count)
        normal = divider.weights @ pca.loadings
        result = resample_split(pca.scores, normal, first, margins, n_resamples, rng)
        return result, stability_of_one_cloud(pca.scores, normal, first.mean(), n_resamples, rng)
