"""Which genes characterise a factor."""

from __future__ import annotations

import numpy as np


def gene_scores(basis: np.ndarray) -> np.ndarray:
    """Return genes x factors: each gene's share of a factor, times the log of that over its share of all factors.

    By weight alone, the genes that every cell expresses would lead most factors.
    """
    shares = basis / (basis.sum(axis=0, dtype=np.float64) + 1e-30) + 1e-30
    return shares * np.log(shares / shares.mean(axis=1, keepdims=True))
