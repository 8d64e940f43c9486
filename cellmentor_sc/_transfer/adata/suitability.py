"""Whether a model suits a query: by its genes beforehand, and by its labels afterwards."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import KDTree

from ..._data.matrix.source import Source
from ..._messages import counted, inform, quoted, warn
from ..labels import REASONS, PerCell
from .format import NamedModel

FEWEST_GENES = 20

_FEWEST_CELLS = 10
_NEARLY_ALL = 0.9
_SLIVER = 0.02
# No single cell shows so many genes, or so large a share of a thousand or more.
_BULK_GENES, _BULK_SHARE = 11_000, 0.85
_SPOTS_TO_LOOK_AT, _GRID_TOLERANCE = 5000, 0.03


def measured_genes(query: AnnData, source: Source, model: NamedModel, reference: object) -> np.ndarray:
    """Mark the profiles' genes that the query has, unless so few match that the names must be of another kind."""
    profiles = model.model.profiles
    measured = np.isin(np.arange(len(model.profile_genes)), source.positions(model.profile_genes))
    measured &= profiles.is_expressed | model.model.in_basis
    genes, found = model.profile_genes[profiles.priority > 0], measured[profiles.priority > 0]
    n_found, n_genes = int(found.sum()), len(genes)
    summary = f"{n_found:,} of the model's {n_genes:,} genes are among the query's"
    if 2 * n_found < n_genes:
        advice = source.mismatch_advice(genes)
        if not advice and isinstance(reference, AnnData):
            advice = source.refit_advice(reference, genes)
        if query.obs_names.isin(genes).sum() > max(2 * n_found, FEWEST_GENES):
            advice = "The genes are in its rows, where the cells belong: pass `query.T`."
        if advice or n_found < FEWEST_GENES:
            raise ValueError(
                f"Only {summary} (model: {quoted(genes[~found][:2])}; query: {quoted(source.genes[:2])}). "
                + (advice or f"It takes {FEWEST_GENES}. If the names are of another kind, pass `gene_symbols=`.")
            )
    if not (measured & profiles.is_expressed & (profiles.priority > 0)).any():
        raise ValueError(f"Only {summary}, and the reference expresses none of those. Use a query with more genes.")
    return measured


def report_labels(query: AnnData, model: NamedModel, found: PerCell, measured: np.ndarray) -> None:
    """Sum up a projection in a line, and warn of empty or shallow cells and of a query that the model does not suit."""
    is_known, has_counts = found["reasons"] < 0, found["best"] >= 0
    reasons = zip(np.bincount(found["reasons"][~is_known], minlength=len(REASONS)), REASONS, strict=True)
    why = ", ".join(f"{count:,} {reason}" for count, reason in reasons if count)
    n_types = len(pd.unique(model.label_tree.paths[found["best"][is_known], found["levels"][is_known]]))
    coverage = measured[model.model.in_basis].mean()
    inform(
        f"Labelled {is_known.sum():,} of {counted(len(is_known), 'cell')} with {counted(n_types, 'label')}"
        + (f"; Unknown: {why}" if why else "")
        + f". The query has {coverage:.0%} of the model's {len(model.genes):,} markers."
    )
    if not has_counts.all():
        warn(f"Cells with no counts on the model's genes, kept as Unknown with zero factors: {(~has_counts).sum():,}.")
    if not has_counts.any():
        return
    n_genes = np.median(found["n_genes"][has_counts])
    is_bulk = n_genes > min(_BULK_GENES, _BULK_SHARE * max(measured.sum(), 1000))
    if is_bulk or _lie_on_a_grid(query):
        sign = (
            f"show a median of {n_genes:,.0f} of the model's genes" if is_bulk else "lie on a grid in `obsm['spatial']`"
        )
        warn(
            f"The rows {sign}, as {'bulk samples' if is_bulk else 'spots'} do. One label is wrong for a mixture of "
            "cells: `cms.tl.deconvolve` gives the share of each type."
        )
    elif found["is_shallow"][has_counts].mean() > 0.5:
        warn(
            f"The query's cells show a median of {n_genes:,.0f} of the model's "
            "genes. They are much shallower than the reference's, or from another tissue, so expect low confidence and "
            f"many Unknown labels ({1 - is_known.mean():.0%})."
        )
    elif has_counts.sum() < _FEWEST_CELLS:
        return
    elif is_known[has_counts].mean() < 0.5:
        warn(
            f"{1 - is_known.mean():.0%} of the cells are Unknown. Is the reference from the same tissue and species, "
            "and does the query have enough of its genes?"
        )
    elif len(rare := _rare_types_only(found["best"][is_known], model.model.profiles.sizes)):
        warn(
            f"Nearly all labels are of types that are rare in the reference: {quoted(model.classes[rare])}. Unless the "
            "query was sorted for those, it is from another tissue, and they are only its nearest relatives."
        )


def _lie_on_a_grid(query: AnnData) -> bool:
    """Tell spots from cells in space: most are equally far from the nearest."""
    if "spatial" not in query.obsm or query.n_obs < _FEWEST_CELLS:
        return False
    places = np.asarray(query.obsm["spatial"][:_SPOTS_TO_LOOK_AT])
    if places.ndim != 2 or places.dtype.kind not in "iuf" or not np.isfinite(places).all():
        return False
    places = np.unique(places, axis=0)
    distances = KDTree(places).query(places, 2)[0][:, 1]
    return (
        len(places) >= _FEWEST_CELLS and np.mean(np.abs(distances / np.median(distances) - 1) < _GRID_TOLERANCE) > 0.5
    )


def _rare_types_only(types: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return those that hold nearly all of `types`, if they are a sliver of the reference, and else none."""
    counts = np.bincount(types, minlength=len(sizes))
    leading = np.argsort(-counts / sizes)
    leading = leading[: np.searchsorted(np.cumsum(counts[leading]), _NEARLY_ALL * len(types)) + 1]
    return leading if sizes[leading].sum() < _SLIVER * sizes.sum() else leading[:0]
