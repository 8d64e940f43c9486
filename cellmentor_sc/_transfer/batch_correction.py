"""How far each class has moved in each batch of a query, found without labels.

Expectation-maximisation alternates between assigning cells to classes and moving the class means. A class moves
with all others and, more closely, with those like it. Each batch has its own mix of classes, and differs from the
whole query only as far as it has the cells to show it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from .._nmf.classes import Classes
from .._nmf.nnls import Projector
from .model import Model
from .novelty import UNKNOWN_ABOVE
from .projection import Projected

_STEPS = 15
_MOST_VOTERS = 50_000
_QUERY_PRIOR_CELLS = 50
_BATCH_PRIOR_CELLS = 150
_MIX_PRIOR_CELLS = 5
_REACH = 0.5
_INVERSE_TEMPERATURE = 2.0


@dataclass(frozen=True)
class BatchCorrection:
    """For each batch, the move of each class mean and what each class's share adds to its score."""

    moves: np.ndarray
    log_priors: np.ndarray


def fit_batch_correction(query: Projected, batches: Classes, model: Model) -> BatchCorrection:
    """Fit the moves to the cells that look like known types."""
    sample, classifier = query.even_sample(batches, _MOST_VOTERS), model.classifier
    query, batches = query.subset(sample), batches.subset(sample)
    is_voter = _looks_known(query, model)
    groups = [(query.factors[cells], query.n_genes[cells], is_voter[cells]) for cells in batches.members()]
    # Calibrated probabilities allow for wrong labels and doublets. Cells shared out so widely would merge the classes.
    sharp = replace(classifier, inverse_temperature=_INVERSE_TEMPERATURE)

    likeness = _likeness(classifier.means, Projector(model.basis).gram)
    moves = np.zeros((batches.count, *classifier.means.shape))
    sums, (sizes, votes, log_priors) = np.zeros_like(moves), np.zeros((3, *moves.shape[:2]))
    for _ in range(_STEPS):
        for batch, (cells, detected, is_counted) in enumerate(groups):
            shares = sharp.probabilities(sharp.scores(cells, moves[batch]), detected, log_priors[batch])
            sizes[batch], votes[batch] = shares.sum(axis=0), is_counted @ shares
            sums[batch] = (shares.T * is_counted) @ cells - votes[batch, :, None] * classifier.means
        common = _smoothed(likeness, votes.sum(axis=0), sums.sum(axis=0), _QUERY_PRIOR_CELLS)
        for batch, own in enumerate(votes):
            moves[batch] = common + _smoothed(likeness, own, sums[batch] - own[:, None] * common, _BATCH_PRIOR_CELLS)
        log_priors = np.log(sizes + _MIX_PRIOR_CELLS * sizes.sum(axis=0) / max(sizes.sum(), 1) + 0.5)
    return BatchCorrection(moves, log_priors * classifier.inverse_temperature / _INVERSE_TEMPERATURE)


def _looks_known(query: Projected, model: Model) -> np.ndarray:
    """Leave out strangers, and any class that mostly strangers resemble, or a new type would pass for a shift."""
    nearest = Classes(model.classifier.scores(query.factors).argmax(axis=1), len(model.classifier.means))
    is_known = model.novelty(query, nearest.codes) <= UNKNOWN_ABOVE
    return is_known & (2 * np.bincount(nearest.codes, is_known, nearest.count) > nearest.sizes)[nearest.codes]


def _likeness(means: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Return the prior covariance of the classes' moves: a part common to all, and one that fades with distance."""
    distances = np.nan_to_num(cdist(means, means, "mahalanobis", VI=gram)) ** 2
    return 1 + np.exp(-distances / (2 * _REACH**2 * distances.mean() + 1e-12))


def _smoothed(likeness: np.ndarray, sizes: np.ndarray, sums: np.ndarray, prior_cells: float) -> np.ndarray:
    """Return the posterior mean of the moves, as in Gaussian process regression."""
    return likeness @ np.linalg.solve(sizes[:, None] * likeness + prior_cells * np.eye(len(sizes)), sums)
