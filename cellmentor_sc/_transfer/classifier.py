"""The probability of each type, from two classifiers on the marker genes.

The first is a linear discriminant. It takes a cell to be its type's profile, times a strength near 1, plus noise that
all types share: each gene has its own, and some vary together. It draws the finest borders, for cells like the
reference's. The second is multinomial, and asks only which genes are high and which are low. It counts as far as a
cell is unlike the reference, and where the two disagree, the confidence falls.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special

from .._data.csr import Csr, csr_arrays, row_totals, take_genes
from .._nmf.normalisation import TOTAL, Normalisation
from .._nmf.products import times
from .._runtime import kernel
from .profiles import Profiles, noise_levels

# The number of cells with which a type, in the reference or in a query, counts half.
PRIOR_CELLS = 10

# What a gene's own noise counts for, beside the axes along which genes vary together.
_OWN_NOISE = 2.0
# The spread of what all types have in common, which platforms change most.
_COMMON_SPREAD = 0.15
_STRENGTH_PRECISION = 100.0
# The share of the average type that is mixed into each, for ambient RNA.
_AMBIENT = 0.15
# Of a type's squared distance from the nearest. With all put down to noise, it would take that one's cells.
_MOST_NOISE = 0.7
# Held-out cells set the temperature, but never below 1, since another study is harder, and never above this.
_HIGHEST_TEMPERATURE = 2.0


@dataclass(frozen=True)
class ProbabilityCalibration:
    """What cross-fitting has found: the share of each type's signature that new cells have, and how sure to be."""

    reliability: np.ndarray
    inverse_temperature: float


@dataclass(frozen=True)
class Match:
    """For each cell, both classifiers' raw scores, the discriminant's best type, and its linear values of the markers.

    `similarity` is how much it has of the best type's whole profile, and `specificity` how much more it has of that
    type's own genes than of the others'. Both are 1 for a typical cell.
    """

    products: np.ndarray
    multinomial: np.ndarray
    best: np.ndarray
    similarity: np.ndarray
    specificity: np.ndarray
    markers: sparse.csr_matrix

    @property
    def n_markers(self) -> np.ndarray:
        return np.diff(self.markers.indptr)


class Classifier:
    """Both classifiers for the genes of `profiles`, on the best `n_markers` of them."""

    def __init__(self, profiles: Profiles, n_markers: int, calibration: ProbabilityCalibration) -> None:
        best = np.argsort(-profiles.priority, kind="stable")[:n_markers]
        self.genes = np.isin(np.arange(len(profiles.priority)), best) & (profiles.priority > 0)
        markers, self.sizes = profiles.on_genes(self.genes), profiles.sizes
        # The genes that a query lacks take their share of the total with them.
        total = TOTAL * float(profiles.shares.sum(axis=1).mean())
        self._normalise = Normalisation(total, np.ones(len(markers.priority)), 1.0)

        self._typical_markers = np.maximum(markers.detection.sum(axis=1), 1)
        means, weights = _discriminant(markers)
        lengths = np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-6)
        self.diversity = max(1 - float(np.square((means / lengths).mean(axis=0)).sum()), 1e-3)
        self.fitted_gram = means @ weights.T
        self._directions = np.stack([means / lengths**2, _specific_genes(means)], axis=2).astype(np.float32)
        self._weights = np.ascontiguousarray(np.vstack([weights, _multinomial(markers)]).T, dtype=np.float32)
        self.calibrate(calibration)

    def calibrate(self, calibration: ProbabilityCalibration) -> None:
        """Allow for the noise that a profile has from its own cells, which no other cell has."""
        noise = (1 - calibration.reliability) * signature_sizes(self.fitted_gram)
        self.gram = self.fitted_gram - np.diag(np.minimum(noise, _MOST_NOISE * nearest_distances(self.fitted_gram)))
        own = self.gram.diagonal()
        self.distances = np.maximum(own[:, None] + own - 2 * self.gram, 0)
        self.mean_distances = self.distances.mean(axis=1)
        self._temperature = np.clip(1 / calibration.inverse_temperature, 1, _HIGHEST_TEMPERATURE)

    def match(self, linear: sparse.csr_matrix) -> Match:
        return self.match_markers(take_genes(linear, self.genes), row_totals(linear))

    def match_markers(self, markers: sparse.csr_matrix, totals: np.ndarray) -> Match:
        """Compare some cells with every type, by their values on `genes` and their totals on all the profiles'."""
        cells = self._normalise(markers, totals)
        products, multinomial = np.hsplit(times(cells, self._weights), 2)
        multinomial = multinomial / np.maximum(row_totals(cells), 1).astype(np.float32)[:, None]
        best = self.log_likelihoods(products).argmax(axis=1)
        similarity, specificity = _along_own(csr_arrays(cells), self._directions, best)
        return Match(products.copy(), multinomial, best, similarity, specificity, markers)

    def log_likelihoods(self, products: np.ndarray, growth: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the discriminant's cells x types, with each cell at the strength that suits the type best.

        `growth` is added to the squared length of each type that a batch has moved.
        """
        raised = np.maximum(products + _STRENGTH_PRECISION, 0, dtype=np.float64)
        return raised**2 / (2 * (np.maximum(self.gram.diagonal() + growth, 0) + _STRENGTH_PRECISION))

    def strengths(self, products: np.ndarray, types: np.ndarray) -> np.ndarray:
        """Return how strong a copy of the given type each cell is, if it is one."""
        own = products[np.arange(len(types)), types]
        return np.maximum((own + _STRENGTH_PRECISION) / (self.gram.diagonal()[types] + _STRENGTH_PRECISION), 0.1)

    def probabilities(self, match: Match, gains: np.ndarray | float = 0.0) -> np.ndarray:
        """Mix the discriminant's probabilities with the multinomial's. A cell with no marker has equal ones.

        `gains` are what a batch's shift adds to the log-likelihoods.
        """
        # The profile of a few cells is vague, and would draw every vague cell.
        gains = gains + np.log(self.sizes / (self.sizes + PRIOR_CELLS))
        log_likelihoods = self.log_likelihoods(match.products) + gains
        depths = np.minimum(match.n_markers / self._typical_markers[match.best], 1)
        second = match.multinomial * (depths * self.mean_distances.mean() / 2)[:, None] + gains
        weight = np.clip(1 - match.similarity, 0, 0.5)[:, None]
        first, second = (special.softmax(scores / self._temperature, axis=1) for scores in (log_likelihoods, second))
        mixed = (1 - weight) * first + weight * second
        return np.where(match.n_markers[:, None] > 0, mixed, 1 / mixed.shape[1])


def signature_sizes(gram: np.ndarray) -> np.ndarray:
    """Return each type's squared distance from the centre of all types."""
    return np.maximum(gram.diagonal() - 2 * gram.mean(axis=1) + gram.mean(), 1e-9)


def nearest_distances(gram: np.ndarray) -> np.ndarray:
    """Return each type's squared distance from the nearest other."""
    return np.maximum(np.partition(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram, 1, axis=1)[:, 1], 0)


def _discriminant(markers: Profiles) -> tuple[np.ndarray, np.ndarray]:
    """Return the types' means for cells of length 1, and those times the inverse of the noise's covariance."""
    squared_lengths = (markers.means**2 + markers.variances).sum(axis=1, dtype=np.float64)
    squared_lengths = np.maximum(squared_lengths, 1e-3 * squared_lengths.max() + 1e-12)
    means, weights = markers.means / np.sqrt(squared_lengths)[:, None], markers.type_weights / squared_lengths
    noise = noise_levels(weights @ markers.variances)
    axes = np.column_stack([markers.covariation * np.sqrt(weights.sum()), _COMMON_SPREAD * means.mean(axis=0)])
    axes, whitened = axes / noise[:, None], means / noise
    inner = axes.T @ axes + _OWN_NOISE * np.eye(axes.shape[1])
    return means, (whitened - whitened @ axes @ linalg.pinvh(inner) @ axes.T) / noise


def _multinomial(markers: Profiles) -> np.ndarray:
    """Return each type's log share of each gene, on a scale where a type leads the others by 1 on average."""
    roots = np.sqrt(markers.shares, dtype=np.float64)
    shares = roots / np.maximum(roots.sum(axis=1, keepdims=True), 1e-12)
    shares += _AMBIENT * (shares.mean(axis=0) + 0.1 / shares.shape[1])
    shares /= shares.sum(axis=1, keepdims=True)
    logs = np.log(shares)
    logs -= logs.mean(axis=0)
    return logs / max(float(np.mean((shares * logs).sum(axis=1))), 1e-9)


def _specific_genes(means: np.ndarray) -> np.ndarray:
    """Return for each type the weights of its own genes, less those of the average type's. Its mean scores 1."""
    excess = np.maximum(means - means.mean(axis=0), 0)
    own = excess * (excess / (means + 1e-9)) ** 4
    own /= np.maximum((own * means).sum(axis=1, keepdims=True), 1e-30)
    own -= own.mean(axis=0)
    return own / np.maximum((own * means).sum(axis=1, keepdims=True), 0.1)


@kernel
def _along_own(rows: Csr, directions: np.ndarray, types: np.ndarray) -> np.ndarray:
    """Return two rows: each cell's products with the two directions of its own type."""
    pointers, columns, values = rows
    products = np.empty((2, len(types)), dtype=np.float32)
    for row in range(len(types)):
        own, first, second = directions[types[row]], 0.0, 0.0
        for at in range(np.uint64(pointers[row]), np.uint64(pointers[row + 1])):
            gene = np.uint32(columns[at])
            first += values[at] * own[gene, 0]
            second += values[at] * own[gene, 1]
        products[0, row], products[1, row] = first, second
    return products
