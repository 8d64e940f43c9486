"""The search for neighbours, against sorting all the products."""

import numpy as np
import pytest

from cellmentor_sc._transfer.neighbours import Neighbours, _directions, neighbour_count


@pytest.mark.parametrize("n_anchors", [14, 63, 64, 65, 700])
@pytest.mark.parametrize("n_axes", [1, 2, 40])
def test_the_nearest_anchors_are_found_and_ties_go_to_the_first(n_anchors, n_axes, seed):
    rng = np.random.default_rng(seed)
    anchors, places = (rng.integers(-2, 3, (n_rows, n_axes)).astype("f") for n_rows in (n_anchors, 150))
    places[0] = 0
    products = _directions(places).astype(float) @ _directions(anchors).T
    expected = np.argsort(-products, axis=1, kind="stable")[:, : neighbour_count(n_anchors) + 1]
    np.testing.assert_array_equal(Neighbours(anchors, np.ones(n_anchors))._search(places)[0], expected)
