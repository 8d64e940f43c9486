"""The second opinion, and rows that are no single cells."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms
from cellmentor_sc._transfer.lineage import LINEAGES, MARKER_NAMES, LineageScorer, lineage_calls


@pytest.fixture(scope="module")
def pancreas():
    reference, query = cms.datasets.pancreas()
    endocrine = reference[reference.obs["cell_type"].isin(["alpha", "beta"])]
    return cms.tl.cellmentor(endocrine, "cell_type", n_iter=1, copy=True), query


def test_one_ambient_marker_is_no_lineage_and_mouse_names_count():
    genes = ["Cd3d", "Cd3e", "Cd3g", "Lyz2", "Aif1", "Cd68"]
    scorer = LineageScorer(pd.Index(MARKER_NAMES).get_indexer(genes))
    scores = scorer.of_types(np.array([[2.0, 1, 0, 5, 0, 0], [0, 0, 0, 5, 0, 0], [2, 2, 2, 2, 2, 2]]))
    assert list(lineage_calls(scores)) == [LINEAGES.index("T or NK"), -1, -1]
    assert scores[0, 0] == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:.*Unknown")
@pytest.mark.parametrize("adapt", [True, False])
def test_no_cell_gets_a_type_of_another_lineage_however_lax_the_limit(pancreas, adapt):
    model, query = pancreas
    query = cms.tl.project(query, model, adapt=adapt, novelty_threshold=100, copy=True)
    table = cms.get.clusters(query, "cell_type").loc[["activated_stellate", "macrophage", "beta"]]
    assert list(table["label"]) == ["Unknown", "Unknown", "beta"]
    assert list(table["lineage"]) == ["mesenchymal", "myeloid", "neuronal or endocrine"]
    axes = cms.pl.evidence(query, model, "cell_type", groups="macrophage", show=False)
    assert "Unknown (myeloid)" in axes["supports"].get_yticklabels()[0].get_text()


def test_genes_of_no_known_species_give_labels_and_no_lineage():
    reference, query = (cells[:400].copy() for cells in cms.datasets.pancreas())
    reference.var_names = query.var_names = [f"gene{at}" for at in range(query.n_vars)]
    cms.tl.project(query, cms.tl.cellmentor(reference, "cell_type", n_iter=1, copy=True))
    assert query.obs["cellmentor_lineage"].isna().all()
    assert np.mean(query.obs["cellmentor_label"].astype(str) == query.obs["cell_type"].astype(str)) > 0.8


def test_bulk_samples_and_spots_are_pointed_to_deconvolve(pancreas, seed):
    model, query = pancreas
    sums = np.array([np.asarray(query.X[start::4].sum(axis=0))[0] for start in range(4)])
    with pytest.warns(UserWarning, match="bulk samples.*tl.deconvolve"):
        cms.tl.project(ad.AnnData(sums, var=query.var), model)
    cells = query[query.obs["cell_type"] == "beta"][:100].copy()
    cells.obsm["spatial"] = np.random.default_rng(seed).random((100, 2))
    cms.tl.project(cells, model)
    cells.obsm["spatial"] = np.indices((10, 10)).reshape(2, -1).T
    with pytest.warns(UserWarning, match="spots.*tl.deconvolve"):
        cms.tl.project(cells, model)
