"""Which types of two studies hold the same cells, judged by expression alone.

Each cell picks the nearest type of the other study. Two types overlap if each picks the other, and the cells that do
so have the same markers: a cell picks something even where its own type is missing.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from .._data.classes import Classes
from .._data.csr import take_genes
from .._nmf.markers import marker_priority
from .._nmf.normalisation import log_normalise
from .._nmf.products import times
from .gene_sums import SQUARES, VALUES, gene_sums
from .lineage import LineageScorer, are_of_other_lineages

FEWEST_SHARED_GENES = 20
# Of a type's commonest pick. Fewer cells than this stray to a neighbouring type in any study.
_LEAST_PART = 0.18
# A smaller part counts if its cells are no border cases: they lead by this share of what typical cells would.
_CLEAR_LEAD, _FEWEST_CLEAR, _LEAST_CLEAR_SHARE = 0.6, 5, 0.02
# Of the two shares together, so that most of one type or a good part of each must agree.
_LEAST_SHARES = 0.6
# Unrelated types stay below the first. The second is of the median link, since other platforms and species agree less.
_LEAST_AGREEMENT, _LEAST_RELATIVE_AGREEMENT = 0.3, 0.7
# A rarer type is missing from a batch by chance.
_FEWEST_CELLS = 20
_MOST_COMPARISONS = 10
# A warning asks for more than a link: most cells of both types, and markers about as alike as in the median link.
_SYNONYM_SHARE, _SYNONYM_AGREEMENT = 0.6, 0.85


@dataclass(frozen=True)
class Study:
    """Cells as linear values, and their types, of which none is empty."""

    linear: sparse.csr_matrix
    types: Classes


@dataclass(frozen=True)
class Overlap:
    """A type of each study, the share of each one's cells that pick the other, and the cosine of their markers."""

    types: tuple[int, int]
    shares: tuple[float, float]
    agreement: float

    @property
    def score(self) -> float:
        return self.agreement * max(self.shares)


def shared_genes(first: Study, second: Study) -> np.ndarray:
    """Mark the genes that both studies show. Any other may be the padding of an outer join."""
    return np.asarray((first.linear.getnnz(axis=0) > 0) & (second.linear.getnnz(axis=0) > 0))


def overlaps(first: Study, second: Study, genes: np.ndarray, lineage_markers: np.ndarray | None) -> list[Overlap]:
    """Compare two studies on their shared `genes`. `lineage_markers` is what `LineageScorer` takes."""
    a, b = _Side(first, genes), _Side(second, genes)
    markers = a.is_marker | b.is_marker
    if not markers.any():
        return []
    variances = normalize(np.array([a.variances[markers], b.variances[markers]]), "l1").sum(axis=0)
    # Without a floor, a gene that is hardly ever seen would rule any cell that has it.
    weights = 1 / np.sqrt(variances + 2 * variances.mean() + 1e-12)
    a_types, b_types = normalize(a.means[:, markers] * weights), normalize(b.means[:, markers] * weights)
    (forth, a_parts), (back, b_parts) = a.pick(markers, weights, b_types), b.pick(markers, weights, a_types)

    is_pair = a_parts & b_parts.T & (forth + back.T > _LEAST_SHARES)
    if lineage_markers is not None:
        score = LineageScorer(lineage_markers[genes]).of_types
        is_pair &= ~are_of_other_lineages(score(a.means), score(b.means))
    if not is_pair.any():
        return []
    rows, columns = np.nonzero(is_pair)
    x, y = normalize(a.pickers(rows, columns) * weights), normalize(b.pickers(columns, rows) * weights)
    # A study's own average takes its platform out, but in a study of one lineage it takes that lineage's markers too.
    own = a_types.mean(axis=0), b_types.mean(axis=0)
    backgrounds = own, (np.mean(own, axis=0),) * 2
    agreement = np.max([(_markers(x, one) * _markers(y, other)).sum(axis=1) for one, other in backgrounds], axis=0)
    holds = agreement >= _LEAST_AGREEMENT
    if holds.any():
        holds &= agreement >= _LEAST_RELATIVE_AGREEMENT * np.median(agreement[holds])
    found = zip(rows[holds].tolist(), columns[holds].tolist(), agreement[holds].tolist(), strict=True)
    return [Overlap((i, j), (forth[i, j], back[j, i]), cosine) for i, j, cosine in found]


class _Side:
    """One study on the genes that it shares with another."""

    def __init__(self, study: Study, genes: np.ndarray) -> None:
        linear, self._types = take_genes(study.linear, genes), study.types
        self._logs = log_normalise(linear)
        averages = gene_sums(linear, self._types, values=self._logs) / self._types.sizes[:, None]
        self.means, variances = averages[VALUES], np.maximum(averages[SQUARES] - averages[VALUES] ** 2, 0)
        self.variances = variances.mean(axis=0)
        self.is_marker = marker_priority(self.means, variances, self._types.sizes) >= 1

    def pick(self, markers: np.ndarray, weights: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Let each cell pick one of `others`. Return own x other types: each row's shares, and which are no strays."""
        self._logs = take_genes(self._logs, markers)
        products = times(self._logs, np.ascontiguousarray((others * weights).T, dtype=np.float32))
        self._picks, best = Classes(products.argmax(axis=1), len(others)), products.max(axis=1)
        shares = normalize(self._types.table(self._picks, best > 0), "l1")
        usual = shares.argmax(axis=1)[self._types.codes]
        typical_lead = best * (1 - (others @ others.T)[self._picks.codes, usual])
        is_clear = best - products[np.arange(len(best)), usual] > _CLEAR_LEAD * typical_lead
        n_clear, least = self._types.table(self._picks, is_clear), _LEAST_CLEAR_SHARE * self._types.sizes[:, None]
        is_large = shares > _LEAST_PART * shares.max(axis=1, keepdims=True)
        return shares, is_large | (n_clear >= np.maximum(least, _FEWEST_CLEAR))

    def pickers(self, types: np.ndarray, picks: np.ndarray) -> np.ndarray:
        """Return the mean of the cells of each of `types` that made the pick beside it."""
        groups = np.full((self._types.count, self._picks.count), len(types))
        groups[types, picks] = np.arange(len(types))
        return Classes(groups[self._types.codes, self._picks.codes], len(types) + 1).means(self._logs)[:-1]


def _markers(profiles: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Weigh each gene by its excess over the background, and far more if the background lacks it."""
    excess = np.maximum(profiles - background, 0)
    return np.asarray(normalize(excess * (excess / (profiles + 1e-9)) ** 2))


def likely_synonyms(linear: sparse.csr_matrix, classes: Classes, batches: Classes) -> list[tuple[int, int]]:
    """Return the pairs of types that no batch has both of, and that match between the batches that have most."""
    table = classes.table(batches)
    homes, is_common = table.argmax(axis=1), table.max(axis=1) >= _FEWEST_CELLS
    are_apart = (table @ table.T == 0) & is_common & is_common[:, None]
    if not are_apart.any():
        return []
    profiles, pairs = normalize(gene_sums(linear, classes)[VALUES]), np.argwhere(np.triu(are_apart))
    nearest_first = pairs[np.argsort(-(profiles @ profiles.T)[tuple(pairs.T)], kind="stable")]
    found = set()
    for compared in list(dict.fromkeys(map(tuple, np.sort(homes[nearest_first]))))[:_MOST_COMPARISONS]:
        cells = [batches.codes == batch for batch in compared]
        first, second = (Study(linear[own], Classes.of(classes.codes[own])) for own in cells)
        genes = shared_genes(first, second)
        links = overlaps(first, second, genes, None) if genes.sum() >= FEWEST_SHARED_GENES else []
        for link in links:
            a, b = sorted(int(np.flatnonzero(table[:, at])[own]) for at, own in zip(compared, link.types, strict=True))
            least = _SYNONYM_AGREEMENT * np.median([other.agreement for other in links])
            if are_apart[a, b] and min(link.shares) >= _SYNONYM_SHARE and link.agreement >= least:
                found.add((a, b))
    return sorted(found)
