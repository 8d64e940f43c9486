import anndata
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import cellmentor_sc as cms

ISLANDS = 20 * np.array([[0, 0], [1, 0], [2, 0], [0, 1], [1, 1]])


def with_layout(reference):
    """Return a copy with each type on an island of its own."""
    reference = reference.copy()
    scatter = np.random.default_rng(0).normal(size=(reference.n_obs, 2))
    reference.obsm["X_umap"] = ISLANDS[reference.obs["cell_type"].cat.codes] + scatter
    return reference


def share_among_their_type(query):
    distances = cdist(query.obsm["X_umap"], ISLANDS)
    return np.mean(distances[np.arange(query.n_obs), query.obs["cell_type"].cat.codes] < 4)


@pytest.mark.parametrize(
    ("flavor", "genes"), [("default", slice(None)), ("default", slice(300)), ("paper", slice(None))]
)
def test_cells_land_among_their_type(islet_reference, islet_query, unchanged, flavor, genes):
    reference = with_layout(cms.tl.cellmentor(islet_reference, "cell_type", flavor=flavor, copy=True))
    query = cms.tl.project(islet_query[:, genes], reference, copy=True)
    with unchanged(reference):
        assert cms.tl.project_embedding(query, reference) is None
    assert share_among_their_type(query) > 0.8


def test_reference_cells_land_on_themselves(islet_reference, islet_model):
    reference = with_layout(islet_model)
    cms.tl.project(islet_reference, reference, adapt=False)
    cms.tl.project_embedding(islet_reference, reference)
    np.testing.assert_allclose(islet_reference.obsm["X_umap"], reference.obsm["X_umap"], atol=0.01)


def test_a_cell_lands_in_one_place_whatever_its_company(islet_projected, islet_model):
    reference = with_layout(islet_model)
    alone = cms.tl.project_embedding(islet_projected[[7]], reference, copy=True, n_jobs=1)
    cms.tl.project_embedding(islet_projected, reference, n_jobs=2)
    np.testing.assert_allclose(alone.obsm["X_umap"][0], islet_projected.obsm["X_umap"][7], atol=1e-4)


def test_basis_keys_and_copy(islet_query, islet_model, unchanged):
    reference = with_layout(islet_model)
    reference.obsm["X_tsne"] = np.column_stack([reference.obsm["X_umap"], np.ones(150)])
    cms.tl.project(islet_query, reference, key_added="mine")
    with unchanged(islet_query):
        placed = cms.tl.project_embedding(islet_query, reference, basis="tsne", key_added="X_on_reference", copy=True)
    assert set(placed.obsm) - set(islet_query.obsm) == {"X_on_reference", "mine_placed_X_on_reference"}
    np.testing.assert_allclose(placed.obsm["X_on_reference"][:, 2], 1, rtol=1e-6)


def test_reference_cells_without_a_place_are_passed_over(islet_projected, islet_model, refuses):
    reference = with_layout(islet_model)
    reference.obsm["X_umap"][::3] = np.nan
    cms.tl.project_embedding(islet_projected, reference)
    assert share_among_their_type(islet_projected) > 0.8
    reference.obsm["X_umap"][:] = np.nan
    with refuses(islet_projected, "NaN for every cell"):
        cms.tl.project_embedding(islet_projected, reference)


def test_what_is_missing_is_named(islet_query, islet_projected, islet_model, islet_reference, refuses):
    reference = with_layout(islet_model)
    other = with_layout(cms.tl.cellmentor(islet_reference, "cell_type", rng=1, copy=True))
    joined = anndata.concat([islet_projected[:50], islet_projected[50:]])
    for query, given, words in (
        (islet_query, reference, "Run `cms.tl.project`"),
        (islet_projected, islet_model, "has no 'X_umap'.*`sc.tl.umap"),
        (islet_projected, other, "from the same model"),
        (joined, reference, "from the same model"),
        (islet_projected, "reference.h5ad", "`reference` must be an AnnData"),
    ):
        with refuses(query, words):
            cms.tl.project_embedding(query, given)


def saved(reference, folder):
    cms.write_model(reference, folder / "model.h5")
    return cms.read_model(folder / "model.h5")


@pytest.mark.parametrize(("flavor", "batch_key"), [("default", None), ("default", "batch"), ("paper", None)])
def test_a_file_carries_the_umap(islet_reference, islet_query, tmp_path, unchanged, flavor, batch_key):
    reference = with_layout(cms.tl.cellmentor(islet_reference, "cell_type", flavor=flavor, copy=True))
    with unchanged(reference):
        model = saved(saved(reference, tmp_path), tmp_path)
    cms.tl.project(islet_query, model, batch_key=batch_key)
    cms.tl.project_embedding(islet_query, model)
    assert share_among_their_type(islet_query) > 0.8
    assert "landmarks" in repr(model)
    assert np.median(cdist(islet_query.obsm["X_umap"], model.content["umap"]["positions"]).min(axis=1)) > 0.1


def test_each_landmark_averages_five_cells_or_more(islet_model, tmp_path):
    reference = with_layout(islet_model)
    reference.obsm["X_umap"][0], reference.obsm["X_umap"][1] = 500, np.nan
    umap, placed = saved(reference, tmp_path).content["umap"], reference[np.arange(150) != 1]
    assert (umap["sizes"].min(), umap["sizes"].sum()) == (5, 149)
    cells = {"positions": placed.obsm["X_umap"], "coordinates": placed.obsm["X_cellmentor_lda"][:, :-10]}
    for name, values in cells.items():
        np.testing.assert_allclose(umap["sizes"] @ umap[name], values.sum(axis=0), atol=0.01)
        assert cdist(umap[name], values).min() > 1e-4


@pytest.mark.parametrize("lack", ["a UMAP", "places", "the embedding"])
def test_a_model_is_saved_without_a_umap_that_it_cannot_carry(islet_model, islet_projected, tmp_path, refuses, lack):
    reference = with_layout(islet_model)
    if lack == "places":
        reference.obsm["X_umap"][4:] = np.nan
    else:
        del reference.obsm["X_umap" if lack == "a UMAP" else "X_cellmentor_lda"]
    with refuses(islet_projected, "carries no UMAP"):
        cms.tl.project_embedding(islet_projected, saved(reference, tmp_path))


def test_a_file_places_only_its_own_projections(islet_model, islet_reference, islet_projected, tmp_path, refuses):
    other = saved(with_layout(cms.tl.cellmentor(islet_reference, "cell_type", rng=1, copy=True)), tmp_path)
    with refuses(islet_projected, "from the same model"):
        cms.tl.project_embedding(islet_projected, other)
    model = saved(with_layout(islet_model), tmp_path)
    with refuses(islet_projected, "only a UMAP"):
        cms.tl.project_embedding(islet_projected, model, basis="tsne")
    model.content["umap"]["coordinates"] = model.content["umap"]["coordinates"][:, 1:]
    with refuses(islet_projected, "umap/coordinates"):
        cms.tl.project_embedding(islet_projected, model)


def test_a_large_reference_keeps_its_small_island(islet_model, islet_projected, seed, quietly):
    is_rare = (islet_model.obs["cell_type"] == "alpha").to_numpy()
    rows = np.concatenate([np.tile(np.flatnonzero(~is_rare), 500), np.flatnonzero(is_rare)])
    with quietly():
        reference = with_layout(islet_model[:, :1][rows])
    noise = np.random.default_rng(seed).normal(size=reference.obsm["X_cellmentor_lda"].shape)
    reference.obsm["X_cellmentor_lda"] += noise / 2
    cms.tl.project_embedding(islet_projected, reference)
    places = islet_projected.obsm["X_umap"][islet_projected.obs["cell_type"] == "alpha"]
    assert np.mean(cdist(places, ISLANDS[[1]]) < 4) > 0.8
