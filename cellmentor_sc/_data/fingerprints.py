"""The id that a result carries with its rows, so that rows from two models or trees are never read as one."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from . import slots
from .access import obs_column

_REMEDIES = {
    "model": "Run `cms.tl.project` on the joined cells",
    "tree": "Remove the leaves with `del adata.obs[{key!r}]`, and run `cms.tl.apply_tree` or `cms.tl.vis_split`",
    "programs": "Run `cms.tl.programs` on the joined cells",
    "shares": "Run `cms.tl.deconvolve` on the joined rows",
}


def fingerprint_column(key: str, source: str, source_id: str, n_rows: int) -> dict[str, pd.Categorical]:
    """Return the column of `obs` that goes with a result. `source` is "model", "tree", "programs" or "shares"."""
    column = pd.Categorical.from_codes(np.zeros(n_rows, dtype=np.int8), pd.Index([f"{source} {source_id}"]))
    return {slots.fingerprint(key): column}


def fingerprints(adata: AnnData, key: str) -> list[tuple[str, str]]:
    """Return the kind and the id of each source of the rows' results under `key`."""
    if slots.fingerprint(key) not in adata.obs.columns:
        return []
    found = (str(text).partition(" ") for text in obs_column(adata, slots.fingerprint(key), "key").dropna().unique())
    return [(source, source_id) for source, _, source_id in found if source in _REMEDIES]


def check_fingerprint(adata: AnnData, key: str, recorded_id: str | None = None) -> None:
    """Refuse results under `key` that are from several sources, or from another than the one on record in `uns`."""
    found = fingerprints(adata, key)
    if len(found) > 1 or (found and recorded_id not in {None, found[0][1]}):
        source = found[0][0]
        noun = {"model": "model", "tree": "tree", "programs": "set of programs", "shares": "model"}[source]
        cause = f"more than one {noun}" if len(found) > 1 else f"another {noun} than the one that `uns` describes"
        raise ValueError(
            f"The results under {key!r} are from {cause} (see `obs[{slots.fingerprint(key)!r}]`), as after "
            "`anndata.concat` of objects that were analysed apart. The same name or column may then mean different "
            f"things in different rows. {_REMEDIES[source].format(key=key)}."
        )


def check_one_source(adata: AnnData, column: str) -> None:
    """Refuse a column of `obs` that several models or trees have written parts of."""
    for key in {column[:at] for at, letter in enumerate(column + "_") if letter == "_"}:
        if column in {key, slots.certainty(key), *slots.projection_columns(key)}:
            check_fingerprint(adata, key)
