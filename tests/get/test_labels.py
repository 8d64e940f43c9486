import anndata as ad
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import cellmentor_sc as cms

FAMILIES = {"acinar": "exocrine", "ductal": "exocrine", "alpha": "endocrine", "beta": "endocrine", "delta": "endocrine"}
LINEAGES = np.array([["T", "CD4"], ["T", "CD8"], ["T", "Treg"], ["NK", ""], ["B", ""]], dtype=object)
TYPES = ["CD4", "CD8", "Treg", "NK", "B"]


def projected(clusters, *, nested=True):
    """The slots of a projection, from each cluster's number of cells by their likeliest type and their label."""
    cells = [(name, *call) for name, calls in clusters.items() for call, n in calls.items() for _ in range(n)]
    obs = pd.DataFrame(cells, columns=["leiden", "cellmentor_best_match", "cellmentor_label"]).rename(index=str)
    chances = 0.9 * np.eye(5)[pd.Index(TYPES).get_indexer(obs["cellmentor_best_match"])] + [0.01, 0.04, 0.02, 0.03, 0]
    record = {"classes": np.array(TYPES, dtype=object)} | ({"lineages": LINEAGES} if nested else {})
    obsm = {"X_cellmentor": chances, "cellmentor_probabilities": chances}
    return ad.AnnData(obs=obs, obsm=obsm, uns={"cellmentor_projection": record})


def table_of(query):
    table = cms.get.clusters(query, "leiden").drop(columns="lineage")
    cms.tl.label_clusters(query, "leiden")
    assert list(query.obs["cellmentor_cluster_label"]) == list(table.loc[query.obs["leiden"], "label"])
    return {name: list(row) for name, row in table.round(2).iterrows()}


@pytest.fixture(scope="module")
def nested(islets):
    reference = islets[0].copy()
    reference.obs["family"] = reference.obs["cell_type"].map(FAMILIES)
    cms.tl.cellmentor(reference, ["family", "cell_type"], n_factors=5, n_iter=2)
    return reference


def test_a_mixed_cluster_shows_its_second_type():
    clusters = {
        "mixed": {("CD8", "CD8"): 243, ("NK", "NK"): 173, ("B", "Unknown"): 184},
        "pure": {("B", "B"): 10},
        "new": {("NK", "Unknown"): 6, ("B", "B"): 4},
    }
    assert table_of(projected(clusters, nested=False)) == {
        "mixed": [600, "CD8", 0.4, "NK", 0.31],
        "new": [10, "Unknown", 0.6, "NK", 0.6],
        "pure": [10, "B", 1, "CD8", 0],
    }


def test_a_cluster_of_several_fine_types_gets_their_coarse_label():
    clusters = {
        "spread": {("CD4", "CD4"): 24, ("CD8", "CD8"): 24, ("Treg", "T"): 24, ("B", "B"): 28},
        "fine": {("CD4", "CD4"): 85, ("CD4", "T"): 10, ("Treg", "Treg"): 5},
    }
    assert table_of(projected(clusters)) == {"fine": [100, "CD4", 0.85, "Treg", 0], "spread": [100, "T", 0.72, "B", 0]}


def test_a_coarse_label_is_judged_against_another_coarse_one(islet_query, nested):
    islet_query.obs["family"] = islet_query.obs["cell_type"].map(FAMILIES)
    cms.tl.project(islet_query, nested)
    found = cms.get.evidence(islet_query, nested, "family", groups="endocrine", n_genes=30)
    assert found[["reference_type", "runner_up"]].drop_duplicates().to_numpy().tolist() == [["endocrine", "exocrine"]]
    assert {"CHGA", "CPE", "SCG5"} & set(found.loc[found["kind"] == "supports", "gene"])


def test_probabilities_have_names_and_add_up_by_level(islet_query, nested, unchanged):
    cms.tl.project(islet_query, nested)
    with unchanged(islet_query):
        fine = cms.get.probabilities(islet_query)
        assert list(fine.idxmax(axis=1)) == list(islet_query.obs["cellmentor_best_match"])
        assert_frame_equal(cms.get.probabilities(islet_query, level="cell_type"), fine)
        expected = fine.T.groupby(FAMILIES).sum().T
        assert_frame_equal(cms.get.probabilities(islet_query, level="family"), expected, check_like=True, atol=1e-6)
        fine.iloc[:] = 0
    with pytest.raises(ValueError, match="'family', 'cell_type'"):
        cms.get.probabilities(islet_query, level="class")


def test_plots_and_samples_take_coarse_labels(islet_query, nested):
    cms.tl.project(islet_query, nested)
    is_endocrine = islet_query.obs["cell_type"].map(FAMILIES) == "endocrine"
    bar = islet_query.obs.loc[is_endocrine, "cellmentor_confidence"].quantile(0.25)
    cms.tl.project(islet_query, nested, level_confidence=float(bar))
    sizes = islet_query.obs["cellmentor_label"].value_counts(sort=False)
    assert sizes["endocrine"]
    panel = cms.pl.confidence(islet_query, show=False)["confidence"]
    assert [label.get_text() for label in panel.get_yticklabels()] == list(sizes.index[sizes > 0])
    islet_query.obs["sample"] = "only"
    shares = cms.tl.aggregate_samples(islet_query, "sample").to_df().loc["only"]
    assert "endocrine" not in shares
    assert shares["beta"] >= sizes["beta"] / 100


def test_validation_sums_up_the_held_out_cells(islet_model, tmp_path):
    model = islet_model.copy()
    assert list(cms.get.validation(model)["cells"]) == [30] * 5
    assert cms.get.validation(model)["recall"].min() > 0.8
    counts = np.diag([8, 6, 0, 0, 5])
    counts[0, [1, 3]], counts[2, 1] = (3, 1), 3
    model.uns["cellmentor"]["confusion"] = counts
    cms.write_model(model, tmp_path / "model.h5")
    expected = {
        "cells": [12, 6, 3, 0, 5],
        "precision": [1, 0.5, np.nan, np.nan, 1],
        "recall": [2 / 3, 1, 0, np.nan, 1],
        "confused_with": ["alpha", np.nan, "alpha", np.nan, np.nan],
    }
    expected = pd.DataFrame(expected, pd.Index(["acinar", "alpha", "beta", "delta", "ductal"], name="type"))
    for stored in (model, cms.read_model(tmp_path / "model.h5")):
        assert_frame_equal(cms.get.validation(stored).drop(columns="held_out"), expected)
        assert list(cms.get.validation(stored)["held_out"].dropna()) == ["cells"] * 4
        title = cms.pl.confusion(stored, show=False).get_title("left")
        assert title == "73.1% of 26 held-out cells get their own label\nToo small to hold out: 1 type"


def test_a_coarser_or_finer_label_is_not_plain_wrong():
    query = projected(
        {
            "CD4": {("CD4", "CD4"): 4, ("CD4", "T"): 2, ("CD8", "CD8"): 1},
            "T": {("CD8", "CD8"): 1},
            "B": {("CD4", "T"): 2},
        }
    )
    assert cms.pl.confusion(query, "leiden", show=False).get_title("left").splitlines() == [
        "50.0% of 10 cells get their own label or a finer one",
        "Another 20.0% get a coarser label that holds it (dotted)",
    ]


def test_what_is_missing_is_named(islet_query, islet_projected, islet_model, tmp_path, refuses):
    for call in (cms.get.probabilities, lambda query: cms.get.clusters(query, "cell_type")):
        with refuses(islet_query, "Run `cms.tl.project`"):
            call(islet_query)
    with refuses(islet_projected, "no CellMentor model"):
        cms.get.validation(islet_projected)
    with refuses(islet_projected, "given labels as `label_key`"):
        cms.pl.confusion(islet_projected)
    cms.write_model(islet_model, tmp_path / "model.h5")
    with pytest.raises(TypeError, match="Leave `label_key` out"):
        cms.pl.confusion(cms.read_model(tmp_path / "model.h5"), "cell_type")
