"""Class probabilities, from a cell's usage."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .._nmf.classes import Classes
from .calibration import fit_depth_exponent, fit_inverse_temperature
from .lda import Discriminant, class_scores
from .projection import Projected


@dataclass(frozen=True)
class Classifier:
    """A calibrated linear discriminant."""

    means: np.ndarray
    axes: np.ndarray
    inverse_temperature: float
    typical_genes: float
    depth_exponent: float

    def scores(self, usage: np.ndarray, shifts: np.ndarray | float = 0.0) -> np.ndarray:
        """Return each class's calibrated score, with its mean moved by `shifts`."""
        return self.inverse_temperature * class_scores(usage, self.means + shifts, self.axes)

    def depths(self, n_genes: np.ndarray) -> np.ndarray:
        """Return the genes detected in each cell, as a share of those in a reference cell, up to 1."""
        return np.minimum(n_genes / self.typical_genes, 1)

    def probabilities(
        self, scores: np.ndarray, n_genes: np.ndarray, log_priors: np.ndarray | float = 0.0
    ) -> np.ndarray:
        return special.softmax(scores * self.depths(n_genes)[:, None] ** self.depth_exponent + log_priors, axis=1)

    def with_depth(self, cells: Projected, codes: np.ndarray, label_weights: np.ndarray) -> Classifier:
        """Learn from thinned cells how fast confidence must fall with depth."""
        exponent = fit_depth_exponent(self.scores(cells.factors), self.depths(cells.n_genes), codes, label_weights)
        return replace(self, depth_exponent=exponent)


def fit_classifier(cells: Projected, classes: Classes, discriminant: Discriminant) -> Classifier:
    """Calibrate a discriminant on out-of-fold usage."""
    typical_genes = max(float(np.median(cells.n_genes)), 1.0)
    inverse_temperature, _ = fit_inverse_temperature(
        class_scores(cells.factors, discriminant.means, discriminant.axes), classes.codes
    )
    return Classifier(discriminant.means, discriminant.axes, inverse_temperature, typical_genes, 1.0)
