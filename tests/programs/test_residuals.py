import numpy as np
import pytest

from cellmentor_sc._programs.residuals import leading_eigenpairs


@pytest.mark.parametrize(("n_cells", "n_genes"), [(30, 600), (100, 481), (100, 2000), (1000, 1200), (500, 200)])
def test_the_leading_eigenvalues_are_those_of_a_full_decomposition(seed, n_cells, n_genes):
    rng = np.random.default_rng(seed)
    cells = rng.standard_normal((n_cells, n_genes), np.float32)
    cells += np.float32(0.3) * rng.standard_normal((n_cells, 2), np.float32) @ rng.standard_normal((2, n_genes), "f")
    exact = np.linalg.eigvalsh(cells @ cells.T)[::-1][:20]
    values, vectors = leading_eigenpairs(lambda axes: cells.T @ (cells @ axes), n_genes)
    np.testing.assert_allclose(values[::-1][:2], exact[:2], rtol=1e-3)
    # An estimate above the truth could pass for a component.
    assert (values[::-1][:20] < 1.001 * exact).all()
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(40), atol=1e-3)
