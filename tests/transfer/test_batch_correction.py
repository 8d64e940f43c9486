"""`adapt` and `batch_key` on a projection, through the public call."""

import anndata as ad
import numpy as np
import pytest
from sklearn.metrics import silhouette_score

import cellmentor_sc as cms
from cellmentor_sc._transfer import sampling


@pytest.fixture(scope="module")
def pancreas():
    reference, query = cms.datasets.pancreas()
    cms.tl.cellmentor(reference, "cell_type")
    return reference, query


def projected(query, model, batches=None, **options):
    query = query.copy()
    query.obs["run"] = batches
    cms.tl.project(query, model, batch_key=None if batches is None else "run", **options)
    return query


def accuracy(query):
    return np.mean(query.obs["cellmentor_best_match"].astype(str) == query.obs["cell_type"].astype(str))


def test_a_protocols_shift_is_taken_out_of_the_view_and_not_of_the_factors(pancreas):
    model, query = pancreas
    is_shifted = np.arange(query.n_obs) % 2 == 1
    bias = np.random.default_rng(0).lognormal(0, 1, query.n_vars)
    query = query.copy()
    query.X = query.X.toarray() * np.where(is_shifted[:, None], bias, 1)
    plain, corrected = projected(query, model), projected(query, model, is_shifted)

    def gap(adata):
        is_beta, view = np.asarray(adata.obs["cell_type"] == "beta"), adata.obsm["X_cellmentor_lda"]
        return np.linalg.norm(view[is_beta & is_shifted].mean(axis=0) - view[is_beta & ~is_shifted].mean(axis=0))

    assert gap(corrected) < 0.5 * gap(plain)
    np.testing.assert_array_equal(corrected.obsm["X_cellmentor"], plain.obsm["X_cellmentor"])


@pytest.mark.parametrize(
    "layout", ["donors", "one batch", "a type a batch", "islet cells apart", "three cells a batch"]
)
def test_uneven_and_tiny_batches_do_no_harm(pancreas, layout):
    model, query = pancreas
    batches = {
        "donors": query.obs["batch"],
        "one batch": "all",
        "a type a batch": query.obs["cell_type"],
        "islet cells apart": query.obs["cell_type"].isin(["alpha", "beta", "delta", "gamma"]),
        "three cells a batch": np.arange(query.n_obs) // 3,
    }[layout]
    assert accuracy(projected(query, model, batches)) > accuracy(projected(query, model)) - 0.005


def test_types_that_the_reference_lacks_part_on_the_querys_own_axes(pancreas):
    reference, query = pancreas
    endocrine = reference[reference.obs["cell_type"].isin(["alpha", "beta", "delta"])].copy()
    model = cms.tl.cellmentor(endocrine, "cell_type", copy=True)
    exocrine = query.obs["cell_type"].isin(["acinar", "ductal"])
    plain, own = (projected(query, model, adapt=adapt).obsm["X_cellmentor_lda"] for adapt in (False, True))

    def silhouette(view):
        return silhouette_score(view[exocrine], query.obs["cell_type"][exocrine])

    assert silhouette(own) > silhouette(plain) + 0.1
    assert own.shape[1] == model.obsm["X_cellmentor_lda"].shape[1]
    assert not plain[:, -10:].any()


def test_the_order_of_cells_and_their_scale_do_not_change_the_view(pancreas):
    model, query = pancreas
    order = np.random.default_rng(0).permutation(query.n_obs)
    other = query[order].copy()
    other.X = other.X.log1p()
    found, expected = (projected(cells, model, cells.obs["batch"]).obsm["X_cellmentor_lda"] for cells in (other, query))
    np.testing.assert_allclose(found, expected[order], atol=0.01)


@pytest.mark.parametrize("cells", [[0], [0] * 200, range(70)], ids=["one", "copies", "few"])
def test_a_small_query_gets_a_finite_view(pancreas, cells):
    model, query = pancreas
    query = ad.AnnData(query.X[list(cells)], var=query.var)
    assert np.abs(projected(query, model, "all").obsm["X_cellmentor_lda"]).max() < 100


def test_a_new_type_is_not_taken_for_a_shift(pancreas):
    reference, query = pancreas
    model = cms.tl.cellmentor(reference[reference.obs["cell_type"] != "beta"].copy(), "cell_type", copy=True)
    plain, corrected = (projected(query, model, batches).obs for batches in (None, query.obs["cell_type"]))
    is_unknown = [obs.loc[obs["cell_type"] == "beta", "cellmentor_label"] == "Unknown" for obs in (plain, corrected)]
    assert is_unknown[0].mean() > 0.75
    assert is_unknown[1][is_unknown[0]].all()


def test_three_cells_of_a_type_are_not_outvoted(pancreas, seed):
    model, query = pancreas
    types, rng = query.obs["cell_type"], np.random.default_rng(seed)
    few = np.concatenate([rng.permutation(np.flatnonzero(types == name))[:3] for name in ("gamma", "macrophage")])
    cells = query[np.concatenate([few, np.flatnonzero(~types.isin(["gamma", "macrophage"]))])]
    obs = projected(cells, model).obs[:6]
    assert (obs["cellmentor_best_match"].astype(str) == obs["cell_type"].astype(str)).sum() >= 5


def test_five_cells_are_judged_alone(pancreas):
    model, query = pancreas
    assert projected(query[:5], model).obs.equals(projected(query[:5], model, adapt=False).obs)


def test_a_sample_gives_the_labels_of_the_whole_in_any_order(pancreas, seed, monkeypatch):
    model, query = pancreas
    whole, order = projected(query, model), np.random.default_rng(seed).permutation(query.n_obs)
    monkeypatch.setattr(sampling, "MOST_ANCHORS", 400)
    sampled, shuffled = (projected(cells, model, cells.obs["batch"]) for cells in (query, query[order]))
    assert list(shuffled.obs["cellmentor_label"]) == list(sampled[order].obs["cellmentor_label"])
    np.testing.assert_allclose(shuffled.obsm["X_cellmentor_lda"], sampled[order].obsm["X_cellmentor_lda"], atol=1e-4)
    assert accuracy(sampled) > accuracy(whole) - 0.01
