"""The chance that each label of a reference is right, by expectation-maximisation."""

from __future__ import annotations

import numpy as np

from .calibration import fit_sharpness
from .discriminant import class_scores, fit_discriminant
from .model import Reference

_MOST_STEPS = 10
_SETTLED_BELOW = 0.002
# Keeps a class whose every cell is doubted.
_LEAST_TRUST = 1e-3


def label_trust(reference: Reference, usage: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Judge each label by out-of-fold usage. Doubted cells blur the classes less at each step."""
    classes, trust, lengths = reference.classes, reference.trust, np.linalg.norm(basis, axis=0)
    for _ in range(_MOST_STEPS):
        found = fit_discriminant(usage, lengths, classes, reference.batches, trust)
        # Without these, a rare class that is mostly wrong labels would pass for half of a common one.
        log_priors = np.log(np.bincount(classes.codes, trust, classes.count))
        _, chances = fit_sharpness(class_scores(usage, found.means, found.axes), classes.codes, log_priors)
        previous, trust = trust, np.maximum(chances, _LEAST_TRUST)
        if np.abs(trust - previous).mean() < _SETTLED_BELOW:
            break
    return trust
