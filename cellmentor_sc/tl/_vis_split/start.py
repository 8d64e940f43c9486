"""Starting a tree."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._arguments import whole_number
from ..._docs import shared_parameters
from ..._io import slots
from ..._io.access import check_writable, obs_column
from ..._io.matrix.scale import AnyValues
from ..._io.matrix.source import resolve_mask, resolve_source
from ..._io.samples import BALANCED, are_samples, model_of_samples, only_shares
from ..._io.survival_columns import read_survival
from ..._io.tree.columns import representation
from ..._io.tree.format import N_COMPS, TREE_FORMAT, Params, StoredTree
from ..._io.tree.leaves import check_key_free, leaf_colors, write_leaves
from ..._io.tree.open import FEWEST_ROWS
from ..._io.tree.space import fit_space, read_genes, read_representation
from ..._survival.coding import EventValue
from ..._tree.routing import Placement
from ..._tree.scaling import LIMIT
from ..._tree.tree import Tree

_MOST_COMPONENTS = 100


@shared_parameters
def vis_split(
    adata: AnnData,
    *,
    mask_var: str | ArrayLike | None = None,
    use_rep: str | None = None,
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
    use_rep
        Split on a matrix of `obsm`, such as `"X_cellmentor"`, instead of genes.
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
        The key of the tree in `uns`, and of its leaves in `obs`. An earlier tree of that key is replaced.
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

    size_factors = model_id = None
    on_samples = use_rep is None and are_samples(adata)
    if on_samples:
        # Shares such as 1/n and 2/n would pass for normalised counts.
        values = values or "scaled"
        layer = BALANCED if layer is None and use_raw is None else layer
    if use_rep is None:
        source = resolve_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
        features = pd.unique(source.genes[resolve_mask(adata, source, mask_var) & (source.genes != "")])
        reading, size_factors = read_genes(adata, source, features, values, normalize, n_jobs)
        if on_samples and not only_shares(adata, features):
            model_id = model_of_samples(adata)
    else:
        if use_raw or normalize or any(given is not None for given in (mask_var, layer, gene_symbols)):
            raise ValueError(
                f"`use_rep={use_rep!r}` takes the place of the genes, so `mask_var=`, `layer=`, `use_raw=`, "
                "`gene_symbols=` and `normalize=` have nothing to act on. Leave them out."
            )
        columns, model_id = representation(adata, use_rep)
        features, reading = columns.genes, read_representation(adata, columns, values or "scaled", n_jobs)

    params = Params(
        reading.scale.values,
        int(n_comps),
        judged=reading.found.values if use_rep is None and not on_samples else "scaled",
        row_maxima=np.array([reading.statistics.maxima.min(), reading.statistics.maxima.max()]),
        masked=mask_var is not None,
        normalize=normalize,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        use_rep=use_rep,
        model_id=model_id,
        on_samples=on_samples,
    )
    space = fit_space(adata, reading, params, features, size_factors, np.inf if clip is None else float(clip), n_jobs)

    tree = Tree()
    placement = Placement(np.full(adata.n_obs, tree.root.id), np.ones(adata.n_obs))
    uns = {key_added: TREE_FORMAT.encode(StoredTree(space, tree, survival)), slots.application(key_added): None}
    return write_leaves(adata, key_added, tree, placement, leaf_colors(None, key_added, tree, tree), uns, copy=copy)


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
