import numpy as np
import pytest
from scipy import sparse

from cellmentor_sc._tree.pca import principal_components
from cellmentor_sc._tree.rows import Rows
from cellmentor_sc._tree.scaling import fit_scaling


def scaled(n_rows, n_features, density=0.4):
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(n_rows, 4)) * [3, 2.2, 1.6, 1.1] @ rng.normal(size=(4, n_features))
    values = (patterns + rng.normal(size=patterns.shape)) * (rng.random(patterns.shape) < density)
    matrix = sparse.csr_matrix(values)
    scaling = fit_scaling(matrix, 5.0)
    return scaling(matrix, np.ones(n_features, dtype=bool)), np.clip((values - scaling.centre) / scaling.spread, -5, 5)


def run(rows, members):
    features = np.arange(rows.stored.shape[1])
    return principal_components(rows, members, features, features.astype(str), 10)


@pytest.mark.parametrize(("n_rows", "n_features"), [(300, 2), (300, 17), (300, 50), (8, 500), (60, 500), (900, 600)])
def test_equals_a_dense_svd(n_rows, n_features):
    rows, dense = scaled(n_rows, n_features)
    members = np.arange(0, n_rows, 2)
    pca = run(rows, members)

    centred = dense[members] - dense[members].mean(axis=0)
    _, singular, vectors = np.linalg.svd(centred, full_matrices=False)
    assert pca.count == min(10, n_features, len(members) - 1)
    np.testing.assert_allclose(pca.variance_ratio, singular[: pca.count] ** 2 / np.sum(singular**2), rtol=1e-4)
    np.testing.assert_allclose(np.abs(vectors[:2] @ pca.loadings[:, :2]), np.eye(2), atol=1e-5)
    np.testing.assert_allclose(pca.loadings.T @ pca.loadings, np.eye(pca.count), atol=1e-9)
    np.testing.assert_allclose(pca.scores, centred @ pca.loadings, atol=1e-5)
    assert (pca.loadings.max(axis=0) >= -pca.loadings.min(axis=0) - 1e-9).all()


@pytest.mark.parametrize("shape", [(5, 20), (300, 20), (300, 400)])
def test_rows_that_are_all_the_same_have_no_variance(shape):
    rows = Rows.of_one_batch(
        sparse.csr_matrix(np.tile(np.arange(shape[1], dtype=np.float32) % 3, (shape[0], 1))), np.ones(shape[1])
    )
    np.testing.assert_allclose(run(rows, rows.everyone).scores, 0, atol=1e-6)


def test_scaling_keeps_a_matrix_sparse():
    rows, dense = scaled(200, 100, density=0.05)
    assert rows.stored.nnz < 0.06 * dense.size
    np.testing.assert_allclose(rows.stored.toarray() + rows.background, dense, atol=1e-6)


@pytest.mark.parametrize("shape", [(40, 300), (300, 40), (300, 280)])
def test_batches_are_centred_without_making_the_rows_dense(shape, seed):
    rng = np.random.default_rng(seed)
    batches = np.arange(shape[0]) % 3
    values = rng.gamma(2, 1 + batches[:, None], shape) * (rng.random(shape) < 0.3)
    scaling = fit_scaling(sparse.csr_matrix(values), np.inf, batches)
    rows = scaling(sparse.csr_matrix(values), np.ones(shape[1], dtype=bool), batches)
    dense = (values - np.array([values[batches == batch].mean(axis=0) for batch in range(3)])[batches]) / scaling.spread

    assert rows.stored.nnz == np.count_nonzero(values)
    np.testing.assert_allclose(rows.variances(rows.everyone[::2]), dense[::2].var(axis=0), atol=1e-5)
    singular = np.linalg.svd(dense, compute_uv=False)
    np.testing.assert_allclose(
        run(rows, rows.everyone).variance_ratio, singular[:10] ** 2 / np.sum(dense**2), rtol=1e-4
    )
