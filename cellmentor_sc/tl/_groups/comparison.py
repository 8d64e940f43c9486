"""Agreement between two groupings of the same rows."""

from __future__ import annotations

from anndata import AnnData

from ..._data.groups import GroupComparison, cross_tabulate
from ..._messages import warn


def compare_groups(adata: AnnData, key_a: str, key_b: str) -> GroupComparison:
    """Set one grouping beside another, such as a tree's leaves beside a known classification.

    Parameters
    ----------
    adata
        Patients or cells.
    key_a, key_b
        Two columns of `obs`. Rows with a missing value in either are left out, with a warning that counts them.

    Returns
    -------
    A :class:`GroupComparison`, with `table`, `ari` and `nmi`. Nothing is written.
    """
    comparison = cross_tabulate(adata, key_a, key_b)
    if comparison.n_left_out:
        warn(f"Rows left out for a missing value in `obs[{key_a!r}]` or `obs[{key_b!r}]`: {comparison.n_left_out:,}.")
    return comparison
