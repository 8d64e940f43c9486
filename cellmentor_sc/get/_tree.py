"""The features that tell the sides of a tree's splits apart."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from .._arguments import shared_parameters
from .._tree.adata.application import tree_to_show
from .._tree.adata.tables import effect_table


@shared_parameters
def important_features(adata: AnnData, node: str | None = None, *, key: str | None = None) -> pd.DataFrame:
    """List the important features of each split, with their effect sizes in these rows.

    Parameters
    ----------
    {shown_tree}
    node
        The name of an inner node. By default, all.
    {tree_key}

    Returns
    -------
    A row for each `node` and `feature`, the most different in the first cohort first. `higher_in` names the side on
    which it was higher there. `difference` is that side's mean minus the other's, on the first cohort's log scale and
    with outliers clipped, and `cohens_d` is the same in pooled standard deviations. In a validation cohort, both are
    negative if the direction is reversed, and missing for a feature that was not measured. There are no p-values,
    because these very features drew the line.
    """
    return effect_table(tree_to_show(adata, key), node)
