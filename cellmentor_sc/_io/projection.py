"""Reading back what `tl.project` wrote."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from . import slots
from .annotations import in_memory, obs_column
from .factor_keys import factors_key


@dataclass(frozen=True)
class Projection:
    """The probabilities of a projected AnnData, and which of its cells got a type."""

    key: str
    classes: np.ndarray
    probabilities: np.ndarray
    is_known: np.ndarray
    has_counts: np.ndarray


def read_projection(adata: AnnData, key: str | None) -> Projection:
    """Read the projection under `key`, or else the default or the only one."""
    key = factors_key(adata, key)
    needed = {"uns": slots.projection(key), "obsm": slots.probabilities(key), "obs": slots.label(key)}
    for attribute, name in needed.items():
        if name not in getattr(adata, attribute):
            raise KeyError(
                f"`{attribute}[{name!r}]` is missing. Run `cms.tl.project` first. If you did, it is gone: "
                "`anndata.concat` drops `uns` unless it is given `uns_merge='first'`."
            )
    return Projection(
        key,
        in_memory(adata.uns[needed["uns"]]["classes"]),
        np.asarray(adata.obsm[needed["obsm"]]),
        np.asarray(obs_column(adata, needed["obs"], "key") != slots.UNKNOWN),
        np.asarray(adata.obsm[slots.factors(key)]).any(axis=1),
    )
