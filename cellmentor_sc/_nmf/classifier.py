"""Class probabilities, from a cell's usage."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .calibration import fit_depth_exponent, fit_sharpness
from .classes import Classes
from .discriminant import Discriminant
from .projection import Projected


@dataclass(frozen=True)
class Classifier:
    """A calibrated linear discriminant."""

    means: np.ndarray
    axes: np.ndarray
    sharpness: float
    typical_genes: float
    depth_exponent: float

    def scores(self, usage: np.ndarray, shifts: np.ndarray | float = 0.0) -> np.ndarray:
        """Return each class's log density, up to a constant for each cell, with its mean moved by `shifts`."""
        centres = (self.means + shifts) @ self.axes
        return self.sharpness * (usage @ self.axes @ centres.T - 0.5 * (centres**2).sum(axis=1))

    def depths(self, n_genes: np.ndarray) -> np.ndarray:
        """Return the genes detected in each cell, as a share of those in a reference cell, up to 1."""
        return np.minimum(n_genes / self.typical_genes, 1)

    def probabilities(
        self, scores: np.ndarray, n_genes: np.ndarray, log_priors: np.ndarray | float = 0.0
    ) -> np.ndarray:
        return special.softmax(scores * self.depths(n_genes)[:, None] ** self.depth_exponent + log_priors, axis=1)

    def with_depth(self, cells: Projected, codes: np.ndarray, trust: np.ndarray) -> Classifier:
        """Learn from thinned cells how fast confidence must fall with depth."""
        exponent = fit_depth_exponent(self.scores(cells.factors), self.depths(cells.n_genes), codes, trust)
        return replace(self, depth_exponent=exponent)


def fit_classifier(cells: Projected, classes: Classes, discriminant: Discriminant) -> tuple[Classifier, np.ndarray]:
    """Calibrate a discriminant on out-of-fold usage. Return it, and how far each cell's label is trusted."""
    typical_genes = max(float(np.median(cells.n_genes)), 1.0)
    rough = Classifier(discriminant.means, discriminant.axes, 1.0, typical_genes, 1.0)
    sharpness, trust = fit_sharpness(rough.scores(cells.factors), classes.codes)
    return replace(rough, sharpness=sharpness), trust
