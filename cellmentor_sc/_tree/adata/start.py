"""Starting a tree: choosing and reading its features, and writing its root."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._arguments import AnyValues, Matrix, whole_number
from ..._data import slots
from ..._data.matrix.gene_names import current_symbols
from ..._data.matrix.source import resolve_mask, resolve_source
from ..._data.privacy import rounded_range
from ..._data.samples import BALANCED, are_samples, model_of_samples, only_shares
from ..._messages import inform, quoted
from ..scaling import LIMIT
from ..tree import Tree
from .batches import batches_to_centre
from .columns import Where, representation, shares_id, without_own_axes, without_spares
from .format import TREE_FORMAT, Params, StoredTree
from .leaves import Placement, check_key_free, leaf_colors, write_leaves
from .open import FEWEST_ROWS
from .restarts import Restarts
from .space import fit_space, most_variable, read_genes, read_representation

_MOST_COMPONENTS = 100
_GENE_OR_PROBE_ID = re.compile(r"ENS[A-Z]*G\d{6}|[NX][MR]_\d|ILMN_\d|A_\d\d_P\d|.+_at$")
_NAMES_LOOKED_AT = 200


@dataclass(frozen=True)
class Settings:
    """The arguments of `vis_split` that choose the features and their scale."""

    mask_var: str | ArrayLike | None
    n_top_genes: int | None
    keep_spare: bool
    batch_key: str | None
    values: AnyValues | None
    normalize: bool | None
    clip: float | None
    n_comps: int


def start(
    adata: AnnData, where: Where, settings: Settings, survival: dict[str, Any], key: str, n_jobs: int | None, copy: bool
) -> AnnData | None:
    """Do the work of `vis_split`."""
    layer, use_raw, gene_symbols, use_rep = vars(where).values()
    mask_var, n_top_genes, keep_spare, batch_key, values, normalize, clip, n_comps = vars(settings).values()
    check_key_free(adata, key)
    if adata.n_obs < FEWEST_ROWS:
        raise ValueError(
            f"`adata` has {adata.n_obs} rows, and a tree needs {FEWEST_ROWS}. "
            "To place a few rows in a tree that exists, use `cms.tl.apply_tree`."
        )
    if clip is not None and not clip >= 2:
        raise ValueError(f"`clip={clip!r}` would flatten ordinary values. Pass 2 or more, or None for no clipping.")
    whole_number("n_comps", n_comps, least=2, most=_MOST_COMPONENTS)
    restarts = Restarts.of(adata, key).after_start(adata, key)
    n_top_genes = n_top_genes if n_top_genes is None else whole_number("n_top_genes", n_top_genes, least=2)

    size_factors = model_id = None
    on_samples = use_rep is None and are_samples(adata)
    if on_samples:
        # Shares such as 1/n and 2/n would pass for normalised counts.
        values = values or "scaled"
        layer = BALANCED if layer is None and use_raw is None else layer
    if use_rep is None:
        source = resolve_source(adata, Matrix(layer, use_raw, gene_symbols))
        _check_not_transposed(adata.obs_names, source.genes)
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
        if not keep_spare and len((own := without_spares(columns)).genes) < len(columns.genes):
            inform(
                "The spare factors, which are no type's own, are left out. To split on them, pass `keep_spare=True`."
            )
            columns = own
        # Shares have no outliers. Beside many rare types, clipping would flatten the common ones.
        clip = None if clip == LIMIT and shares_id(adata, use_rep) else clip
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
    if key in adata.uns and restarts.earlier:
        inform("A new tree was started. `cms.tl.undo` brings back the earlier one.")

    tree = Tree()
    placement = Placement(np.full(adata.n_obs, tree.root.id), np.full(adata.n_obs, np.nan))
    content = StoredTree(space, tree, survival)
    uns = {key: TREE_FORMAT.encode(content), slots.restarts(key): restarts.encode()}
    return write_leaves(adata, key, content, placement, leaf_colors(None, key, tree, tree), uns, copy=copy)


def _check_not_transposed(rows: pd.Index, genes: np.ndarray) -> None:
    if _are_genes(rows) and not _are_genes(genes):
        raise ValueError(
            f"The rows are named like genes ({quoted(rows[:3])}) and the columns are not ({quoted(genes[:3])}), but "
            "a tree splits the rows. Pass `adata.T`."
        )


def _are_genes(names: pd.Index | np.ndarray) -> bool:
    some = [str(name).partition("|")[0] for name in names[:: len(names) // _NAMES_LOOKED_AT + 1]]
    if np.mean([bool(_GENE_OR_PROBE_ID.match(name)) for name in some]) > 0.5:
        return True
    # C1, C2 and C3 are genes too, but a panel's names do not all begin alike, as samples and barcodes do.
    is_varied = len({name[:1] for name in some if not name.isdecimal()} - set("ACGT")) > 2
    return is_varied and bool(np.mean(current_symbols(np.array(some, dtype=object)) != "") > 0.5)
