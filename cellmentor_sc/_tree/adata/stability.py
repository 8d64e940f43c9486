"""Resampling every split of a tree."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..._arguments import Seed, whole_number
from ..._runtime import threads
from ..pca import principal_components
from ..routing import below
from ..stability import resample_split, stability_of_one_cloud
from .open import FEWEST_ROWS, OpenTree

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


def resample_tree(opened: OpenTree, n_resamples: int, rng: Seed) -> TreeStability:
    """Resample each split and its null. One that has no two sides among these rows gets no figures."""
    n_resamples = whole_number("n_resamples", n_resamples, least=10, most=_MOST_RESAMPLES)
    splits = [(node, node.split.divider) for node in opened.tree.root.walk() if node.split is not None]
    if not splits:
        raise ValueError("The tree has no split to test. Make one with `cms.tl.split_node` or `cms.tl.grow_tree`.")
    kept, records = np.ones((n_resamples, opened.adata.n_obs), dtype=bool), {}
    for (node, divider), generator in zip(splits, np.random.default_rng(rng).spawn(len(splits)), strict=True):
        members = opened.members(node)
        records[node.name] = {"size": len(members)} | dict.fromkeys(_FIGURES, np.nan)
        first, margins = below(node.children[0], opened.leaves[members]), opened.margins(divider, members)
        if len(members) < FEWEST_ROWS or first.all() or not first.any() or not np.ptp(margins):
            continue
        count, names = max(_COMPONENTS, int(divider.components.max())), opened.space.features[divider.features]
        with threads(1):
            pca = principal_components(opened.rows, members, divider.features, names, count)
            normal = divider.weights @ pca.loadings
            result = resample_split(pca.scores, normal, first, margins, n_resamples, generator)
            null = stability_of_one_cloud(pca.scores, normal, first.mean(), n_resamples, generator)
        kept[:, members] &= result.kept
        figures = result.agreements.mean(), np.quantile(result.agreements, 0.05), null, result.gap_score
        records[node.name] |= zip(_FIGURES, figures, strict=True)
    table = pd.DataFrame(list(records.values()), index=pd.Index(list(records), name="node"))
    return TreeStability(table, pd.Series(kept.mean(axis=0), index=opened.adata.obs_names, name="stability"))
