"""Class probabilities and novelty, from a cell's usage."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .calibration import fit_depth_exponent, fit_sharpness
from .classes import Classes
from .discriminant import Discriminant

UNKNOWN_ABOVE = 1.0

# How much of its type's signature a cell may lose to another protocol, and the room that is given on top.
_PROTOCOL_SPREAD = 0.3
_ALLOWANCE = 1.3
_PRIOR_CELLS = 10


@dataclass(frozen=True)
class Classifier:
    """A calibrated linear discriminant, with the shortfall that each class allows."""

    means: np.ndarray
    axes: np.ndarray
    sharpness: float
    typical_genes: float
    depth_exponent: float
    allowances: np.ndarray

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

    def shortfalls(self, usage: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the share that each cell lacks of the way from the centre of all classes to its own class."""
        centre = self.means.mean(axis=0)
        signatures = (self.means - centre) @ self.axes
        signatures /= (signatures**2).sum(axis=1, keepdims=True) + 1e-12
        return 1 - np.einsum("ia,ia->i", (usage - centre) @ self.axes, signatures[codes])

    def novelty(self, usage: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the shortfall over what the class allows: 0 for a typical cell, and above 1 for a stranger."""
        return self.shortfalls(usage, codes) / self.allowances[codes]

    def with_depth(self, usage: np.ndarray, n_genes: np.ndarray, codes: np.ndarray, trust: np.ndarray) -> Classifier:
        """Learn from thinned cells how fast confidence must fall with depth."""
        return replace(self, depth_exponent=fit_depth_exponent(self.scores(usage), self.depths(n_genes), codes, trust))


def fit_classifier(
    usage: np.ndarray, n_genes: np.ndarray, classes: Classes, discriminant: Discriminant
) -> tuple[Classifier, np.ndarray]:
    """Calibrate a discriminant on out-of-fold usage. Return it, and how far each cell's label is trusted."""
    typical_genes = max(float(np.median(n_genes)), 1.0)
    rough = Classifier(discriminant.means, discriminant.axes, 1.0, typical_genes, 1.0, np.ones(classes.count))
    sharpness, trust = fit_sharpness(rough.scores(usage), classes.codes)
    squares = np.bincount(classes.codes, trust * rough.shortfalls(usage, classes.codes) ** 2, minlength=classes.count)
    sizes = np.bincount(classes.codes, trust, minlength=classes.count)
    variances = (squares + _PRIOR_CELLS * np.median(squares / (sizes + 1e-12))) / (sizes + _PRIOR_CELLS)
    return replace(rough, sharpness=sharpness, allowances=_ALLOWANCE * np.sqrt(variances + _PROTOCOL_SPREAD**2)), trust
