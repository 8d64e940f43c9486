"""Starting a tree."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._arguments import whole_number
from ..._clinical.adata.survival_columns import read_survival
from ..._clinical.survival.coding import EventValue
from ..._data import slots
from ..._data.access import check_writable, obs_column
from ..._data.matrix.scale import AnyValues
from ..._data.matrix.source import resolve_mask, resolve_source
from ..._data.pooling import rounded_range
from ..._data.samples import BALANCED, are_samples, model_of_samples, only_shares
from ..._docs import shared_parameters
from ..._messages import inform
from ..._tree.adata.batches import batches_to_centre
from ..._tree.adata.columns import representation, without_own_axes
from ..._tree.adata.format import N_COMPS, TREE_FORMAT, Params, StoredTree
from ..._tree.adata.leaves import Placement, check_key_free, leaf_colors, write_leaves
from ..._tree.adata.open import FEWEST_ROWS
from ..._tree.adata.restarts import Restarts
from ..._tree.adata.space import fit_space, most_variable, read_genes, read_representation
from ..._tree.scaling import LIMIT
from ..._tree.tree import Tree

_MOST_COMPONENTS = 100


@shared_parameters
def vis_split(
    adata: AnnData,
    *,
    mask_var: str | ArrayLike | None = None,
    n_top_genes: int | None = None,
    use_rep: str | None = None,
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
        Split on a matrix of `obsm`, such as `"X_cellmentor"`, instead of genes. Of `"X_cellmentor_lda"`, the last ten
        columns are left out, since they mean something else in every query.
    batch_key
        The column of `obs` with each row's batch or study. Each batch is centred by itself, which assumes that the
        batches have similar mixes of subtypes.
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
        The largest size of a scaled value, in pooled standard deviations, or `None` for no clipping.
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
    check_key_free(adata, key_added)
    _check_settings(adata, clip, n_comps)
    survival = _survival_defaults(adata, time_key, event_key, event_value, patient_key)
    restarts = Restarts.of(adata, key_added).after_start(adata, key_added)
    n_top_genes = n_top_genes if n_top_genes is None else whole_number("n_top_genes", n_top_genes, least=2)

    size_factors = model_id = None
    on_samples = use_rep is None and are_samples(adata)
    if on_samples:
        # Shares such as 1/n and 2/n would pass for normalised counts.
        values = values or "scaled"
        layer = BALANCED if layer is None and use_raw is None else layer
    if use_rep is None:
        source = resolve_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
        features = pd.unique(source.genes[resolve_mask(adata, source, mask_var) & (source.genes != "")])
        batches = None if batch_key is None else batches_to_centre(adata, batch_key, len(features))
        reading, size_factors = read_genes(adata, source, features, values, normalize, n_jobs)
        if n_top_genes is not None and n_top_genes < len(features):
            features = most_variable(reading, n_top_genes, batches, n_jobs)
            inform(f"Kept the {n_top_genes:,} genes that vary most.")
            reading, size_factors = read_genes(adata, source, features, values, normalize, n_jobs)
        if on_samples and not only_shares(adata, features):
            model_id = model_of_samples(adata)
    else:
        if use_raw or normalize or any(given is not None for given in (mask_var, n_top_genes, layer, gene_symbols)):
            raise ValueError(
                f"`use_rep={use_rep!r}` takes the place of the genes, so `mask_var=`, `n_top_genes=`, `layer=`, "
                "`use_raw=`, `gene_symbols=` and `normalize=` have nothing to act on. Leave them out."
            )
        whole, model_id = representation(adata, use_rep)
        if (columns := without_own_axes(whole, use_rep, model_id)) is not whole:
            inform(
                f"The last columns of `obsm[{use_rep!r}]` are left out, as they are this query's own axes. "
                "To split on them too, copy the matrix to another key of `obsm`; that tree will fit no other query."
            )
        batches = None if batch_key is None else batches_to_centre(adata, batch_key, len(columns.genes))
        features, reading = columns.genes, read_representation(adata, columns, values or "scaled", n_jobs)

    params = Params(
        reading.scale.values,
        int(n_comps),
        judged=reading.found.values if use_rep is None and not on_samples else "scaled",
        row_maxima=rounded_range(reading.statistics.maxima.min(), reading.statistics.maxima.max()),
        masked=mask_var is not None or n_top_genes is not None,
        normalize=normalize,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        use_rep=use_rep,
        model_id=model_id,
        on_samples=on_samples,
        batch_key=batch_key,
    )
    limit = np.inf if clip is None else float(clip)
    space = fit_space(adata, reading, params, features, size_factors, batches, limit, n_jobs)
    if key_added in adata.uns and restarts.earlier:
        inform("A new tree was started. `cms.tl.undo` brings back the earlier one.")

    tree = Tree()
    placement = Placement(np.full(adata.n_obs, tree.root.id), np.full(adata.n_obs, np.nan))
    content = StoredTree(space, tree, survival)
    uns = {key_added: TREE_FORMAT.encode(content), slots.restarts(key_added): restarts.encode()}
    return write_leaves(adata, key_added, content, placement, leaf_colors(None, key_added, tree, tree), uns, copy=copy)


def _check_settings(adata: AnnData, clip: float | None, n_comps: int) -> None:
    if adata.n_obs < FEWEST_ROWS:
        raise ValueError(
            f"`adata` has {adata.n_obs} rows, and a tree needs {FEWEST_ROWS}. "
            "To place a few rows in a tree that exists, use `cms.tl.apply_tree`."
        )
    if clip is not None and not clip >= 2:
        raise ValueError(f"`clip={clip!r}` would flatten ordinary values. Pass 2 or more, or None for no clipping.")
    whole_number("n_comps", n_comps, least=2, most=_MOST_COMPONENTS)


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
