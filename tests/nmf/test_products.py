import numpy as np
import pytest
from scipy import sparse

from cellmentor_sc._nmf.products import times


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [0, 1, 23, 24, 25, 48, 49, 150])
def test_the_sparse_product_is_exact_at_any_width(n_columns, dtype, seed):
    rng = np.random.default_rng(seed)
    cells = rng.poisson(0.3, (20, 70)).astype(np.float32) * (np.arange(20) != 7)[:, None].astype(np.float32)
    factors = rng.integers(-9, 10, (n_columns, 70)).astype(dtype).T
    product = times(sparse.csr_matrix(cells), factors)
    np.testing.assert_array_equal(product, cells @ factors, strict=True)
