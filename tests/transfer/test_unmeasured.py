"""Zeros that stand for genes which were not measured."""

import anndata as ad
import numpy as np
import pytest

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def pancreas():
    reference, query = cms.datasets.pancreas()
    return cms.tl.cellmentor(reference, "cell_type", n_iter=5, copy=True), query


def with_zeros(cells, is_kept):
    cells = cells.copy()
    cells.X = cells.X.multiply(is_kept).tocsr()
    return cells


def agreement(first, second):
    return np.mean(first.obs["cellmentor_label"].to_numpy() == second.obs["cellmentor_label"].to_numpy())


def test_padding_gives_the_labels_of_a_query_without_those_genes(pancreas, seed, caplog):
    model, query = pancreas
    is_kept = np.random.default_rng(seed).random(query.n_vars) > 0.4
    cut = cms.tl.project(query[:, is_kept], model, adapt=False, copy=True)
    assert "unmeasured" not in caplog.text
    padded = cms.tl.project(with_zeros(query, is_kept), model, adapt=False, copy=True)
    assert "count as unmeasured" in caplog.text
    assert agreement(padded, cut) > 0.995
    assert padded.uns["cellmentor_projection"]["coverage"] == pytest.approx(0.6, abs=0.06)


def test_genes_that_were_taken_out_do_not_take_a_sorted_querys_silent_genes_with_them(pancreas):
    model, query = pancreas
    ribosomal = query.var_names.str.match(r"RP[LS]\d")
    beta = with_zeros(query[query.obs["cell_type"] == "beta"], ~ribosomal)
    cms.tl.project(beta, model)
    missing, genes = beta.uns["cellmentor_projection"]["missing_genes"], model.uns["cellmentor"]["genes"]
    is_common = model.X.getnnz(axis=0) > 0.5 * model.n_obs
    assert set(model.var_names[ribosomal & is_common]) & set(genes) <= set(missing) <= set(query.var_names[ribosomal])
    assert len(missing) >= 4


@pytest.mark.parametrize("cell_type", ["beta", "endothelial", "macrophage"])
@pytest.mark.parametrize("n_cells", [1, 5, 1000])
@pytest.mark.filterwarnings("ignore:Nearly all labels")
def test_what_a_small_or_sorted_query_does_not_express_stays_measured(pancreas, cell_type, n_cells):
    model, query = pancreas
    cells = cms.tl.project(query[query.obs["cell_type"] == cell_type][:n_cells], model, copy=True)
    assert cells.uns["cellmentor_projection"]["coverage"] == 1


def test_each_study_of_an_outer_concat_keeps_its_own_genes(pancreas, seed):
    model, query = pancreas
    is_kept, is_cut = np.random.default_rng(seed).random(query.n_vars) > 0.5, np.arange(query.n_obs) % 2 == 1
    parts = [query[~is_cut], query[is_cut, is_kept]]
    joined = ad.concat(parts, join="outer")
    # The last three cells are too few to show their padding by themselves.
    joined.obs["sample"] = ["whole"] * parts[0].n_obs + ["cut"] * (parts[1].n_obs - 3) + ["tiny"] * 3
    cms.tl.project(joined, model, adapt=False, batch_key="sample")
    apart = ad.concat([cms.tl.project(part, model, adapt=False, copy=True) for part in parts])
    assert agreement(joined, apart) > 0.98
    # A gene that the cut study measured and never saw cannot be told from its padding.
    seen = cms.tl.project(parts[1][:, parts[1].X.getnnz(axis=0) > 0], model, adapt=False, copy=True)
    expected = [*apart.obs["cellmentor_novelty"][: parts[0].n_obs], *seen.obs["cellmentor_novelty"]]
    np.testing.assert_allclose(joined.obs["cellmentor_novelty"], expected, atol=1e-4)
    assert agreement(cms.tl.project(joined, model, batch_key="sample", copy=True), apart) > 0.95


@pytest.mark.parametrize("adapt", [False, True])
def test_a_type_of_two_cells_leaves_its_nearest_type_alone_on_few_genes(pancreas, adapt, seed):
    model, query = pancreas
    obs = cms.tl.project(
        query[:, np.random.default_rng(seed).random(query.n_vars) < 0.4], model, adapt=adapt, copy=True
    ).obs
    assert np.mean(obs["cellmentor_label"][obs["cell_type"] == "ductal"] == "t_cell") < 0.06
    assert cms.get.validation(model).loc["ductal", "recall"] > 0.95


def test_a_study_of_the_reference_may_lack_genes(pancreas, seed):
    model, query = pancreas
    rng = np.random.default_rng(seed)
    is_kept = rng.random(model.n_vars) > 0.5
    is_cut = np.asarray(model.obs["cell_type"] == "delta") | (rng.random(model.n_obs) < 0.4)
    cells = ad.AnnData(model.X, model.obs, model.var)
    reference = ad.concat([cells[~is_cut], cells[is_cut, is_kept]], join="outer", label="study")
    cms.tl.cellmentor(reference, "cell_type", batch_key="study", n_iter=1)
    entry = reference.uns["cellmentor"]
    delta = entry["profiles"]["detection"][list(entry["classes"]).index("delta")]
    common = np.isin(entry["profile_genes"], model.var_names[~is_kept & (model.X.getnnz(axis=0) > 0.9 * model.n_obs)])
    assert delta[common].min() > 0.8
    obs = cms.tl.project(query, reference, copy=True).obs
    assert np.mean(obs["cellmentor_label"].astype(str) == obs["cell_type"].astype(str)) > 0.93
    np.testing.assert_allclose(entry["profiles"]["shares"].sum(axis=1)[entry["class_sizes"] > 100], 1, atol=0.35)
