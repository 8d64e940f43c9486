"""The genes on which samples are fitted, the types that they cannot part, and what no type accounts for."""

from __future__ import annotations

import re

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

# Ribosomal, mitochondrial and haemoglobin genes, and MALAT1: abundant, and set by the protocol more than by the cells.
TECHNICAL_GENES = re.compile(r"(RP[LS]P?(\d+[AXYL]?\d?|A)|MT-.+|HB[ABDG]\d?(-.+)?|MALAT1)$", re.IGNORECASE)

_MARKERS_PER_TYPE = 50
# In mean genes. It favours abundant markers, which every platform measures well above its background.
_PSEUDOCOUNT = 1.0
# A cosine. Naive and memory CD4 T cells have 0.8, and B cells and plasma cells 0.5 or less.
_ALIKE_ABOVE = 0.7
# Platforms seldom differ by more in a gene, and a shallow row has a count or two of any gene by chance.
_PLATFORM_FOLD, _STRAY_COUNTS = 5, 2


def choose_markers(shares: np.ndarray) -> np.ndarray:
    """Return the positions of the genes in which some type stands out most from the mean of the others."""
    scaled = shares / shares.mean(axis=1, keepdims=True)
    others = (scaled.sum(axis=0) - scaled) / (len(scaled) - 1)
    contrast = (scaled + _PSEUDOCOUNT) / (others + _PSEUDOCOUNT)
    return np.unique(np.argsort(-contrast, axis=1, kind="stable")[:, :_MARKERS_PER_TYPE])


def alike_types(profiles: np.ndarray) -> list[np.ndarray]:
    """Group the types so that all in a group have nearly the same profile, with every marker on its own scale."""
    merges = hierarchy.linkage(profiles / profiles.mean(axis=0), "complete", "cosine")
    groups = hierarchy.fcluster(merges, 1 - _ALIKE_ABOVE, "distance")
    return [np.flatnonzero(groups == group) for group in dict.fromkeys(groups)]


def unexplained(linear: sparse.csr_matrix, shares: np.ndarray) -> np.ndarray:
    """Return the part of each row's total that is far above what even each gene's highest type could supply."""
    values, starts, lengths = np.nan_to_num(linear.data), linear.indptr[:-1], np.diff(linear.indptr)
    totals, units = np.add.reduceat(values, starts), np.minimum.reduceat(np.where(values > 0, values, np.inf), starts)
    ceilings = _PLATFORM_FOLD * shares.max(axis=0)[linear.indices] * np.repeat(totals, lengths)
    return (
        np.add.reduceat(np.maximum(values - ceilings - _STRAY_COUNTS * np.repeat(units, lengths), 0), starts) / totals
    )
