"""Agreement between two groupings of the same rows."""

from __future__ import annotations

from anndata import AnnData

from ..._clinical.adata.comparison import GroupComparison, cross_tabulate
from ..._messages import inform, warn


def compare_groups(adata: AnnData, key_a: str, key_b: str) -> GroupComparison:
    """Set one grouping beside another, such as a tree's leaves beside a known classification.

    Parameters
    ----------
    adata
        Patients or cells.
    key_a, key_b
        Two columns of `obs`. Rows with a missing value in either, and rows that :func:`apply_tree` marked as outside
        the tree, are left out and counted.

    Returns
    -------
    A :class:`GroupComparison`, with `table`, `ari` and `nmi`. Nothing is written.
    """
    comparison, losses, remarks = cross_tabulate(adata, key_a, key_b)
    for loss in losses:
        warn(loss)
    for remark in remarks:
        inform(remark)
    return comparison
