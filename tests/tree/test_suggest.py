import numpy as np
import pytest

from cellmentor_sc._tree.divider import on_the_left
from cellmentor_sc._tree.suggest import best_cut, smallest_side


def cut_of(scores):
    return best_cut(scores - scores.mean(axis=0), smallest_side(len(scores)))


@pytest.mark.parametrize("n_rows", [20, 60, 300, 5000])
@pytest.mark.parametrize("shape", ["normal", "exponential"])
def test_one_cloud_has_no_gap_at_any_size(n_rows, shape):
    rng = np.random.default_rng(0)
    cuts = [cut_of(getattr(rng, shape)(size=(n_rows, 4))) for _ in range(10)]
    assert not any(cut.is_gap for cut in cuts)
    assert min(min(cut.sizes) for cut in cuts) >= smallest_side(n_rows)


def test_a_flat_continuum_is_cut_in_the_middle_and_is_no_gap():
    rng = np.random.default_rng(0)
    cut = cut_of(np.column_stack([rng.uniform(-9, 9, 2000), rng.normal(size=(2000, 3))]))
    assert (cut.is_gap, cut.components) == (False, (1, 2))
    assert cut.sizes[0] > 900


@pytest.mark.parametrize(("n_rows", "n_apart"), [(40, 15), (400, 40), (20_000, 200)])
def test_a_slanted_gap_behind_pc1_is_found(n_rows, n_apart):
    scores = np.random.default_rng(0).normal(size=(n_rows, 4)) * [6, 1, 1, 1]
    scores[:n_apart, 1:3] += [9, -7]
    cut = cut_of(scores)
    plane = (scores - scores.mean(axis=0))[:, np.subtract(cut.components, 1)]
    assert cut.is_gap
    assert list(np.flatnonzero(on_the_left(plane, cut.line))) == list(range(n_apart))


def test_a_wider_gap_scores_higher():
    noise, side = np.random.default_rng(0).normal(size=(1000, 2)), np.arange(1000)[:, None] % 2 * [1, 0]
    scores = [cut_of(noise + distance * side).score for distance in (1, 4, 8)]
    assert scores[0] == 0 < scores[1] < scores[2] < 1


def test_identical_rows_have_no_cut():
    assert cut_of(np.ones((50, 4))) is None
