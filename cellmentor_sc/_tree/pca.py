"""The leading principal components of some rows, without making them dense."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from .rows import Rows

# Up to this many rows or features, a full decomposition is quicker than ARPACK.
_FEW = 256


@dataclass(frozen=True)
class Components:
    """A PCA of some rows on the features at the positions `features`."""

    features: np.ndarray
    centre: np.ndarray
    loadings: np.ndarray
    variances: np.ndarray
    total_variance: float
    scores: np.ndarray

    @property
    def count(self) -> int:
        """The number of components."""
        return len(self.variances)

    @property
    def variance_ratio(self) -> np.ndarray:
        """Each component's share of the variance."""
        return self.variances / max(self.total_variance, np.finfo(float).tiny)


def principal_components(
    rows: Rows, members: np.ndarray, features: np.ndarray, names: np.ndarray, count: int
) -> Components:
    """Find up to `count` components, each with its largest loading positive. `names` are those of `features`."""
    if len(features) < len(rows.background):
        rows = rows.keep(features)
    # Centring takes the background out, so the stored part has the same components.
    stored, count = rows.of(members).astype(np.float64), min(count, len(features), len(members) - 1)
    if len(members) <= _FEW:
        stored, solver = stored.toarray(), "full"
    else:
        solver = "covariance_eigh" if len(features) <= _FEW else "arpack"
    centre = rows.means(members)
    total = (rows.squared_norms(members).sum() - len(members) * centre @ centre) / (len(members) - 1)
    if solver == "arpack" and total < 1e-12 * (1 + centre @ centre):
        # ARPACK cannot start on rows that are all the same.
        loadings, variances = np.eye(len(features), count), np.zeros(count)
    else:
        with np.errstate(invalid="ignore", divide="ignore"):
            pca = PCA(count, svd_solver=solver, random_state=0).fit(stored)
        loadings, variances = pca.components_.T, pca.explained_variance_

    # Two features alone have loadings of equal size, so near ties go to the first name.
    by_name = np.argsort(names)
    largest = by_name[np.abs(loadings[by_name]).round(9).argmax(axis=0)]
    loadings = loadings * np.sign(loadings[largest, np.arange(count)])
    scores = rows.project(members, loadings) - centre @ loadings
    return Components(features, centre, loadings, variances, float(max(total, variances.sum())), scores)
