"""Which genes characterise a factor."""

from __future__ import annotations

import numpy as np


def gene_scores(basis: np.ndarray, typical_usage: np.ndarray) -> np.ndarray:
    """Return genes x factors: each gene's share of a factor, times the log of that over its share of a typical cell.

    By weight alone, the genes that every cell expresses would lead most factors.
    """
    profiles = np.column_stack([basis, basis @ typical_usage]) + 1e-30
    shares = profiles / profiles.sum(axis=0)
    return shares[:, :-1] * np.log(shares[:, :-1] / shares[:, -1:])
