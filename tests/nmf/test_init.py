import numpy as np
import pytest
from scipy import sparse

from cellmentor_sc._data.classes import Classes
from cellmentor_sc._nmf.init import INITS, init_factors, matched_to

CLASSES = Classes(np.arange(120) % 3, 3)
MARKERS = np.arange(60) % 3 == np.arange(3)[:, None]
CELLS = sparse.csr_matrix(np.random.default_rng(0).poisson(0.3 + 4 * MARKERS[CLASSES.codes]).astype(np.float32))


def start(name, n_factors, seed=0):
    return init_factors(name, CELLS, CLASSES, n_factors, np.random.default_rng(seed))


@pytest.mark.parametrize("name", INITS)
@pytest.mark.parametrize("n_factors", [1, 3, 10])
def test_is_positive_and_follows_its_seed(name, n_factors):
    factors = start(name, n_factors)
    assert (factors.basis.shape, factors.usage.shape) == ((60, n_factors), (120, n_factors))
    assert factors.basis.min() > 0
    assert factors.usage.min() > 0
    np.testing.assert_array_equal(factors.basis, start(name, n_factors).basis)


@pytest.mark.parametrize("name", ["regulated", "cells"])
def test_each_class_owns_a_factor(name):
    assert CLASSES.means(start(name, 3).usage).argmax(axis=1).tolist() == [0, 1, 2]


def test_gene_clusters_are_memberships_with_one_usage_a_class():
    factors = start("genes", 6)
    np.testing.assert_allclose(factors.basis.sum(axis=1), 1, atol=0.02)
    np.testing.assert_allclose(
        factors.usage, CLASSES.medians(CELLS @ factors.basis)[CLASSES.codes], rtol=0.05, atol=0.2
    )


def test_nndsvd_starts_nearer_than_uniform():
    def error(name):
        factors = matched_to(start(name, 3), CELLS)
        return np.linalg.norm(CELLS.toarray() - factors.usage @ factors.basis.T)

    assert error("nndsvd") < 0.9 * error("uniform")
