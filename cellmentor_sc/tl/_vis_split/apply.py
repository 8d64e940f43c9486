"""Placing other rows in a tree."""

from __future__ import annotations

from typing import get_args

from anndata import AnnData

from ..._arguments import one_of
from ..._data.access import check_writable
from ..._data.entries import StoredModel
from ..._data.matrix.scale import AnyValues
from ..._docs import shared_parameters
from ..._tree.adata.apply import apply
from ..._tree.adata.columns import Where
from ..._tree.calibration.policy import ScalingName


@shared_parameters
def apply_tree(
    new: AnnData,
    tree: AnnData | StoredModel,
    *,
    scaling: ScalingName | None = None,
    calibrate_on: AnnData | str | None = None,
    batch_key: str | None = None,
    values: AnyValues | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    use_rep: str | None = None,
    key: str | None = None,
    key_added: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Send other patients or cells down a tree.

    Rows from another platform are calibrated first, without assuming the first cohort's mix of subtypes. It is an
    error if the data cannot tell that mix from a shift of the platform, or seem to be of another tissue.

    Genes are matched by name, and those that are missing are predicted from the others.
    The matrix is read in blocks, so it may be backed by a file, lazy or a Dask array.

    Parameters
    ----------
    new
        The rows to place.
    tree
        The AnnData that holds the tree, or the result of :func:`~cellmentor_sc.read_model`.
    scaling
        By default, rows are calibrated only if they seem to be on another scale. `"stored"` never calibrates, so a
        row's leaf does not depend on the other rows. `"cohort"` always does, and estimates the mix of subtypes.
        `"same_mix"` always does, and takes the mix to be the first cohort's. Calibration needs 30 rows.
    calibrate_on
        A cohort that was measured and processed as `new` was. The calibration is learned from it, so `new` may be
        one patient or one subtype. Or a column of `obs` that both cohorts have and that `new` was selected by, such as
        ER status: it gives the mix of subtypes. `tree` must then be the first cohort's AnnData.
    batch_key
        The column of `obs` with batches or studies, each to be judged and calibrated by itself. By default the
        tree's `batch_key`, if `new` has that column.
    values
        What the matrix holds, as in :func:`vis_split`. By default, this is judged from the numbers.
    layer, use_raw, gene_symbols, use_rep
        Where `new` has its values and gene names. By default, where the first cohort had them, or else in `X`.
    key
        The tree's key in `tree`, if it has several.
    key_added
        The key of the result. By default, the tree's.
    {n_jobs}
    {copy}

    Returns
    -------
    The copy if `copy`, and else `None`. Writes:

    {tree_columns}
    `obs["vis_split_outside"]` (rows)
        Whether a row is unlike any of the first cohort. It still gets a leaf, with a certainty of 0, and tests of the
        leaves leave it out.
    `uns["vis_split_application"]`
        The `scaling` and `values` used, the leaves' `shares` here and in the first cohort, the `coverage` of the
        tree's features, the `missing_features`, the `share_outside`, `is_first_cohort`, and what the plots need.
    """
    check_writable(new, copy=copy, argument="new")
    scaling = scaling if scaling is None else one_of("scaling", scaling, get_args(ScalingName))
    if scaling == "same_mix" and isinstance(calibrate_on, str):
        raise ValueError(f"`scaling='same_mix'` and `calibrate_on={calibrate_on!r}` each give a mix. Leave one out.")
    where = Where(layer, use_raw, gene_symbols, use_rep)
    return apply(new, tree, scaling, calibrate_on, batch_key, values, where, key, key_added, n_jobs, copy=copy)
