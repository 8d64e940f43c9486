"""What the plots of a fit show: the spectrum behind its rank, and the path of its loss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._io import slots, stored
from .._io.annotations import in_memory
from .._io.stored import StoredModel
from .._messages import quoted
from .._nmf.rank import marchenko_pastur_density

_TERM_TITLES = {
    "total": "Total",
    "reconstruction": "Reconstruction",
    "within_class": "Within types",
    "between_class": "Between types (subtracted)",
    "sparsity": "Sparsity",
    "overlap": "Overlap",
}
_EDGES_IN_HISTOGRAM = 1.5


@dataclass(frozen=True)
class SpectrumView:
    """The eigenvalues, largest first, and their histogram beside the law of pure noise."""

    eigenvalues: np.ndarray
    is_counted: np.ndarray
    edge: float
    bin_edges: np.ndarray
    density: np.ndarray
    law: tuple[np.ndarray, np.ndarray]
    noise: str


def spectrum_view(source: AnnData | StoredModel, key: str | None) -> SpectrumView:
    """Return the spectrum of `pp.estimate_rank`, or that of a model which estimated its own rank."""
    entry = _rank_entry(source, key)
    eigenvalues, edge, ratio = entry["eigenvalues"], entry["edge"], entry["aspect_ratio"]
    n_bins = int(np.clip(1.5 * np.sqrt(len(eigenvalues)), 8, 60))
    counts, bin_edges = np.histogram(eigenvalues.clip(0), n_bins, (0, _EDGES_IN_HISTOGRAM * edge))
    places = np.linspace((1 - np.sqrt(ratio)) ** 2, edge, 400)
    return SpectrumView(
        eigenvalues,
        entry["is_localised"],
        edge,
        bin_edges,
        counts / (len(eigenvalues) * np.diff(bin_edges)),
        (places, marchenko_pastur_density(places, ratio)),
        f"{entry['variance_model'].capitalize()} variance, KS {entry['ks_distance']:.3f}",
    )


def loss_view(source: AnnData | StoredModel, key: str | None) -> pd.DataFrame:
    """Return iterations x terms, under their titles, without the terms whose weight is zero."""
    loss = _model(source, key)["loss"][list(_TERM_TITLES)].rename(columns=_TERM_TITLES)
    return loss.loc[:, loss.any()]


def _model(source: AnnData | StoredModel, key: str | None) -> Mapping[str, Any]:
    is_query = isinstance(source, AnnData) and slots.projection(key or slots.MODEL) in source.uns
    if is_query and not stored.stored_keys(source, stored.MODEL):
        raise KeyError(
            "A projected query has no record of the fit. "
            "Pass the reference that `cms.tl.cellmentor` ran on, or the result of `cms.read_model(path)`."
        )
    return stored.find(source, stored.MODEL, key).content


def _rank_entry(source: AnnData | StoredModel, key: str | None) -> Mapping[str, Any]:
    entries = source.uns if isinstance(source, AnnData) else {slots.MODEL: _model(source, None)}
    estimates = {name: entry["rank"] if _has(entry, "W", "rank") else entry for name, entry in entries.items()}
    keys = sorted(name for name, entry in estimates.items() if _has(entry, "eigenvalues", "is_localised"))
    if not keys:
        raise KeyError(
            "No rank has been estimated here. Run `cms.pp.estimate_rank` first, "
            "or fit by `cms.tl.cellmentor` with `n_factors='estimate'`."
        )
    if not key or isinstance(source, StoredModel):
        key = next((name for name in (slots.RANK, slots.MODEL) if name in keys), keys[0] if len(keys) == 1 else None)
    if key not in keys:
        raise KeyError(f"`key={key!r}` names no estimate of the rank. Pass one of these as `key=`: {quoted(keys)}.")
    return in_memory(estimates[key])


def _has(entry: object, *fields: str) -> bool:
    return isinstance(entry, Mapping) and all(field in entry for field in fields)
