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


def thinned(cells, n_counts, rng):
    cells = cells.copy()
    cells.X = rng.binomial(cells.X.toarray().astype(int), np.minimum(1, n_counts / np.asarray(cells.X.sum(axis=1))))
    return cells


def test_confidence_falls_with_depth_and_stays_honest(pancreas, seed):
    model, query = pancreas
    confidences = [query.obs["cellmentor_confidence"].mean()]
    for n_counts in (100, 30):
        with pytest.warns(UserWarning, match="much shallower"):
            thin = cms.tl.project(thinned(query, n_counts, np.random.default_rng(seed)), model, copy=True)
        confidences.append(thin.obs["cellmentor_confidence"].mean())
        is_named = thin.obs["cellmentor_label"] != "Unknown"
        assert confidences[-1] < is_right(thin).mean() + 0.05
        assert np.mean(~is_right(thin) & is_named) <= 0.05
        assert set(thin.obs["cellmentor_reason"][~is_named]) <= {"shallow", "novel"}
        assert (thin.obs["cellmentor_reason"][~is_named] == "shallow").mean() > 0.9
    assert confidences[0] > confidences[1] > confidences[2]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_confidence_is_honest_on_tiny_panels(pancreas, seed):
    model, query = pancreas
    rng, excess, named = np.random.default_rng(seed), [], []
    for _ in range(10):
        panel = query[:, rng.choice(model.uns["cellmentor"]["genes"], 20, replace=False)].copy()
        cms.tl.project(panel, model)
        excess.append(panel.obs["cellmentor_confidence"].mean() - is_right(panel).mean())
        named.append(np.mean(panel.obs["cellmentor_label"] != "Unknown"))
    assert np.mean(excess) < 0.03
    assert np.mean(named) < 0.5


def test_a_panel_without_the_models_markers_is_labelled_by_the_genes_that_it_has(pancreas):
    model, query = pancreas
    panel = cms.tl.project(query[:, ~query.var_names.isin(model.uns["cellmentor"]["genes"])], model, copy=True)
    assert not panel.obsm["X_cellmentor"].any()
    assert is_right(panel).mean() > 0.6


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_usage_stays_bounded_on_few_genes(islets, seed):
    model = cms.tl.cellmentor(islets[0], "cell_type", flavor="paper", alpha=1, beta=1, gamma=0.1, delta=1, copy=True)
    panel = islets[1][:, np.random.default_rng(seed).choice(model.uns["cellmentor"]["genes"], 25, replace=False)]
    lengths = np.linalg.norm(model.uns["cellmentor"]["W"], axis=0)
    few, whole = (cms.tl.project(cells, model, copy=True).obsm["X_cellmentor"] for cells in (panel, islets[1]))
    assert (few * lengths).max() < 3 * (whole * lengths).max()


def test_a_cells_result_is_its_own(pancreas):
    model, query = pancreas
    for cells in (slice(1), np.asarray(query.obs["cell_type"] == "beta")):
        alone = cms.tl.project(query[cells], model, copy=True)
        assert list(alone.obs["cellmentor_label"]) == list(query[cells].obs["cellmentor_label"])
        for slot in ("cellmentor_probabilities", "X_cellmentor_lda"):
            np.testing.assert_allclose(alone.obsm[slot], query[cells].obsm[slot], atol=1e-4)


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
    assert (
        query.obs["cellmentor_best_match"][query.obs["cell_type"] == "beta"].isin(["schwann", "t_cell"]).mean() < 0.03
    )


def test_studies_that_hold_different_types_form_one_reference(seed):
    parameters = {
        "nGenes": 1500,
        "batchCells": [300] * 4,
        "group.prob": [0.25] * 4,
        "batch.facLoc": 0.8,
        "de.prob": 0.05,
    }
    cells = ad.concat(cms.datasets.simulate_cells(parameters, rng=seed))
    batch, group = cells.obs["batch"], cells.obs["cell_type"]
    in_first, in_second = (batch == "Batch1") & (group != "Group1"), (batch == "Batch2") & (group != "Group2")
    # Each of these types was seen only in the other study.
    unseen = ((batch == "Batch1") & (group == "Group1")) | ((batch == "Batch2") & (group == "Group2"))
    pair = cells[in_first | in_second].copy(), cells[unseen].copy()
    with warnings.catch_warnings(action="ignore"):
        assert is_right(projected(*pair)[1]).mean() < 0.7
    assert is_right(projected(*pair, batch_key="batch")[1]).mean() > 0.95


@pytest.mark.parametrize("beta", [2, 5, 50])
def test_a_beta_that_runs_away_is_lowered(islets, beta, seed):
    with pytest.warns(UserWarning, match="lowered"):
        model, query = projected(*islets, beta=beta, rng=seed)
    loss = model.uns["cellmentor"]["loss"]["reconstruction"]
    assert model.uns["cellmentor"]["params"]["beta"] < beta
    assert loss.iloc[-1] < 0.5 * model.n_obs * len(model.uns["cellmentor"]["genes"])
    own = pd.Index(model.uns["cellmentor"]["classes"]).get_indexer(query.obs["cell_type"].astype(str))
    assert np.mean(query.obsm["X_cellmentor"][:, :5].argmax(axis=1) == own) > 0.9


def test_a_batch_effect_that_exceeds_the_differences_between_types_is_not_all_novelty(seed):
    scenario = cms.datasets.splat_scenarios()["two_batch_09"] | {"batchCells": [1000, 300]}
    reference, query = cms.datasets.simulate_cells(scenario, rng=seed)
    cms.tl.cellmentor(reference, "cell_type", n_iter=1)
    cms.tl.project(query, reference)
    assert np.mean(query.obs["cellmentor_label"].astype(str) == query.obs["cell_type"].astype(str)) > 0.5
