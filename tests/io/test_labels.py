"""Labels and cell names as users have them."""

import anndata
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

ODD_NAMES = ["CD4+/CD25 T Reg", "γδ T", "$x$", "<b>", " a\\b "]

learners = pytest.mark.parametrize("reader", ["marker_genes", "cellmentor", "audit_labels"], indirect=True)


def relabelled(adata, cells, label, dtype=object):
    labels = adata.obs["cell_type"].astype(dtype)
    labels.iloc[cells] = label
    adata.obs["cell_type"] = labels
    return adata


@learners
@pytest.mark.parametrize(
    ("gap", "dtype"), [(np.nan, "category"), (None, object), (pd.NA, "string"), ("Unknown", object), ("nan", object)]
)
def test_unlabelled_cells_are_not_learned_from(reader, counts, gap, dtype):
    without = reader(counts[:-10].copy())
    found = reader(relabelled(counts, slice(-10, None), gap, dtype))
    if reader.name == "cellmentor":
        assert list(counts.uns["cellmentor"]["classes"]) == ["acinar", "alpha", "beta", "delta", "ductal"]
        assert found[-10:].to_numpy().any(axis=1).all()
        found = found[:-10] / found[:-10].to_numpy().max()
    reader.assert_same(found, without)


@learners
def test_integer_labels(reader, counts, expected):
    counts.obs["cell_type"] = counts.obs["cell_type"].cat.codes
    reader.assert_same(reader(counts), expected)


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_integer_labels_with_a_gap_keep_their_names(counts, islet_query, dtype):
    for adata in (counts, islet_query):
        adata.obs["cell_type"] = adata.obs["cell_type"].cat.codes
    cms.tl.cellmentor(relabelled(counts, [0], np.nan, dtype), "cell_type")
    cms.tl.project(islet_query, counts)
    assert list(islet_query.obs["cellmentor_label"].cat.categories) == ["0", "1", "2", "3", "4", "Unknown"]
    islet_query.obs["cell_type"] = (islet_query.obs["cell_type"] + 1) % 5
    assert len(cms.tl.audit_labels(islet_query, "cell_type")) > 80


@learners
def test_unused_categories(reader, counts, expected):
    counts.obs["cell_type"] = counts.obs["cell_type"].cat.add_categories(["gone"])
    reader.assert_same(reader(counts), expected)


@learners
def test_tiny_types_are_named(reader, counts, caplog):
    reader(relabelled(relabelled(counts, [60], "single"), [61, 62], "pair"))
    assert "only one or two cells, too few to learn well: 'pair', 'single'" in caplog.text


@pytest.mark.parametrize("flavor", ["default", "paper"])
@pytest.mark.parametrize("per_type", [1, 2, 3, 6])
def test_a_reference_of_very_few_cells(islet_reference, islet_query, flavor, per_type, quietly):
    cells = islet_reference.obs.groupby("cell_type", observed=True).head(per_type).index
    reference = cms.tl.cellmentor(islet_reference[cells], "cell_type", flavor=flavor, n_factors=5, copy=True)
    with quietly():
        cms.tl.project(islet_query, reference)
    assert np.isfinite(islet_query.obs[["cellmentor_confidence", "cellmentor_novelty"]]).all(axis=None)
    assert np.mean(islet_query.obs["cellmentor_best_match"] == islet_query.obs["cell_type"]) > 0.6


@pytest.mark.parametrize("reader", ["marker_genes", "cellmentor", "project"], indirect=True)
def test_a_single_batch(reader, counts, expected):
    found = reader(counts, batch_key="batch")
    if reader.name == "project":
        assert np.mean(found["label"] == expected["label"]) > 0.95
    else:
        reader.assert_same(found, expected)


@pytest.mark.parametrize("reader", ["marker_genes", "cellmentor", "project"], indirect=True)
def test_every_cell_needs_a_batch(reader, counts, refuses):
    counts.obs.loc[counts.obs_names[:3], "batch"] = np.nan
    with refuses(counts, "3 cells have no value in `obs..?'batch"):
        reader(counts, batch_key="batch")


@learners
@pytest.mark.parametrize(("label", "words"), [("beta", "one type, 'beta'"), ("Unknown", "no type")])
def test_one_type_alone_is_refused(reader, counts, refuses, label, words):
    counts.obs["cell_type"] = label
    with refuses(counts, f"{words}. It takes at least two"):
        reader(counts)


@learners
def test_a_missing_column_gets_a_suggestion(reader, counts, refuses):
    counts.obs = counts.obs.rename(columns={"cell_type": "celltype"})
    with refuses(counts, "Did you mean 'celltype'"):
        reader(counts)


@pytest.mark.parametrize("function", [cms.pp.marker_genes, cms.tl.cellmentor, cms.tl.audit_labels])
def test_a_column_in_place_of_its_name_is_refused(counts, refuses, function):
    with refuses(counts, "must be the name of a column of `obs`, not a Series"):
        function(counts, counts.obs["cell_type"])


@learners
def test_a_column_of_measurements_is_refused(reader, counts, refuses):
    counts.obs["cell_type"] = np.linspace(0, 1, counts.n_obs)
    with refuses(counts, "holds measurements"):
        reader(counts)


@learners
def test_too_many_types_are_refused(reader, counts, refuses):
    adata = anndata.concat([counts] * 4, index_unique="-")
    adata.obs["cell_type"] = adata.obs_names
    with refuses(adata, "600 different values.*limit is 500"):
        reader(adata)


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_odd_names_survive_saving(islet_reference, islet_query, tmp_path, suffix, quietly):
    def saved(adata):
        with quietly():
            getattr(adata, f"write_{suffix}")(tmp_path / f"cells.{suffix}")
            return getattr(anndata, f"read_{suffix}")(tmp_path / f"cells.{suffix}")

    for adata in (islet_reference, islet_query):
        adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(ODD_NAMES)
        adata.var_names = [*ODD_NAMES, *adata.var_names[5:]]
    cms.tl.cellmentor(islet_reference, "cell_type", include=ODD_NAMES)
    cms.write_model(saved(islet_reference), tmp_path / "model.h5")
    cms.tl.project(islet_query, cms.read_model(tmp_path / "model.h5"))
    query = saved(islet_query)
    cms.tl.label_clusters(query, "cell_type")
    assert query.uns["cellmentor_projection"]["coverage"] == 1
    assert list(query.obs["cellmentor_cluster_label"]) == list(query.obs["cell_type"])
    assert set(cms.tl.audit_labels(query, "cell_type", max_probability=1)["suggested"]) <= set(ODD_NAMES)


def test_repeated_cell_names_get_results_by_position(function, counts, usual, quietly):
    names = counts.obs_names
    with quietly():
        counts.obs_names = ["cell"] * counts.n_obs
    found = function(counts)
    if function.name == "audit_labels":
        found.index = names[cms.tl.audit_labels(counts, "cell_type", max_probability=1)["position"]]
    elif function.name in {"cellmentor", "project"}:
        found.index = names
    function.assert_same(found, usual)


def test_repeated_cell_names_after_a_projection(islet_projected, islet_model, quietly):
    reference, twins = islet_model.copy(), islet_projected.copy()
    reference.obsm["X_umap"] = reference.obsm["X_cellmentor"][:, :2]
    with quietly():
        twins.obs_names = ["cell"] * twins.n_obs
    for query in (twins, islet_projected):
        cms.tl.label_clusters(query, "cell_type")
        cms.tl.project_embedding(query, reference)
    assert list(twins.obs["cellmentor_cluster_label"]) == list(islet_projected.obs["cellmentor_cluster_label"])
    np.testing.assert_array_equal(twins.obsm["X_umap"], islet_projected.obsm["X_umap"])
