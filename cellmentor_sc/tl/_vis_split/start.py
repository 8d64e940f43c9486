"""Starting a tree."""

from __future__ import annotations

from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._clinical.adata.survival_columns import read_survival
from ..._clinical.survival.coding import EventValue
from ..._data import slots
from ..._data.access import check_writable, obs_column
from ..._data.matrix.scale import AnyValues
from ..._docs import shared_parameters
from ..._tree.adata.columns import Where
from ..._tree.adata.format import N_COMPS
from ..._tree.adata.start import Settings, start
from ..._tree.scaling import LIMIT


@shared_parameters
def vis_split(
    adata: AnnData,
    *,
    mask_var: str | ArrayLike | None = None,
    n_top_genes: int | None = None,
    use_rep: str | None = None,
    keep_spare: bool = False,
    batch_key: str | None = None,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    values: AnyValues | None = None,
    normalize: bool | None = None,
    clip: float | None = LIMIT,
    n_comps: int = N_COMPS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    key_added: str = slots.TREE,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Start a Vis-SPLIT tree, with every row in the one node `"root"`.

    Linear values are logged. Each feature is then centred, all are divided by one pooled standard deviation, and
    outliers are clipped. This scaling is stored, and holds for every node and for later cohorts.

    Parameters
    ----------
    adata
        Patients, samples or cells x genes. A few missing values are allowed, and count as the gene's centre.
    mask_var
        The genes to use, as booleans or the name of such a column of `var`. By default, all.
    n_top_genes
        Keep only this many of those genes: the ones whose logs vary most. Try 500 for a whole transcriptome.
    use_rep
        Split on a matrix of `obsm`, such as `"X_cellmentor"` or `"cellmentor_shares"`, instead of genes. Of
        `"X_cellmentor_lda"`, the last ten columns are left out, since they mean something else in every query.
    keep_spare
        Whether to use a model's spare factors too, which are no type's own.
    batch_key
        The column of `obs` with each row's batch or study. Each batch is centred by itself. One with another mix of
        subtypes keeps that difference, and is refused if it is also on another scale.
    time_key, event_key
        The columns of `obs` with the follow-up time and the status: the defaults of the survival functions.
    event_value
        The status that means an event, if it is not coded in a usual way.
    patient_key
        The column of `obs` that names the patient, if a patient has several rows.
    values
        What the matrix holds: `"linear"`, `"log"`, `"log2"` or `"log10"` (of one plus the value), or `"scaled"`.
        By default, this is judged from the numbers.
    normalize
        Whether to scale each row to the same total. By default, only counts are, in whatever form they come.
    clip
        The largest size of a scaled value, in pooled standard deviations, or `None` for no clipping. By default,
        shares of cells are not clipped.
    n_comps
        The number of principal components of each node.
    layer, use_raw
        Read a layer or `raw` instead of `X`. Of the result of :func:`aggregate_samples`, `layers["balanced"]` is read,
        unless `use_raw=False` asks for `X`.
    gene_symbols
        The column of `var` that names the genes.
    key_added
        The key of the tree in `uns`, and of its leaves in `obs`. An earlier tree of that key is replaced, and
        :func:`undo` brings it back.
    {n_jobs}
    {copy}

    Returns
    -------
    The copy if `copy`, and else `None`. Writes:

    `uns["vis_split"]`
        The tree: its features, scaling and history.
    {tree_columns}
    """
    check_writable(adata, copy=copy)
    survival = _survival_defaults(adata, time_key, event_key, event_value, patient_key)
    settings = Settings(mask_var, n_top_genes, keep_spare, batch_key, values, normalize, clip, n_comps)
    return start(adata, Where(layer, use_raw, gene_symbols, use_rep), settings, survival, key_added, n_jobs, copy)


def _survival_defaults(
    adata: AnnData, time_key: Any, event_key: Any, event_value: EventValue | None, patient_key: str | None
) -> dict[str, Any]:
    given = {"time_key": time_key, "event_key": event_key, "event_value": event_value, "patient_key": patient_key}
    if any(value is not None for value in (time_key, event_key, event_value)):
        read_survival(adata, time_key, event_key, event_value=event_value, patient_key=patient_key)
    elif patient_key is not None:
        obs_column(adata, patient_key, "patient_key")
    if isinstance(event_value, list | tuple | set):
        given["event_value"] = np.array(list(event_value))
    return {name: value for name, value in given.items() if value is not None}
