"""Reading back what `tl.project` wrote."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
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
        in_memory(adata.uns[needed["uns"]].get("classes", np.array([]))),
        np.asarray(adata.obsm[needed["obsm"]]),
        np.asarray(obs_column(adata, needed["obs"], "key") != slots.UNKNOWN),
    )


def checked_probabilities(adata: AnnData, projection: Projection) -> np.ndarray:
    """Return the probabilities, zero for cells with no counts, unless their columns are not the recorded types."""
    probabilities, best_match = projection.probabilities, slots.best_match(projection.key)
    is_sound = len(projection.classes) == probabilities.shape[1]
    if is_sound and best_match in adata.obs.columns:
        recorded = pd.Index(projection.classes).get_indexer(
            pd.Index(obs_column(adata, best_match, "key"), dtype=object)
        )
        is_sound = bool(((recorded < 0) | (recorded == probabilities.argmax(axis=1))).all())
    if not is_sound:
        raise ValueError(
            f"`obsm[{slots.probabilities(projection.key)!r}]` disagrees with `obs[{best_match!r}]`, as after an edit, "
            "or `anndata.concat` of cells that different models have labelled. Run `cms.tl.project` again."
        )
    return probabilities * np.asarray(adata.obsm[slots.factors(projection.key)]).any(axis=1, keepdims=True)
