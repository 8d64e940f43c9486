"""The five ways to start W and H."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._data.classes import Classes
from .factorise import Factors

Init: TypeAlias = Literal["regulated", "uniform", "nndsvd", "genes", "cells"]
_Pair: TypeAlias = tuple[np.ndarray, np.ndarray]

_CLUSTERING_STEPS = 20
_FUZZINESS = 1.2


def init_factors(
    name: Init, cells: sparse.csr_matrix, classes: Classes, n_factors: int, rng: np.random.Generator
) -> Factors:
    # A multiplicative update can never move a zero.
    basis, usage = (
        np.ascontiguousarray(np.maximum(values, 1e-2 * values.mean() * rng.random(values.shape)), dtype=cells.dtype)
        for values in INITS[name](cells, classes, n_factors, rng)
    )
    return Factors(basis, usage)


def matched_to(start: Factors, cells: sparse.csr_matrix) -> Factors:
    """Rescale a start, so that the columns of W have length 1 and HWᵀ has the total of the data."""
    lengths = np.linalg.norm(start.basis, axis=0)
    basis, usage = start.basis / lengths, start.usage * lengths
    return Factors(basis, usage * (cells.data.sum() / (usage.sum(axis=0) @ basis.sum(axis=0))))


def _regulated(cells: sparse.csr_matrix, classes: Classes, n_factors: int, rng: np.random.Generator) -> _Pair:
    """Random values, with one factor raised in the cells of each class."""
    usage = rng.random((cells.shape[0], n_factors))
    usage[np.arange(len(usage)), classes.codes % n_factors] += n_factors / 2
    return rng.random((cells.shape[1], n_factors)), usage


def _uniform(cells: sparse.csr_matrix, classes: Classes, n_factors: int, rng: np.random.Generator) -> _Pair:
    usage, basis = (rng.uniform(0, cells.data.max(), (size, n_factors)) for size in cells.shape)
    return basis, usage


def _nndsvd(cells: sparse.csr_matrix, classes: Classes, n_factors: int, rng: np.random.Generator) -> _Pair:
    """The larger of the positive and the negative part of each singular pair (Boutsidis and Gallopoulos 2008)."""
    left, values, right = randomized_svd(cells, n_factors, random_state=int(rng.integers(2**31)))

    def mass(sign: np.ndarray | int) -> np.ndarray:
        return np.linalg.norm(np.maximum(sign * left, 0), axis=0) * np.linalg.norm(
            np.maximum(sign * right.T, 0), axis=0
        )

    signs = np.where(mass(1) >= mass(-1), 1, -1)
    usage, basis = (
        normalize(np.maximum(signs * side, 0), axis=0) * np.sqrt(values * mass(signs)) for side in (left, right.T)
    )
    return basis, usage


def _gene_clusters(cells: sparse.csr_matrix, classes: Classes, n_factors: int, rng: np.random.Generator) -> _Pair:
    """W is the genes' fuzzy c-means memberships, and H the class medians of XW."""
    genes = normalize(cells.T.tocsr())
    centres = genes[rng.choice(genes.shape[0], n_factors, replace=False)].toarray()
    for _ in range(_CLUSTERING_STEPS):
        distances = np.maximum(1 - 2 * (genes @ centres.T) + (centres**2).sum(axis=1), 1e-3)
        memberships = normalize(distances.astype(np.float64) ** (-1 / (_FUZZINESS - 1)), norm="l1")
        centres = (genes.T @ normalize(memberships**_FUZZINESS, norm="l1", axis=0)).T
    return memberships, classes.medians(cells @ memberships)[classes.codes]


def _cell_clusters(cells: sparse.csr_matrix, classes: Classes, n_factors: int, rng: np.random.Generator) -> _Pair:
    """W is the median profiles of spherical k-means clusters, and H the cosines to them."""
    directions = normalize(cells)
    # The first clusters are the classes' own: each starts at its class and keeps one of its cells.
    n_owned = min(classes.count, n_factors)
    founders = [members[0] for members in classes.members()[:n_owned]]
    others = rng.choice(np.setdiff1d(np.arange(cells.shape[0]), founders), n_factors - n_owned, replace=False)
    centres = np.vstack([classes.means(directions)[:n_owned], directions[others].toarray()])
    for _ in range(_CLUSTERING_STEPS):
        nearest = (directions @ normalize(centres).T).argmax(axis=1)
        nearest[[*founders, *others]] = np.arange(n_factors)
        centres = Classes(nearest, n_factors).means(directions)
    profiles = Classes(nearest, n_factors).medians(cells)
    profiles = np.where(profiles.any(axis=1, keepdims=True), profiles, centres)
    return profiles.T, directions @ normalize(profiles).T


INITS: dict[Init, Callable[[sparse.csr_matrix, Classes, int, np.random.Generator], _Pair]] = {
    "regulated": _regulated,
    "uniform": _uniform,
    "nndsvd": _nndsvd,
    "genes": _gene_clusters,
    "cells": _cell_clusters,
}
