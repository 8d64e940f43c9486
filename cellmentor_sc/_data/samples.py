"""What a tree must know of the result of `tl.aggregate_samples`."""

import numpy as np
from anndata import AnnData

from .access import in_memory, table

RECORD = "aggregate_samples"
BALANCED = "balanced"
N_CELLS = "n_cells"
KIND = "kind"
SHARE, FACTOR, SPARE, PROGRAM = "share", "factor", "spare", "program"


def are_samples(adata: AnnData) -> bool:
    """Recognise aggregated cells, also after `concat` has dropped their record in `uns`."""
    return BALANCED in adata.layers and N_CELLS in adata.obs.columns


def model_of_samples(adata: AnnData) -> str | None:
    """Return the id of the model or the programs whose usage was aggregated, or `None` if there is no record."""
    return in_memory(adata.uns.get(RECORD, {}).get("model_id"))


def only_shares(adata: AnnData, features: np.ndarray) -> bool:
    """Tell whether all `features` are shares of cell types, which mean the same under any model."""
    var = table(adata.var)
    return KIND in var.columns and bool((var[KIND][var.index.isin(features)] == SHARE).all())
