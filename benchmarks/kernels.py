"""Time one iteration of the fit and the NNLS on one core, beside bare products, scikit-learn and scipy."""

import warnings
from itertools import islice

import numpy as np
from _measure import best_seconds
from _resampled import studies
from anndata import AnnData
from scipy import optimize, sparse
from sklearn.decomposition import NMF

import cellmentor_sc as cms
from cellmentor_sc._data.classes import Classes
from cellmentor_sc._nmf.factorise import iterate
from cellmentor_sc._nmf.nnls import Projector, nnls
from cellmentor_sc._nmf.settings import FLAVORS
from cellmentor_sc._nmf.tuning import Problem
from cellmentor_sc._runtime import SERIAL, threads
from cellmentor_sc._transfer.adata.format import MODEL_FORMAT

N_GENES, N_FACTORS, N_STEPS, N_SCIPY_CELLS = 1300, 48, 20, 500


def at_density(counts: sparse.csr_matrix, density: float) -> sparse.csr_matrix:
    """Take the best-detected genes, and drop values at random."""
    cells = counts[:, np.argsort(-counts.getnnz(axis=0))[:N_GENES]].log1p().astype(np.float32)
    cells.data *= np.random.default_rng(0).random(cells.nnz) < density * np.prod(cells.shape) / cells.nnz
    cells.eliminate_zeros()
    return cells


def iteration(cells: sparse.csr_matrix, classes: Classes) -> None:
    settings = FLAVORS["default"]
    problem = Problem(cells, classes, N_FACTORS, settings, np.random.default_rng(0))
    steps = iterate(
        problem.tiles, problem.start, classes, problem.penalties(settings.grid[0], None), problem.schedule, SERIAL
    )
    basis, usage, dense = problem.start.basis, problem.start.usage, cells.toarray()

    def products(matrix: np.ndarray | sparse.csr_matrix) -> None:
        for _ in range(N_STEPS):
            _ = matrix @ basis, matrix.T @ usage

    def scikit_learn(matrix: np.ndarray | sparse.csr_matrix, n_iter: int) -> None:
        with warnings.catch_warnings(action="ignore"):
            model = NMF(N_FACTORS, init="custom", solver="mu", max_iter=n_iter, tol=0)
            model.fit(matrix, W=usage.copy(), H=basis.T.copy())

    ours, by_blas, by_scipy, *fits = best_seconds(
        lambda: list(islice(steps, N_STEPS)),
        lambda: products(dense),
        lambda: products(cells),
        *(lambda m=matrix, n=n_iter: scikit_learn(m, n) for matrix in (dense, cells) for n_iter in (N_STEPS + 1, 1)),
    )
    # The difference of two fits leaves out scikit-learn's checks of its input.
    theirs = min(fits[0] - fits[1], fits[2] - fits[3])
    print(
        f"iteration at {cells.nnz / np.prod(cells.shape):.0%} density: {1e3 * ours / N_STEPS:.1f} ms,",
        f"{ours / min(by_blas, by_scipy):.2f} x the bare products, {ours / theirs:.2f} x scikit-learn's",
    )


def projection(reference: AnnData, query: AnnData) -> None:
    cms.tl.cellmentor(reference, "cell_type")
    named = MODEL_FORMAT.decode(reference.uns["cellmentor"])
    cells, projector = named.model.normalisation(query[:, named.genes].X), Projector(named.model.basis)
    correlations, few = cells @ projector.basis, cells[:N_SCIPY_CELLS].toarray().astype(np.float64)
    loop, step, with_product, whole = best_seconds(
        lambda: [optimize.nnls(projector.basis, cell) for cell in few],
        lambda: nnls(projector.gram, correlations),
        lambda: projector(cells),
        lambda: cms.tl.project(query, reference, n_jobs=1),
    )
    loop *= query.n_obs / N_SCIPY_CELLS
    print(f"scipy.optimize.nnls on W of {projector.basis.shape}: {1e6 * loop / query.n_obs:.0f} µs a cell")
    for name, taken in {"NNLS": step, "NNLS with the product XW": with_product, "all of tl.project": whole}.items():
        print(f"{name}: {1e6 * taken / query.n_obs:.1f} µs a cell, {loop / taken:.0f} x as fast")


if __name__ == "__main__":
    name, study, query = studies()
    print(f"On {name}")
    types = study.obs["cell_type"].cat
    with threads(1):
        for density in (0.05, 0.25):
            iteration(at_density(study.X, density), Classes(types.codes.to_numpy(np.int64), len(types.categories)))
        projection(study, query)
