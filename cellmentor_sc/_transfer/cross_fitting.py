"""Out-of-fold usage: the reference as it would look if the model had not seen it.

Genes and W are fitted to the reference's own noise, so its classes lie further apart than those of any query.
A classifier trained on that picture misplaces its borders, and the more so the smaller the reference.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._nmf.classes import N_FOLDS, Classes
from .._nmf.nnls import Projector, nnls
from .._nmf.products import times
from .._runtime import Threads
from .projection import Projected


def fold_bases(
    cells: sparse.csr_matrix,
    usage: np.ndarray,
    penalty: np.ndarray,
    folds: np.ndarray,
    allowed: np.ndarray,
    pool: Threads,
) -> np.ndarray:
    """Return folds x genes x factors: W solved again from H without each fold, on the genes `allowed` to it.

    H is shared, so that a factor means the same in all of them. `penalty` is what the fit adds to HᵀH.
    """
    usage = usage.astype(np.float64)
    members = Classes(folds, N_FOLDS + 1).members()
    crosses = pool.map(lambda held: times(cells[held].T.tocsr(), usage[held]), members)
    cross = np.sum(crosses, axis=0)

    def solve(fold: int) -> np.ndarray:
        kept = usage[folds != fold]
        basis = nnls(kept.T @ kept + penalty * len(kept) / len(usage), cross - crosses[fold])
        return (basis * allowed[fold][:, None]).astype(np.float32)

    return np.array(pool.map(solve, range(N_FOLDS)))


def held_out_usage(
    cells: sparse.csr_matrix, folds: np.ndarray, basis: np.ndarray, bases: np.ndarray, pool: Threads
) -> Projected:
    """Project each prepared cell on the basis that was solved without its fold."""
    usage = np.empty((cells.shape[0], basis.shape[1]))

    def project(job: tuple[np.ndarray, np.ndarray]) -> None:
        held, fold_basis = job
        usage[held] = Projector(fold_basis)(cells[held])

    pool.map(project, zip(Classes(folds, N_FOLDS + 1).members(), [*bases, basis], strict=True))
    return Projected.of(cells, usage)
