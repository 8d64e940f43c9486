import numpy as np
from scipy.stats import special_ortho_group

from cellmentor_sc._programs.consensus import LEAST_STABILITY, ConsensusFactors, Starts
from cellmentor_sc._runtime import SERIAL

BLOCKS = np.eye(5, 3).repeat(30, axis=0) * [0.6, 0.5, 0.4]


def starts(components, seed):
    return Starts(components, 0.1, 20, np.random.default_rng(seed), SERIAL)


def test_blocks_of_genes_are_recovered_from_any_rotation(seed):
    found = starts(BLOCKS @ special_ortho_group.rvs(3, random_state=seed), seed).consensus()
    np.testing.assert_allclose(found.correlations, BLOCKS, atol=1e-3)
    np.testing.assert_allclose(found.weights, np.maximum(BLOCKS - 0.1, 0), atol=1e-3)
    assert found.is_back.all()


def test_factors_that_any_rotation_fits_are_unstable(seed):
    angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    components = np.zeros((750, 3))
    components[:30, 0], components[30:, 1:] = 0.9, 0.2 * np.column_stack([np.cos(angles), np.sin(angles)])
    search = starts(components, seed)
    stability = search.stability(search.consensus(), np.ones(3, dtype=bool))
    assert stability[0] == 1
    assert (stability[1:] < LEAST_STABILITY).all()


def test_a_close_call_gets_more_starts_unless_it_does_not_matter(seed):
    unlucky = ConsensusFactors(BLOCKS, BLOCKS, np.arange(20) < np.array([[20], [20], [15]]))
    assert starts(BLOCKS, seed).stability(unlucky, np.array([True, True, True]))[2] > 0.9
    assert starts(BLOCKS, seed).stability(unlucky, np.array([True, True, False]))[2] == 0.75
