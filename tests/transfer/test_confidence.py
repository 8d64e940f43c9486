"""Confidence and "Unknown" where there is little to go on."""

import numpy as np
import pytest

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def pancreas():
    reference, query = cms.datasets.pancreas()
    cms.tl.cellmentor(reference, "cell_type", n_iter=1)
    return reference, cms.tl.project(query, reference, copy=True)


def is_right(query):
    return np.asarray(query.obs["cellmentor_best_match"].astype(str) == query.obs["cell_type"].astype(str))


def thinned(cells, n_counts, rng):
    cells = cells.copy()
    cells.X = rng.binomial(cells.X.toarray().astype(int), np.minimum(1, n_counts / np.asarray(cells.X.sum(axis=1))))
    return cells


def test_confidence_falls_with_depth_and_stays_honest(pancreas, seed):
    model, query = pancreas
    confidences = [query.obs["cellmentor_confidence"].mean()]
    for n_counts, most_wrong in {100: 0.035, 20: 0.03}.items():
        with pytest.warns(UserWarning, match="much shallower"):
            thin = cms.tl.project(thinned(query, n_counts, np.random.default_rng(seed)), model, copy=True)
        confidences.append(thin.obs["cellmentor_confidence"].mean())
        is_named = thin.obs["cellmentor_label"] != "Unknown"
        assert confidences[-1] < is_right(thin).mean() + 0.05
        assert np.mean(~is_right(thin) & is_named) <= most_wrong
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


def test_without_adapting_a_cells_result_is_its_own(pancreas):
    model, query = pancreas
    query = cms.tl.project(query, model, adapt=False, copy=True)
    for cells in (slice(1), np.asarray(query.obs["cell_type"] == "beta")):
        alone = cms.tl.project(query[cells], model, adapt=False, copy=True)
        assert list(alone.obs["cellmentor_label"]) == list(query[cells].obs["cellmentor_label"])
        for slot in ("cellmentor_probabilities", "X_cellmentor_lda"):
            np.testing.assert_allclose(alone.obsm[slot], query[cells].obsm[slot], atol=1e-4)


def test_a_batch_effect_that_exceeds_the_differences_between_types_is_not_all_novelty(seed):
    scenario = cms.datasets.splat_scenarios()["two_batch_09"] | {"batchCells": [1000, 300]}
    reference, query = cms.datasets.simulate_cells(scenario, rng=seed)
    cms.tl.cellmentor(reference, "cell_type", n_iter=1)
    cms.tl.project(query, reference)
    assert np.mean(query.obs["cellmentor_label"].astype(str) == query.obs["cell_type"].astype(str)) > 0.5
