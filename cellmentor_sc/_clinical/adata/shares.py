"""The shares of cell types that `tl.deconvolve` wrote, as the variables of a test."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data import slots
from ..._data.access import table
from ..._data.fingerprints import check_fingerprint, fingerprints


def share_tables(adata: AnnData) -> dict[str, str]:
    """Give the `key_added` of each entry of `obsm` that holds shares or their sums, the default one first."""
    keys = [slots.SHARES, *(key for key in adata.obsm if "shares" in dict(fingerprints(adata, key)))]
    return {name: key for key in keys for name in (key, slots.merged(key)) if hasattr(adata.obsm.get(name), "columns")}


def read_shares(adata: AnnData, keys: list[str]) -> tuple[list[str], dict[str, pd.Series]]:
    """Return `keys`, with a table's name replaced by its types, and the values of those that are shares.

    A type's bare name means the first table that has it, unless it is a column of `obs`. Any is `"table/type"` too.
    """
    places: dict[str, tuple[str, str]] = {}
    types: dict[str, list[str]] = {}
    for key in (tables := share_tables(adata)):
        for column in adata.obsm[key].columns:
            name = f"{key}/{column}" if column in places or column in adata.obs.columns else column
            places[name] = places[f"{key}/{column}"] = key, column
            types.setdefault(key, []).append(name)
    names = list(dict.fromkeys(name for key in keys for name in types.get(key, [key])))
    shares = {}
    for name in filter(places.__contains__, names):
        key, column = places[name]
        check_fingerprint(adata, tables[key])
        shares[name] = pd.Series(table(adata.obsm[key][[column]])[column].to_numpy(float, na_value=np.nan), name=name)
    return names, shares
