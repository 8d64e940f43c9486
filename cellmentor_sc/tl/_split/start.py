"""Starting a tree."""

from __future__ import annotations

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from ..._io import slots, stored
from ..._io.annotations import check_writable, obs_column
from ..._io.blocks import stack
from ..._io.source import Source, resolve_mask, resolve_source
from ..._io.survival_columns import read_survival
from ..._io.tree_cache import Loaded, cached
from ..._io.tree_columns import gene_columns, representation
from ..._io.tree_format import Depth, Params, Space, StoredTree, to_entry
from ..._io.tree_logs import ToLogs, stated_values
from ..._io.tree_reader import Reading, report_oddities
from ..._io.tree_values import LOGS, Values
from ..._messages import logger
from ..._runtime import threads
from ..._survival.coding import EventValue
from ..._tree.pca import principal_components
from ..._tree.profile import fit_profile
from ..._tree.routing import Placement
from ..._tree.scaling import LIMIT, even_sample, fit_scaling, quantiles
from ..._tree.tree import Tree
from ._open import FEWEST_ROWS, digest, leaf_colors, pca_question, write_leaves

N_COMPS = 10
_MOST_COMPONENTS = 100


def vis_split(
    adata: AnnData,
    *,
    mask_var: str | ArrayLike | None = None,
    use_rep: str | None = None,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    values: Values | None = None,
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
        Read a layer or `raw` instead of `X`.
    gene_symbols
        The column of `var` that names the genes.
    key_added
        The key of the tree in `uns`, and of its leaves in `obs`. An earlier tree of that key is replaced.
    n_jobs
        The number of threads. By default, one for each core.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    The copy if `copy`, and else `None`. Writes:

    `uns["vis_split"]`
        The tree: its features, scaling and history.
    `obs["vis_split"]` (rows)
        The name of each row's leaf.
    `obs["vis_split_certainty"]` (rows)
        From 0, on a dividing line, to 1, far from all of them.
    `uns["vis_split_colors"]` (leaves)
        The colour of each leaf.
    """
    check_writable(adata, copy=copy)
    check_key_free(adata, key_added)
    _check_settings(adata, clip, n_comps)
    survival = _survival_defaults(adata, time_key, event_key, event_value, patient_key)

    depth = model_id = None
    if use_rep is None:
        source = resolve_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
        features = pd.unique(source.genes[resolve_mask(adata, source, mask_var) & (source.genes != "")])
        _check_width(features)
        reading, depth = _read_genes(adata, source, features, values, normalize, n_jobs)
    else:
        if use_raw or normalize or any(given is not None for given in (mask_var, layer, gene_symbols)):
            raise ValueError(
                f"`use_rep={use_rep!r}` takes the place of the genes, so `mask_var=`, `layer=`, `use_raw=`, "
                "`gene_symbols=` and `normalize=` have nothing to act on. Leave them out."
            )
        columns, features, model_id = representation(adata, use_rep)
        _check_width(features)
        census = columns.census(n_jobs)
        columns.check(census, adata.obs_names)
        to_logs = ToLogs(stated_values(values or "scaled", census), None, columns.copies, len(features))
        reading = Reading(columns, census, to_logs)

    params = Params(
        reading.to_logs.values,
        int(n_comps),
        judged=reading.census.judge()[0] if use_rep is None else "scaled",
        row_maxima=np.array([reading.census.survey.maxima.min(), reading.census.survey.maxima.max()]),
        masked=mask_var is not None,
        normalize=normalize,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        use_rep=use_rep,
        model_id=model_id,
    )
    space = _fit_space(adata, reading, params, features, depth, np.inf if clip is None else float(clip), n_jobs)
    logger.info("Started a tree on %d features of `%s`: %s values.", len(features), reading.columns.slot, params.values)
    report_oddities(reading)

    tree = Tree()
    placement = Placement(np.full(adata.n_obs, tree.root.id), np.ones(adata.n_obs))
    uns = {key_added: to_entry(StoredTree(space, tree, survival)), slots.application(key_added): None}
    return write_leaves(adata, key_added, tree, placement, leaf_colors(None, key_added, tree, tree), uns, copy=copy)


def check_key_free(adata: AnnData, key: str) -> None:
    """Refuse a `key_added` that would overwrite something of the user's own."""
    stored.check_free(adata, key, stored.TREE)
    ours = key in adata.uns or slots.application(key) in adata.uns or slots.certainty(key) in adata.obs.columns
    if key in adata.obs.columns and not ours and key != slots.TREE:
        raise ValueError(f"`obs[{key!r}]` exists, and no tree wrote it. Pass another `key_added=`.")


def _check_settings(adata: AnnData, clip: float | None, n_comps: int) -> None:
    if adata.n_obs < FEWEST_ROWS:
        raise ValueError(
            f"`adata` has {adata.n_obs} rows, and a tree needs {FEWEST_ROWS}. "
            "To place a few rows in a tree that exists, use `cms.tl.apply_tree`."
        )
    if clip is not None and not clip >= 2:
        raise ValueError(f"`clip={clip!r}` would flatten ordinary values. Pass 2 or more, or None for no clipping.")
    if not isinstance(n_comps, Integral) or not 2 <= n_comps <= _MOST_COMPONENTS:
        raise ValueError(f"`n_comps={n_comps!r}` must be a whole number from 2 to {_MOST_COMPONENTS}.")


def _check_width(features: np.ndarray) -> None:
    if len(features) < 2:
        raise ValueError(f"A tree needs at least two named features, and there are {len(features)}. Select more.")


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


def _read_genes(
    adata: AnnData,
    source: Source,
    features: np.ndarray,
    values: Values | None,
    normalize: bool | None,
    n_jobs: int | None,
) -> tuple[Reading, Depth | None]:
    """Decide how the genes become logs. Counts are normalised over all genes, also those that are no features."""
    genes = pd.unique(np.concatenate([features, source.genes[source.genes != ""]]))
    columns = gene_columns(source, genes)
    census = columns.census(n_jobs)
    found, are_counts = census.judge()
    if normalize is None:
        normalize = are_counts and (values in {None, found} or {values, found} <= LOGS)
    if not normalize and len(genes) > len(features):
        columns = gene_columns(source, features)
        census = columns.census(n_jobs)
        found = census.judge()[0]
    columns.check(census, adata.obs_names)

    values = stated_values(values or found, census)
    if normalize and (values == "scaled" or census.survey.is_negative.any()):
        raise ValueError("`normalize=True`, but scaled or negative values have no total. Leave `normalize=` out.")
    to_logs = ToLogs(values, census.usual_total if normalize else None, columns.copies, len(features))
    if not normalize:
        return Reading(columns, census, to_logs), None
    sums = np.sum(list(columns.map(partial(_gene_sums, to_logs), n_jobs=n_jobs, task="Normalising")), axis=0)
    return Reading(columns, census, to_logs), Depth(genes, sums / max(np.count_nonzero(census.n_values), 1))


def _gene_sums(to_logs: ToLogs, block: sparse.csr_matrix) -> np.ndarray:
    linear = to_logs.linear(block)
    return np.bincount(linear.indices, np.fmax(linear.data, 0), minlength=linear.shape[1])


def _fit_space(
    adata: AnnData,
    reading: Reading,
    params: Params,
    features: np.ndarray,
    depth: Depth | None,
    limit: float,
    n_jobs: int | None,
) -> Space:
    logs = stack(list(reading.columns.map(reading.to_logs, n_jobs=n_jobs, task="Reading")))
    scaling = fit_scaling(logs, limit)
    if not scaling.spread > 1e-9 * np.abs(scaling.centre).max():
        raise ValueError(f"All rows of `{reading.columns.slot}` are the same, so there is nothing to split.")
    measured = reading.to_logs.measured
    targets = scaling.of_table(quantiles(logs[even_sample(reading.census.sizes)])).astype(np.float32)
    loaded = Loaded(scaling(logs, measured), measured)
    del logs

    rows, positions = loaded.rows, np.arange(len(features))
    with threads(n_jobs) as pool:
        root = principal_components(rows, rows.everyone, positions, features, params.n_comps, pool)
    loaded.remember(pca_question(rows.everyone, positions), lambda: root)
    space_id = digest(scaling.centre, np.array([scaling.spread, limit, params.n_comps]), features.astype(str))
    cached(adata, reading.columns, space_id, lambda: loaded)
    return Space(space_id, params, features, depth, scaling, targets, fit_profile(rows, root))
