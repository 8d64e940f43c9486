import numpy as np
import pytest

from cellmentor_sc._data.classes import Classes
from cellmentor_sc._nmf.objective import PenaltyWeights, difficulty_multipliers, published_penalties, reweighted


def test_difficulty_moves_weight_to_outliers_and_confused_classes_and_keeps_the_sums():
    classes = Classes(np.repeat([0, 1, 2], 4), 3)
    usage = np.tile([[0.0], [1.0], [1.0], [6.0]], (3, 1))
    confusion = np.array([[5, 5, 0], [0, 10, 0], [0, 0, 10]])
    before = published_penalties(PenaltyWeights(1, 1, 0.1, 1), classes)
    after = reweighted(before, difficulty_multipliers(usage, classes, confusion))

    assert after.cells[3] > after.cells[0] > after.cells[1]
    assert (after.cells[:4] > after.cells[4:8]).all()
    assert after.pairs[0, 1] > before.pairs[0, 1] > after.pairs[0, 2]
    assert (after.cells.sum(), after.pairs.sum()) == pytest.approx((before.cells.sum(), before.pairs.sum()))
