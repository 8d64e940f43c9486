"""The leading principal components of some rows, without making them dense."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import qr

from .._runtime import SERIAL, Threads, row_slices
from .rows import Rows

_BLOCK_WIDTH = 16
_MOST_STEPS = 16
_TOLERANCE = 1e-8
_ROWS_PER_TASK = 8192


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
    rows: Rows, members: np.ndarray, features: np.ndarray, names: np.ndarray, count: int, pool: Threads = SERIAL
) -> Components:
    """Find up to `count` components, each with its largest loading positive.

    `names` are those of `features`. They seed the search, so that the order of features plays no part.
    """
    if len(features) < len(rows.background):
        rows = rows.keep(features)
    centre, degrees = rows.means(members), len(members) - 1
    parts = [members[part] for part in row_slices(len(members), _ROWS_PER_TASK)]

    def covariance_times(directions: np.ndarray) -> np.ndarray:
        products = pool.imap(partial(rows.scatter_times, centre=centre, directions=directions), parts)
        return sum(products, start=np.zeros_like(directions)) / degrees

    by_name = np.argsort(names)
    start = np.empty((len(features), min(len(features), max(_BLOCK_WIDTH, count))))
    start[by_name] = np.random.default_rng(0).standard_normal(start.shape)
    variances, loadings = _leading_eigenpairs(covariance_times, start, min(count, len(features), degrees))

    # Two features alone have loadings of equal size, so near ties go to the first name.
    largest = by_name[np.abs(loadings[by_name]).round(9).argmax(axis=0)]
    loadings = loadings * np.sign(loadings[largest, np.arange(len(variances))])
    scores = np.concatenate(pool.map(partial(rows.project, directions=loadings), parts)) - centre @ loadings
    total = (rows.squared_norms(members).sum() - len(members) * centre @ centre) / degrees
    return Components(features, centre, loadings, variances, float(max(total, variances.sum())), scores)


def _leading_eigenpairs(
    times: Callable[[np.ndarray], np.ndarray], block: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Run block Lanczos, which is exact once its basis spans every feature or every row."""
    size, width = block.shape
    most = min(size, _MOST_STEPS * width)
    basis, projected = np.empty((size, most), order="F"), np.zeros((most, most))
    for step in row_slices(most, width):
        basis[:, step] = _new_directions(block[:, : step.stop - step.start], basis[:, : step.start])
        spanned, block = basis[:, : step.stop], times(basis[:, step])
        overlap = projected[: step.stop, step] = spanned.T @ block
        values, mixes = np.linalg.eigh(projected[: step.stop, : step.stop], UPLO="U")
        values, mixes = values[::-1][:count], mixes[:, ::-1][:, :count]
        block = block - spanned @ overlap
        if np.linalg.norm(block @ mixes[step], axis=0).max() <= _TOLERANCE * values[0]:
            break
    return np.maximum(values, 0), spanned @ mixes


def _new_directions(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span `block` and are orthogonal to `basis`, as `block` nearly is."""
    fresh = qr(block, mode="economic", check_finite=False)[0]
    overlap = basis.T @ fresh
    if np.abs(overlap).max(initial=0) < 1e-7:
        return fresh - basis @ overlap
    # The block had run out of directions, and rounding errors filled it up.
    return qr(np.hstack([basis, fresh]), mode="economic", check_finite=False)[0][:, basis.shape[1] :]
