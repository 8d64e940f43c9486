from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest

import cellmentor_sc as cms


def test_it_draws_the_table(islet_projected, islet_model):
    table = cms.get.evidence(islet_projected, islet_model, "cell_type", n_genes=4)
    drawn = cms.pl.evidence(islet_projected, islet_model, "cell_type", show=False)
    assert list(drawn) == ["supports", "missing", "unexpected"]
    for kind, ax in drawn.items():
        rows = table[table["kind"] == kind]
        assert [(round(text.get_position()[1]), text.get_text()) for text in ax.texts] == list(
            zip(rows["group"].cat.codes, rows["gene"], strict=True)
        )
        per_unit = ax.get_xticks()[1] / float(ax.get_xticklabels()[1].get_text())
        for bars, column in zip(ax.collections, ["query_mean", "reference_mean"], strict=False):
            lengths = [path.get_extents().width for path in bars.get_paths()]
            np.testing.assert_allclose(lengths, rows[column] * per_unit, atol=1e-6)


@pytest.mark.parametrize("n_genes", [1, 6])
def test_names_show_as_typed_and_stay_apart(query, reference, n_genes):
    drawn = cms.pl.evidence(query, reference, "$kind$", groups=[r"$\x$", "_rare"], n_genes=n_genes, show=False)
    ax = drawn["supports"]
    ax.figure.draw_without_rendering()
    assert [label.get_text().splitlines()[0] for label in ax.get_yticklabels()] == [r"$\x$", "_rare"]
    parts = [*ax.texts, *ax.get_yticklabels(), ax.xaxis.label, drawn["unexpected"].get_legend()]
    boxes = [part.get_window_extent() for part in parts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_it_draws_in_the_users_axes_and_leaves_no_figure_on_an_error(query, reference):
    with pytest.raises(ValueError, match="from 1 to 20"):
        cms.pl.evidence(query, reference, n_genes=21)
    assert not plt.get_fignums()
    ax = plt.figure().add_subplot()
    assert cms.pl.evidence(query, reference, ax=ax, show=False)["supports"] is ax
