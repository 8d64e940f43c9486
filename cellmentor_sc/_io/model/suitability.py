"""Whether a model suits a query: by its genes beforehand, and by its labels afterwards."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._messages import inform, quoted, warn
from .. import slots
from ..matrix.source import Source
from ..stored.entries import StoredModel
from .format import NamedModel

FEWEST_GENES = 20

_SHALLOW_BELOW = 0.25
_FEWEST_CELLS = 10
_NEARLY_ALL = 0.9
_SLIVER = 0.02


def measured_genes(query: AnnData, source: Source, model: NamedModel, reference: AnnData | StoredModel) -> np.ndarray:
    """Mark the model's genes that the query has, unless so few match that the names must be of another kind."""
    measured = np.isin(np.arange(len(model.genes)), source.positions(model.genes))
    n_found, n_genes = int(measured.sum()), len(measured)
    summary = f"{n_found:,} of the model's {n_genes:,} genes are among the query's"
    if 2 * n_found < n_genes:
        advice = source.mismatch_advice(model.genes)
        if not advice and isinstance(reference, AnnData):
            advice = source.refit_advice(reference, model.genes)
        if query.obs_names.isin(model.genes).sum() > max(2 * n_found, FEWEST_GENES):
            advice = "The genes are in its rows, where the cells belong: pass `query.T`."
        if advice or n_found < FEWEST_GENES:
            raise ValueError(
                f"Only {summary} (model: {quoted(model.genes[~measured][:2])}; query: {quoted(source.genes[:2])}). "
                + (advice or f"It takes {FEWEST_GENES}. If the names are of another kind, pass `gene_symbols=`.")
            )
    if model.model.anchors.linear[:, measured].nnz == 0:
        raise ValueError(f"Only {summary}, and the reference expresses none of those. Use a query with more genes.")
    if n_found < n_genes:
        inform(f"{summary}. The others count as unmeasured.")
    return measured


def warn_of_poor_fit(
    n_genes: np.ndarray, labels: pd.Categorical, typical_genes: float, class_sizes: np.ndarray
) -> None:
    """Warn of empty or shallow cells, and of a query that the reference does not suit."""
    is_known = np.asarray(labels != slots.UNKNOWN)
    has_counts = n_genes > 0
    if not has_counts.all():
        warn(f"Cells with no counts on the model's genes, kept as Unknown with zero factors: {(~has_counts).sum():,}.")
    if not has_counts.any():
        return
    if (detected := np.median(n_genes[has_counts])) < _SHALLOW_BELOW * typical_genes:
        warn(
            f"The query's cells show a median of {detected:,.0f} of the model's genes, and the reference's "
            f"{typical_genes:,.0f}. They are much shallower or from another tissue, so expect low confidence and "
            f"many Unknown labels ({1 - is_known.mean():.0%})."
        )
    elif has_counts.sum() < _FEWEST_CELLS:
        return
    elif is_known[has_counts].mean() < 0.5:
        warn(
            f"{1 - is_known.mean():.0%} of the cells are Unknown. Is the reference from the same tissue and species, "
            "and does the query have enough of its genes?"
        )
    elif (rare := _rare_types_only(labels[is_known], class_sizes)) is not None:
        warn(
            f"Nearly all labels are of types that are rare in the reference: {quoted(rare)}. Unless the query was "
            "sorted for those, it is from another tissue, and they are only its nearest relatives."
        )


def _rare_types_only(labels: pd.Categorical, class_sizes: np.ndarray) -> pd.Index | None:
    """Return the types that hold nearly all of `labels`, if they are a sliver of the reference."""
    counts = np.bincount(labels.codes, minlength=len(class_sizes))
    leading = np.argsort(-counts / class_sizes)
    leading = leading[: np.searchsorted(np.cumsum(counts[leading]), _NEARLY_ALL * len(labels)) + 1]
    return labels.categories[leading] if class_sizes[leading].sum() < _SLIVER * class_sizes.sum() else None
