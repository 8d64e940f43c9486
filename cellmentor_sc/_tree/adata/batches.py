"""The batches of a tree's rows."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data.obs import Labels, read_batches
from ..._data.pooling import FEWEST_POOLED
from ..._messages import inform, quoted
from .format import FeatureSpace

_MOST_CENTRES = 5_000_000


def checked_batches(adata: AnnData, batch_key: str | None, n_features: int) -> Labels:
    """Read batches, each of which will need a number for every feature. Without a key there is one, with no name."""
    if batch_key is None:
        return Labels(np.array([""], dtype=object), np.zeros(adata.n_obs, dtype=int))
    batches = read_batches(adata, batch_key)
    if len(batches.names) * n_features > _MOST_CENTRES:
        raise ValueError(
            f"`batch_key={batch_key!r}` has {len(batches.names):,} batches, and with {n_features:,} features the limit "
            f"is {_MOST_CENTRES // n_features:,}. Merge some batches, or use fewer genes."
        )
    return batches


def batches_to_centre(adata: AnnData, batch_key: str, n_features: int) -> Labels:
    """Read the batches of a first cohort. Those too small for a centre of their own get the code -1."""
    batches = checked_batches(adata, batch_key, n_features)
    is_large = np.bincount(batches.codes) >= FEWEST_POOLED
    if not is_large.any():
        raise ValueError(
            f"`batch_key={batch_key!r}` has no batch of {FEWEST_POOLED} rows or more, so centring each would remove "
            "the differences between rows. Pass a column of larger groups."
        )
    if not is_large.all():
        inform(f"Batches of fewer than {FEWEST_POOLED} rows are not corrected: {quoted(batches.names[~is_large])}.")
    return batches.only(is_large[batches.codes])


def known_batches(names: np.ndarray, space: FeatureSpace) -> np.ndarray:
    """Return the position of each name among the first cohort's batches, or -1."""
    known = pd.Index([] if space.batches is None else space.batches, dtype=object)
    return known.get_indexer(pd.Index(names, dtype=object))


def own_batches(adata: AnnData, space: FeatureSpace) -> np.ndarray | None:
    """Return the batch of each of a tree's own rows, if it has batches."""
    if space.params.batch_key is None:
        return None
    batches = read_batches(adata, space.params.batch_key)
    return known_batches(batches.names, space)[batches.codes]
