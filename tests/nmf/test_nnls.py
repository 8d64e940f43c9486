import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from cellmentor_sc._nmf.nnls import nnls

FLAWS = {
    "none": lambda basis: basis,
    "zero column": lambda basis: np.column_stack([basis, np.zeros(len(basis))]),
    "repeated column": lambda basis: np.column_stack([basis, 3 * basis[:, 0]]),
    "sum of columns": lambda basis: np.column_stack([basis.sum(axis=1), basis]),
    "nearly collinear": lambda basis: 1 + 1e-3 * basis,
    "uneven scales": lambda basis: basis * np.logspace(-3, 3, basis.shape[1]),
}


@pytest.mark.parametrize("flaw", FLAWS)
@settings(max_examples=60)
@given(n_genes=st.integers(2, 80), n_factors=st.integers(1, 50), seed=st.integers(0, 10**6))
def test_meets_the_optimality_conditions(flaw, n_genes, n_factors, seed):
    rng = np.random.default_rng(seed)
    basis = FLAWS[flaw](rng.random((n_genes, n_factors)) ** 3)
    cells = rng.poisson(1.0, (8, n_genes)).astype(float)
    usage = nnls(basis.T @ basis, cells @ basis)

    slopes = (cells - usage @ basis.T) @ basis / (np.linalg.norm(basis, axis=0) + 1e-300)
    assert (usage >= 0).all()
    # A factor within an angle of 3e-6 of those in use counts as a repeat, and keeps that share of the residual.
    assert slopes.max() < 1e-6 + 3.2e-6 * np.linalg.norm(cells - usage @ basis.T, axis=1).max() * ("nearly" in flaw)
    assert np.abs(slopes[usage > 0]).max(initial=0) < 1e-6


@pytest.mark.parametrize("scale", [1e-60, 1.0, 1e60])
@pytest.mark.parametrize("n_factors", [48, 130])
def test_equals_scipy(n_factors, scale, seed):
    rng = np.random.default_rng(seed)
    basis, cells = rng.random((300, n_factors)) ** 4, rng.poisson(0.5, (50, 300)).astype(float)
    expected = [optimize.nnls(basis, cell)[0] for cell in cells]
    np.testing.assert_allclose(nnls(basis.T @ basis, scale * cells @ basis) / scale, expected, atol=1e-10)


def test_each_cell_is_solved_alone_and_an_empty_one_uses_nothing():
    rng = np.random.default_rng(0)
    basis, cells = rng.random((40, 9)), np.vstack([rng.random((100, 40)), np.zeros(40)])
    gram, correlations = basis.T @ basis, cells @ basis
    together = nnls(gram, correlations)
    np.testing.assert_array_equal(together, [nnls(gram, row[None])[0] for row in correlations])
    assert not together[-1].any()
