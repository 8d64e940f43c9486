"""From linear rows to shares of cells: the markers, the types that they cannot part, and what no type accounts for."""

import re

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

from .regression import Regression

# Ribosomal, mitochondrial and haemoglobin genes, and MALAT1: abundant, and set by the protocol more than by the cells.
TECHNICAL_GENES = re.compile(r"(RP[LS]P?(\d+[AXYL]?\d?|A)|MT-.+|HB[ABDG]\d?(-.+)?|MALAT1)$", re.IGNORECASE)

_MARKERS_PER_TYPE = 50
# In mean genes. It favours abundant markers, which every platform measures well above its background.
_PSEUDOCOUNT = 1.2
# A cosine. Naive and memory CD4 T cells have 0.8, and the two kinds of monocytes 0.55.
_ALIKE_ABOVE = 0.7
# Platforms seldom differ by more in a gene, and a shallow row has a count or two of any gene by chance.
_PLATFORM_FOLD, _STRAY_COUNTS = 5, 2


def choose_markers(shares: np.ndarray) -> np.ndarray:
    """Return the positions of the genes in which some type stands out most from the mean of the others."""
    scaled = shares / shares.mean(axis=1, keepdims=True)
    others = (scaled.sum(axis=0) - scaled) / (len(scaled) - 1)
    contrast = (scaled + _PSEUDOCOUNT) / (others + _PSEUDOCOUNT)
    return np.unique(np.argsort(-contrast, axis=1, kind="stable")[:, :_MARKERS_PER_TYPE])


class Deconvolver:
    """A function of linear rows, on the genes of `shares` (types x genes). It learns their platform from `sample`."""

    def __init__(self, shares: np.ndarray, library_sizes: np.ndarray, sample: sparse.csr_matrix) -> None:
        self.markers, self._ceilings = choose_markers(shares), (shares / shares.sum(axis=1, keepdims=True)).max(axis=0)
        levels, values = shares[:, self.markers].mean(axis=1), sample[:, self.markers].toarray()
        self._signature, self._per_cell = shares[:, self.markers] / levels[:, None], levels * library_sizes
        if not (has_markers := (values > 0).any(axis=1)).any():
            raise ValueError("The samples are zero on all the model's markers. Are they of its tissue and species?")
        self._regression = Regression.learn(self._signature, values[has_markers])

    def __call__(self, linear: sparse.csr_matrix) -> np.ndarray:
        """Return each type's share of the cells, and last what is unexplained. A row with no marker has neither."""
        values, result = linear[:, self.markers].toarray(), np.full((linear.shape[0], len(self._per_cell) + 1), np.nan)
        if len(rows := np.flatnonzero((values > 0).any(axis=1))):
            cells = self._regression(values[rows]) / self._per_cell
            result[rows] = np.column_stack([cells / cells.sum(axis=1, keepdims=True), self._unexplained(linear[rows])])
        return result

    def alike_types(self) -> list[np.ndarray]:
        """Group the types so that all in a group have nearly the same profile, with every marker on its own scale."""
        merges = hierarchy.linkage(self._signature / self._signature.mean(axis=0), "complete", "cosine")
        groups = hierarchy.fcluster(merges, 1 - _ALIKE_ABOVE, "distance")
        return [np.flatnonzero(groups == group) for group in dict.fromkeys(groups)]

    def _unexplained(self, linear: sparse.csr_matrix) -> np.ndarray:
        """Return the part of each row's total that is far above what even each gene's highest type could supply."""
        values, starts, lengths = np.fmax(linear.data, 0), linear.indptr[:-1], np.diff(linear.indptr)
        totals = np.add.reduceat(values, starts)
        units = np.minimum.reduceat(np.where(values > 0, values, np.inf), starts)
        values -= np.repeat(_PLATFORM_FOLD * totals, lengths) * self._ceilings[linear.indices]
        values -= np.repeat(_STRAY_COUNTS * units, lengths)
        return np.add.reduceat(values.clip(0), starts) / totals
