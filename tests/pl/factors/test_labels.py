import anndata as ad
import numpy as np
import pytest

import cellmentor_sc as cms


def repeated(query, times):
    return ad.concat([query] * times, index_unique="-", uns_merge="first")


def test_confusion_matches_labels_by_name(query):
    cells = query[:10].copy()
    cells.obs["given"] = ["<b>"] * 4 + ["γδ T"] * 2 + ["new"] * 2 + [None, "Unknown"]
    cells.obs["cellmentor_label"] = ["<b>", "<b>", "Unknown", "_rare", "γδ T", "<b>", "Unknown", "<b>", "<b>", "<b>"]
    ax = cms.pl.confusion(cells, "given", show=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["γδ T", "<b>", "new"]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["γδ T", "<b>", "_rare", "Unknown"]
    assert ax.images[0].get_array().tolist() == [[0.5, 0.5, 0, 0], [0, 0.5, 0.25, 0.25], [0, 0.5, 0, 0.5]]
    assert ax.get_title("left").splitlines() == [
        "50.0% of 6 cells get their own label",
        "Labels that the reference lacks: 2 cells, 50% Unknown",
        "Left out, with no given label: 2 cells",
    ]


def test_a_type_that_is_never_predicted_counts_as_wrong(query):
    query.obs["guess"] = "<b>"
    title = cms.pl.confusion(query, "$kind$", predicted_key="guess", show=False).get_title("left")
    assert title == "20.0% of 100 cells get their own label"


def test_labels_of_another_spelling_get_no_accuracy(query):
    query.obs["given"] = query.obs["$kind$"].cat.codes
    assert cms.pl.confusion(query, "given", show=False).get_title("left").startswith("Labels that the reference lacks")
    query.obs["given"] = None
    with pytest.raises(ValueError, match="No cell has a label"):
        cms.pl.confusion(query, "given")


def test_confidence_summarises_all_cells_in_few_dots(query):
    cells = repeated(query, 30)
    cells.obs["cellmentor_novelty"] = np.random.default_rng(0).normal(size=3000)
    cells.obs["cellmentor_label"] = np.where(np.arange(3000) % 100 < 5, "Unknown", "<b>")
    ax = cms.pl.confidence(cells, "$kind$", show=False)["novelty"]
    groups = cells.obs.groupby("$kind$", observed=True)["cellmentor_novelty"]
    *dots, _, medians = (collection.get_offsets()[:, 0] for collection in ax.collections)
    np.testing.assert_allclose(medians, groups.median())
    assert [(len(row), row.min(), row.max()) for row in dots] == [(200, g.min(), g.max()) for _, g in groups]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["600 (25%)", "600", "600", "600", "600"]


@pytest.mark.parametrize(("threshold", "lines"), [(0.9, [0.9]), (np.inf, [])])
def test_the_line_is_the_threshold_that_was_used(query, reference, threshold, lines):
    query.X[0] = 0
    with pytest.warns(UserWarning, match="no counts"):
        cms.tl.project(query, reference, novelty_threshold=threshold)
    ax = cms.pl.confidence(query, "$kind$", show=False)["novelty"]
    assert [line.get_xdata()[0] for line in ax.lines] == lines


def test_a_measurement_is_no_grouping(query):
    cells = repeated(query, 6)
    cells.obs["depth"] = np.arange(600) / 7
    with pytest.raises(ValueError, match="600 different values"):
        cms.pl.confidence(cells, "depth")
    assert "depth_colors" not in cells.uns
