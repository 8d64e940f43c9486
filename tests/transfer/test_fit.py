"""What a whole fit achieves, on the embedded and on simulated data."""

import anndata as ad
import numpy as np
import pytest

import cellmentor_sc as cms


def projected(reference, query, **options):
    model = cms.tl.cellmentor(reference, "cell_type", copy=True, **options)
    return model, cms.tl.project(query, model, copy=True)


def is_right(query):
    return np.asarray(query.obs["cellmentor_best_match"].astype(str) == query.obs["cell_type"].astype(str))


@pytest.fixture(scope="module")
def pancreas():
    return projected(*cms.datasets.pancreas())


@pytest.mark.parametrize(("cell_type", "marker"), [("alpha", "GCG"), ("gamma", "PPY"), ("endothelial", "PLVAP")])
def test_a_types_main_factor_has_its_name_and_its_marker(pancreas, cell_type, marker):
    model, query = pancreas
    factor = query.obsm["X_cellmentor"][query.obs["cell_type"] == cell_type].mean(axis=0).argmax()
    assert model.uns["cellmentor"]["factor_names"][factor] == f"F{factor + 1} {cell_type}"
    assert marker in list(cms.get.factor_genes(model, factors=int(factor + 1), n_genes=3)["target"])


def test_confidence_falls_with_depth_and_stays_honest(pancreas):
    model, query = pancreas
    confidences = [query.obs["cellmentor_confidence"].mean()]
    for n_counts in (100, 20):
        thin = query.copy()
        shares = np.minimum(1, n_counts / np.asarray(thin.X.sum(axis=1)))
        thin.X = np.random.default_rng(0).binomial(thin.X.toarray().astype(int), shares)
        with pytest.warns(UserWarning, match="much shallower"):
            cms.tl.project(thin, model)
        confidences.append(thin.obs["cellmentor_confidence"].mean())
        assert confidences[-1] < is_right(thin).mean() + 0.05
        assert np.mean(~is_right(thin) & (thin.obs["cellmentor_label"] != "Unknown")) <= 0.03
    assert confidences[0] > confidences[1] > confidences[2]


def test_a_panel_that_tells_nothing_gives_no_names(pancreas):
    model, query = pancreas
    panel = query[:, np.random.default_rng(1).choice(model.uns["cellmentor"]["genes"], 20, replace=False)].copy()
    panel = panel[panel.X.getnnz(axis=1) > 0].copy()
    with pytest.warns(UserWarning, match="enough of its genes"):
        cms.tl.project(panel, model)
    assert np.mean(panel.obs["cellmentor_label"] != "Unknown") < 0.05


@pytest.mark.parametrize("among", [np.unique, np.asarray], ids=["any type alike", "common types more"])
def test_wrong_labels_are_doubted_and_outvoted(among):
    reference, query = cms.datasets.pancreas()
    rng, labels = np.random.default_rng(0), reference.obs["cell_type"].to_numpy(dtype=str)
    noisy = np.where(rng.random(len(labels)) < 0.3, rng.choice(among(labels), len(labels)), labels)
    reference.obs["cell_type"] = noisy
    model, query = projected(reference, query)
    assert model.uns["cellmentor"]["doubted_share"] == pytest.approx(np.mean(noisy != labels), abs=0.06)
    assert is_right(query).mean() > 0.94


def test_studies_that_hold_different_types_form_one_reference():
    parameters = {
        "nGenes": 1500,
        "batchCells": [300] * 4,
        "group.prob": [0.25] * 4,
        "batch.facLoc": 0.8,
        "de.prob": 0.05,
    }
    cells = ad.concat(cms.datasets.simulate_cells(parameters))
    batch, group = cells.obs["batch"], cells.obs["cell_type"]
    in_first, in_second = (batch == "Batch1") & (group != "Group1"), (batch == "Batch2") & (group != "Group2")
    # Each of these types was seen only in the other study.
    unseen = ((batch == "Batch1") & (group == "Group1")) | ((batch == "Batch2") & (group == "Group2"))
    pair = cells[in_first | in_second].copy(), cells[unseen].copy()
    with pytest.warns(UserWarning, match="Unknown"):
        assert is_right(projected(*pair)[1]).mean() < 0.5
    assert is_right(projected(*pair, batch_key="batch")[1]).mean() > 0.95


def test_a_beta_that_runs_away_is_lowered(islets):
    with pytest.warns(UserWarning, match="lowered"):
        model, query = projected(*islets, beta=50)
    assert model.uns["cellmentor"]["params"]["beta"] < 50
    assert is_right(query).mean() > 0.9
