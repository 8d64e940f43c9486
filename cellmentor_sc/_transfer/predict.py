"""From a block of cells to their labels: each cell alone, or by what a sample of its query has taught."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._data.csr import row_totals, take_genes
from .classifier import Classifier, Match
from .embedding import N_RESIDUAL_PCS, Coordinates, EmbeddingCorrection
from .labels import PerCell, are_shallow
from .lineage import LineageScorer, lineage_calls, vetoes
from .model import FactorProjector, Model
from .neighbours import Neighbours, QueryDiscriminant, QuerySpace, neighbour_count
from .novelty import UNKNOWN_ABOVE, ForeignGenes, novelty, unused_allowance
from .shift import Shift, variety

# The weight of a cell's neighbours in its probabilities, and in its novelty and its lineage, which are noisier.
_TYPE_SMOOTHING, _NOVELTY_SMOOTHING = 0.55, 0.8
_DISCRIMINANT_WEIGHT = 0.35
# Opinions are averaged as this root of their probabilities. A plain mean would be right more often than it claims.
_ROOT = 3
_IMPOSSIBLE = 1e9


@dataclass(frozen=True)
class Adaptation:
    """What was learned of a query. `signs`, and the `roots` of probabilities, are each anchor's own.

    The signs of a cell are its novelty and then the scores of its lineages. `excess` is added to the novelty.
    """

    excess: float
    shift: Shift
    space: QuerySpace
    neighbours: Neighbours
    signs: np.ndarray
    roots: np.ndarray
    discriminant: QueryDiscriminant | None = None
    correction: EmbeddingCorrection | None = None
    embedding: np.ndarray | None = None


class Predictor:
    """A model on the `measured` genes of its profiles, as a function of a block of linear values and their batches.

    A block's columns are the profiles' genes and then any others. `of_model` scores the profiles' genes alone.
    """

    def __init__(
        self, model: Model, measured: np.ndarray, scorer: LineageScorer, of_model: LineageScorer, *, factors: bool
    ) -> None:
        profiles, self._scorer = model.profiles.on_genes(measured), scorer
        self._type_lineages, self._in_reference = of_model.of_types(model.profiles.means), of_model.is_measured
        self._columns = np.pad(measured, (0, len(scorer.genes) - len(measured)))
        self._classifier = Classifier(profiles, model.profiles.n_markers, model.calibration)
        self._foreign = ForeignGenes(profiles, self._columns)
        self._markers = self._among_columns(self._classifier.genes)
        self._typical_genes = float(np.median(profiles.detection.sum(axis=1)))
        self._projector = FactorProjector(model, measured) if factors else None
        self._embedding, self._principal_centres = model.embedding, model.embedding(model.typical_usage)
        self._coordinates = Coordinates(self._classifier)
        self._rotation, self._offset = self._coordinates.map_to(model.embedding.positions)
        self._adaptation: Adaptation | None = None

    def judge(self, linear: sparse.csr_matrix) -> tuple[np.ndarray, Match, np.ndarray]:
        """Return how many of the model's genes each cell shows, how it matches by itself, and its novelty."""
        # An antibody's counts among logs come out as such values, and would be all of a cell's total.
        if linear.data.max(initial=0) > _IMPOSSIBLE:
            linear.data[(linear.data > _IMPOSSIBLE) & ~self._columns[linear.indices]] = 1e-6
        totals, n_genes, foreign = self._foreign(linear)
        match = self._classifier.match_markers(take_genes(linear, self._markers), totals)
        return n_genes.astype(np.int32), match, novelty(self._classifier, match, foreign)

    def adapt(self, linear: sparse.csr_matrix, batches: np.ndarray, weights: np.ndarray, anchors: np.ndarray) -> None:
        """Learn from a sample, whose rows stand for `weights` cells. Its first rows have the weights `anchors`."""
        if not neighbour_count(len(anchors)):
            return
        first, (_, match, novelties) = slice(len(anchors)), self.judge(linear)
        space = QuerySpace(linear if len(anchors) == len(weights) else linear[first])
        places, signs = space(linear), np.column_stack([novelties, self._scorer.of_cells(linear)])
        neighbours = Neighbours(places[first], anchors)
        shares = sparse.vstack([neighbours.of_anchors, neighbours(places[len(anchors) :])], format="csr")
        smoothed_signs = _smoothed(signs, shares, signs[first], _NOVELTY_SMOOTHING)
        excess = unused_allowance(smoothed_signs[:, 0], match.best, weights)
        novelties = self._vetoed(smoothed_signs, match.best)[0] + excess
        is_known = novelties <= UNKNOWN_ABOVE

        shift = Shift(self._classifier, match.products[is_known], batches[is_known], weights[is_known])
        alone = self._classifier.probabilities(match, shift.gains(match.products, batches))
        found = Adaptation(excess, shift, space, neighbours, signs[first], alone[first] ** (1 / _ROOT))
        # In a sorted sample, it could only learn the mistakes.
        if is_known.sum() > 2 * places.shape[1] and variety(np.bincount(match.best[is_known], weights[is_known])):
            given = _raised(_smoothed(alone, shares, alone[first], _TYPE_SMOOTHING)[is_known], _ROOT)
            found = replace(found, discriminant=QueryDiscriminant(places[is_known], given, weights[is_known]))
        if self._projector is not None:
            both = np.hstack([self._embedded(linear, match)[1], places])
            probabilities = _with_query(found, alone, shares, places)
            centres = np.hstack([self._coordinates.types @ self._rotation + self._offset, self._principal_centres])
            correction = EmbeddingCorrection(centres, both, probabilities, batches, weights, is_known)
            embedding = correction(both, probabilities, batches, _query_weights(novelties - excess))[first]
            found = replace(found, correction=correction, embedding=embedding)
        self._adaptation = found

    def __call__(self, linear: sparse.csr_matrix, batches: np.ndarray) -> PerCell:
        """Return a row for each cell in each of some arrays. Only with `factors` are those and the embedding there."""
        (n_genes, match, novelties), found = self.judge(linear), self._adaptation
        signs, is_empty = np.column_stack([novelties, self._scorer.of_cells(linear)]), match.n_markers == 0
        if found is None:
            probabilities = self._classifier.probabilities(match)
        else:
            places = found.space(linear)
            shares = found.neighbours(places)
            shares.data *= np.repeat(~is_empty, np.diff(shares.indptr))
            signs = _smoothed(signs, shares, found.signs, _NOVELTY_SMOOTHING)
            own_novelty = self._vetoed(signs, match.best)[0]
            signs[:, 0] += found.excess * row_totals(shares)
            alone = self._classifier.probabilities(match, found.shift.gains(match.products, batches))
            probabilities = _with_query(found, alone, shares, places)
        probabilities = probabilities.astype(np.float32)
        novelties, is_vetoed = self._vetoed(signs, probabilities.argmax(axis=1))
        result = {
            "probabilities": probabilities,
            "novelty": novelties.astype(np.float32),
            "lineage": lineage_calls(signs[:, 1:]).astype(np.int8),
            "n_genes": n_genes,
            "is_empty": is_empty,
            "is_shallow": are_shallow(n_genes, self._typical_genes),
            "is_vetoed": is_vetoed,
        }
        if self._projector is not None:
            result["factors"], embedding = self._embedded(linear, match)
            if found is None or found.correction is None or found.embedding is None:
                embedding = np.pad(embedding, [(0, 0), (0, N_RESIDUAL_PCS)])
            else:
                query_weights = _query_weights(own_novelty)
                embedding = found.correction(np.hstack([embedding, places]), probabilities, batches, query_weights)
                embedding = _smoothed(embedding, shares, found.embedding, query_weights)
            result["embedding"] = embedding.astype(np.float32)
        return result

    def _among_columns(self, genes: np.ndarray) -> np.ndarray:
        """Widen a mask of the measured genes to one of a block's columns."""
        columns = self._columns.copy()
        columns[columns] = genes
        return columns

    def _vetoed(self, signs: np.ndarray, types: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the novelty, raised past the limit for a cell of another lineage than its type's, and mark those."""
        is_vetoed = vetoes(signs[:, 1:], self._type_lineages, types, self._scorer.is_measured, self._in_reference)
        return signs[:, 0] + UNKNOWN_ABOVE * is_vetoed, is_vetoed

    def _embedded(self, linear: sparse.csr_matrix, match: Match) -> tuple[np.ndarray, np.ndarray]:
        """Return the factors, and the embedding without the query's own axes."""
        assert self._projector is not None
        genes = self._among_columns(self._projector.genes)
        on_basis = match.markers if np.array_equal(genes, self._markers) else take_genes(linear, genes)
        factors, centres = self._projector(on_basis), self._principal_centres[match.best]
        # Usage from a few of the factors' genes says little beyond the cell's type.
        principal = centres + np.sqrt(self._projector.coverage) * (self._embedding(factors) - centres)
        places = self._coordinates(match.products) / self._classifier.strengths(match.products, match.best)[:, None]
        return factors, np.hstack([places @ self._rotation + self._offset, principal])


def _query_weights(novelties: np.ndarray) -> np.ndarray:
    """Return the query's weight in a cell's embedding. Cells that fit their type would only be parted into states."""
    return np.minimum(novelties[:, None], 1) ** 4


def _smoothed(
    values: np.ndarray, shares: sparse.csr_matrix, of_anchors: np.ndarray, weight: np.ndarray | float
) -> np.ndarray:
    return np.asarray(values + weight * (shares @ of_anchors - row_totals(shares)[:, None] * values))


def _with_query(found: Adaptation, alone: np.ndarray, shares: sparse.csr_matrix, places: np.ndarray) -> np.ndarray:
    """Return the probabilities of some cells with their neighbours and the query's discriminant."""
    roots = _smoothed(alone ** (1 / _ROOT), shares, found.roots, _TYPE_SMOOTHING)
    if found.discriminant is not None:
        roots += (
            _DISCRIMINANT_WEIGHT * row_totals(shares)[:, None] * (found.discriminant(places) ** (1 / _ROOT) - roots)
        )
    return _raised(roots, _ROOT)


def _raised(values: np.ndarray, power: float) -> np.ndarray:
    """Return the shares that the powers have in each row."""
    raised = np.maximum(values, 0) ** power
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def joined(parts: Iterable[PerCell], n_cells: int) -> PerCell:
    """Join the results of consecutive blocks, without holding them all."""
    whole: PerCell = {}
    start = 0
    for part in parts:
        whole = whole or {name: np.empty((n_cells, *values.shape[1:]), values.dtype) for name, values in part.items()}
        for name, values in part.items():
            whole[name][start : start + len(values)] = values
        start += len(values)
    return whole
