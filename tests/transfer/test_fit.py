"""What a whole fit achieves, on the embedded and on simulated data."""

import warnings

import anndata as ad
import numpy as np
import pandas as pd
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


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_usage_stays_bounded_on_few_genes(islets, seed):
    model = cms.tl.cellmentor(islets[0], "cell_type", flavor="paper", alpha=1, beta=1, gamma=0.1, delta=1, copy=True)
    panel = islets[1][:, np.random.default_rng(seed).choice(model.uns["cellmentor"]["genes"], 25, replace=False)]
    lengths = np.linalg.norm(model.uns["cellmentor"]["W"], axis=0)
    few, whole = (cms.tl.project(cells, model, copy=True).obsm["X_cellmentor"] for cells in (panel, islets[1]))
    assert (few * lengths).max() < 3 * (whole * lengths).max()


def test_labels_that_were_given_at_random_are_reported(seed):
    reference = cms.datasets.pancreas()[0][:1000].copy()
    reference.obs["cell_type"] = np.random.default_rng(seed).permutation(reference.obs["cell_type"])
    with pytest.warns(UserWarning, match="by chance"):
        cms.tl.cellmentor(reference, "cell_type", n_iter=1)


@pytest.mark.parametrize("among", [np.unique, np.asarray], ids=["any type alike", "common types more"])
def test_wrong_labels_are_doubted_and_outvoted(among, seed):
    reference, query = cms.datasets.pancreas()
    rng, labels = np.random.default_rng(seed), reference.obs["cell_type"].to_numpy(dtype=str)
    targets = among(labels)
    noisy = np.where(rng.random(len(labels)) < 0.3, rng.choice(targets, len(labels)), labels)
    reference.obs["cell_type"] = noisy
    model, query = projected(reference, query)
    assert model.uns["cellmentor"]["doubted_share"] == pytest.approx(np.mean(noisy != labels), abs=0.06)
    assert is_right(query).mean() > 0.94
    of_beta_cells = query.obs["cellmentor_best_match"][query.obs["cell_type"] == "beta"]
    assert of_beta_cells.isin(["schwann", "t_cell"]).mean() < 0.05


def accuracy_on_unseen_types(rng):
    """Return that without and with `batch_key`."""
    parameters = {
        "nGenes": 1500,
        "batchCells": [300] * 4,
        "group.prob": [0.25] * 4,
        "batch.facLoc": 1.0,
        "de.prob": 0.05,
    }
    cells = ad.concat(cms.datasets.simulate_cells(parameters, rng=rng))
    batch, group = cells.obs["batch"], cells.obs["cell_type"]
    in_first, in_second = (batch == "Batch1") & (group != "Group1"), (batch == "Batch2") & (group != "Group2")
    # Each of these types was seen only in the other study.
    unseen = ((batch == "Batch1") & (group == "Group1")) | ((batch == "Batch2") & (group == "Group2"))
    pair = cells[in_first | in_second].copy(), cells[unseen].copy()
    with warnings.catch_warnings(action="ignore"):
        alone = cms.tl.project(pair[1], cms.tl.cellmentor(pair[0], "cell_type", copy=True), adapt=False, copy=True)
        # So strong a batch effect may pass for novelty, which leaves the best match as it is.
        return is_right(alone).mean(), is_right(projected(*pair, batch_key="batch")[1]).mean()


def test_studies_that_hold_different_types_form_one_reference(seed):
    draws = [accuracy_on_unseen_types(rng) for rng in np.random.default_rng(seed).spawn(5)]
    without, with_batches = np.mean(draws, axis=0)
    assert without < 0.5
    assert with_batches > 0.95


@pytest.mark.parametrize("beta", [2, 5, 50])
def test_a_beta_that_runs_away_is_lowered(islets, beta, seed):
    with pytest.warns(UserWarning, match="lowered"):
        model, query = projected(*islets, beta=beta, rng=seed)
    loss = model.uns["cellmentor"]["loss"]["reconstruction"]
    assert model.uns["cellmentor"]["params"]["beta"] < beta
    assert loss.iloc[-1] < 0.5 * model.n_obs * len(model.uns["cellmentor"]["genes"])
    own = pd.Index(model.uns["cellmentor"]["classes"]).get_indexer(query.obs["cell_type"].astype(str))
    assert np.mean(query.obsm["X_cellmentor"][:, :5].argmax(axis=1) == own) > 0.9
