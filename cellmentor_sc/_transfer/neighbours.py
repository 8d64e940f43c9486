"""A query's own space, and a cell's neighbours there among a sample of the query.

The space knows differences that the reference does not, and none of the reference's platform.
"""

import numpy as np
from scipy import linalg, ndimage, sparse, special

from .._data.classes import Classes
from .._data.csr import row_totals, take_genes
from .._nmf.normalisation import TOTAL, Normalisation
from .._nmf.products import times
from .._runtime import kernel, row_slices
from .gene_sums import SQUARES, VALUES, gene_sums

_N_GENES, _N_COMPONENTS, _N_NEIGHBOURS = 2000, 40, 14
# The discriminant is fitted to its own cells' labels, and would be far too sure.
_OWN_TEMPERATURE = 3.0

# These set the precision and the speed.
_TREND_GENES, _POWER_STEPS, _SPARE_COMPONENTS = 101, 3, 8
_ROWS_IN_CACHE, _LANES = 128, 64
# Whole coordinates of this length have exact products in float32, so no neighbour depends on how rows were blocked.
_LENGTH = 4000


class QuerySpace:
    """The principal components of a sample's most variable genes, with each cell's logs at length 1."""

    def __init__(self, linear: sparse.csr_matrix) -> None:
        self._genes = _variable_genes(linear)
        self._normalise = Normalisation(TOTAL, np.ones(self._genes.sum()), 1.0)
        cells = self._normalised(linear)
        mean, by_gene = np.asarray(cells.mean(axis=0)).ravel(), cells.T.tocsr()
        # The start comes from the cells, so that it does not depend on the order of the genes.
        scores = np.random.default_rng(0).standard_normal((cells.shape[0], _N_COMPONENTS + _SPARE_COMPONENTS), "f")
        for _ in range(_POWER_STEPS + 1):
            axes = linalg.qr(times(by_gene, scores - scores.mean(axis=0)), mode="economic", check_finite=False)[0]
            scores = times(cells, axes) - mean @ axes
        rotation = linalg.eigh(np.dot(scores.T, scores.astype(float)))[1][:, ::-1][:, :_N_COMPONENTS]
        self._axes = (axes @ rotation).astype(np.float32)
        self._centre = mean @ self._axes

    def __call__(self, linear: sparse.csr_matrix) -> np.ndarray:
        return np.asarray(times(self._normalised(linear), self._axes) - self._centre)

    def _normalised(self, linear: sparse.csr_matrix) -> sparse.csr_matrix:
        return self._normalise(take_genes(linear, self._genes), row_totals(linear))


def _variable_genes(linear: sparse.csr_matrix) -> np.ndarray:
    """Mark the genes whose logs have the most variance beyond that of other genes of their mean."""
    n_cells, n_genes = linear.shape
    means, squares = gene_sums(linear, Classes(np.zeros(n_cells, dtype=np.int64), 1))[[VALUES, SQUARES], 0] / n_cells
    shown = np.argsort(means, kind="stable")[np.count_nonzero(means == 0) :]
    dispersions = squares[shown] / means[shown] - means[shown]
    excess = means[shown] * (dispersions - ndimage.median_filter(dispersions, _TREND_GENES, mode="nearest"))
    return np.isin(np.arange(n_genes), shown[np.argsort(-excess, kind="stable")[:_N_GENES]])


def neighbour_count(n_cells: int) -> int:
    """In a small query, the nearest cells are soon of other types."""
    return min(_N_NEIGHBOURS, n_cells // _N_NEIGHBOURS)


class Neighbours:
    """Finds the nearest of some anchors by angle. `weights` are the numbers of cells that those stand for."""

    def __init__(self, anchors: np.ndarray, weights: np.ndarray) -> None:
        self._anchors, self._weights = _directions(anchors).T.copy(), weights
        nearest, distances = self._search(anchors)
        self._reaches = distances[:, -1]
        self.of_anchors = self._shares(nearest, distances)

    def __call__(self, places: np.ndarray) -> sparse.csr_matrix:
        """Return cells x anchors: each neighbour's share. They add up to less than 1 for a cell that stands apart."""
        return self._shares(*self._search(places))

    def _shares(self, nearest: np.ndarray, distances: np.ndarray) -> sparse.csr_matrix:
        # A cell of a rare type lies beyond the reach of its neighbours' own neighbours, and is not outvoted.
        closeness = np.minimum((self._reaches[nearest] + 1e-9) / (distances + 1e-9), 1)
        # The farther half fades out, so that nothing jumps when two neighbours change places.
        gaps = distances[:, -1:] - distances + 1e-6
        weights = self._weights[nearest] * np.minimum(gaps / gaps[:, [gaps.shape[1] // 2]], 1)
        shares = closeness * weights / weights.sum(axis=1, keepdims=True)
        pointers = np.arange(0, shares.size + 1, shares.shape[1])
        return sparse.csr_matrix((shares.ravel(), nearest.ravel(), pointers), (len(shares), len(self._weights)))

    def _search(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest anchors, among them the cell itself if it is one, and their squared distances."""
        directions, shape = _directions(places), (len(places), neighbour_count(len(self._weights)) + 1)
        nearest, products = np.zeros(shape, dtype=np.int32), np.full(shape, -np.inf, dtype=np.float32)
        room = np.empty((_ROWS_IN_CACHE, len(self._weights)), dtype=np.float32)
        for rows in row_slices(len(places), _ROWS_IN_CACHE):
            _largest(
                np.matmul(directions[rows], self._anchors, out=room[: rows.stop - rows.start]),
                nearest[rows],
                products[rows],
            )
        return nearest, np.maximum(1 - products / _LENGTH**2, 0)


def _directions(places: np.ndarray) -> np.ndarray:
    return np.rint(places * (_LENGTH / np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1e-6)))


@kernel
def _largest(table: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """Fill in each row's largest values, in order, and their columns. Of equal ones, the first column leads.

    The columns are dealt into lanes. Only the lanes with the highest peaks can hold any, and only at those heights.
    """
    width, last = table.shape[1], values.shape[1] - 1
    peaks, found = np.empty(_LANES, dtype=np.float32), np.empty(width + 1, dtype=np.int32)
    for row in range(len(table)):
        products, best, places = table[row], values[row], columns[row]
        peaks[:] = -np.inf
        for start in range(0, width, _LANES):
            run = products[start : start + _LANES]
            for lane in range(len(run)):
                peaks[lane] = run[lane] if run[lane] > peaks[lane] else peaks[lane]
        least, n_found = np.float32(np.inf), np.uint32(0)
        for lane in range(_LANES):
            n_above = np.int32(0)
            for other in range(_LANES):
                n_above += np.int32(peaks[other] > peaks[lane])
            least = min(least, peaks[lane] if n_above <= last else least)
        for lane in range(_LANES):
            for at in range(np.uint32(lane), np.uint32(width if peaks[lane] >= least else 0), np.uint32(_LANES)):
                found[n_found] = at
                n_found += np.uint32(products[at] >= least)
        for at in found[:n_found]:
            rank, value = last + 1, products[at]
            while rank and (value > best[rank - 1] or (value == best[rank - 1] and at < places[rank - 1])):
                rank -= 1
                if rank < last:
                    best[rank + 1], places[rank + 1] = best[rank], places[rank]
            if rank <= last:
                best[rank], places[rank] = value, at


class QueryDiscriminant:
    """A linear discriminant in the query's own space, from the types that its cells have been given so far."""

    def __init__(self, places: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> None:
        weighted = shares * weights[:, None]
        sizes = weighted.sum(axis=0) + 1e-9
        means = weighted.T @ places / sizes[:, None]
        noise = ((places.T * weights) @ places - (means.T * sizes) @ means) / sizes.sum()
        self._weights = linalg.pinvh(noise, rtol=1e-4) @ means.T / _OWN_TEMPERATURE
        # A type that no cell has been given has no place here.
        self._offsets = np.log(np.minimum(sizes, 1)) - (means * self._weights.T).sum(axis=1) / 2

    def __call__(self, places: np.ndarray) -> np.ndarray:
        return np.asarray(special.softmax(places @ self._weights + self._offsets, axis=1))
