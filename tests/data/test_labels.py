"""Labels and cell names as users have them."""

import re

import anndata
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms
from cellmentor_sc._data.colors import category_colors, default_colors, stored_colors
from cellmentor_sc._data.obs import read_groups, read_labels

ODD_NAMES = ["CD4+/CD25 T Reg", "γδ T", "$x$", "<b>", "a\\b"]

learners = pytest.mark.parametrize("reader", ["marker_genes", "cellmentor", "audit_labels"], indirect=True)


def relabelled(adata, cells, label, dtype=object):
    labels = adata.obs["cell_type"].astype(dtype)
    labels.iloc[cells] = label
    adata.obs["cell_type"] = labels
    return adata


def labels_of(values):
    labels = read_labels(anndata.AnnData(obs=pd.DataFrame({"kind": values}).rename(index=str)), "kind")
    return [labels.names[code] if code >= 0 else None for code in labels.codes], list(labels.names)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("missing", [None, np.nan, "Unknown", "unknown ", "nan", "None", "<NA>", "", " ", "NA"])
def test_what_is_no_label(missing, dtype):
    assert labels_of(pd.Series(["b", missing, "a"], dtype=dtype)) == (["b", None, "a"], ["a", "b"])


@pytest.mark.parametrize("dtype", ["int32", "int64", "float64", "Int64", "category", str])
def test_the_missing_integer_of_r_is_no_label_and_is_counted(dtype, caplog):
    values = pd.Series([10, -(2**31), 2, -(2**31)]).astype(dtype)
    assert labels_of(values) == (["10", None, "2", None], ["2", "10"])
    assert re.search(r"`obs\['kind'\]` has '-2147483648(.0)?' in 2 rows, read as a missing value", caplog.text)


def test_stray_spaces_make_no_type_and_letter_case_gets_a_warning(caplog):
    assert labels_of(["beta", "beta ", "\tbeta\xa0", "Na"]) == (["beta"] * 3 + ["Na"], ["beta", "Na"])
    assert "differ only in spaces" in caplog.text
    with pytest.warns(UserWarning, match="only in letter case: 'Beta', 'beta'"):
        assert labels_of(["beta", "Beta", "alpha"])[0] == ["beta", "Beta", "alpha"]


@learners
def test_an_untidy_column_teaches_what_a_tidy_one_does(reader, counts):
    without = reader(counts[:-10].copy())
    labels = counts.obs["cell_type"].astype(object) + np.resize(["", " "], 150)
    labels.iloc[-10:] = np.resize([None, "NA", "Unknown"], 10)
    counts.obs["cell_type"] = labels.astype("category").cat.add_categories(["gone"])
    found = reader(counts)
    if reader.name == "cellmentor":
        assert list(counts.uns["cellmentor"]["classes"]) == ["acinar", "alpha", "beta", "delta", "ductal"]
        assert found[-10:].to_numpy().any(axis=1).all()
        found = found[:-10] / found[:-10].to_numpy().max()
    reader.assert_same(found, without)


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_integer_labels_with_a_gap_keep_their_names(counts, islet_query, dtype):
    for adata in (counts, islet_query):
        adata.obs["cell_type"] = adata.obs["cell_type"].cat.codes
    cms.tl.cellmentor(relabelled(counts, [0], np.nan, dtype), "cell_type")
    cms.tl.project(islet_query, counts)
    assert list(islet_query.obs["cellmentor_label"].cat.categories) == ["0", "1", "2", "3", "4", "Unknown"]
    islet_query.obs["cell_type"] = (islet_query.obs["cell_type"] + 1) % 5
    assert len(cms.tl.audit_labels(islet_query, "cell_type")) > 80


@pytest.mark.parametrize("reader", ["cellmentor"], indirect=True)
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


GROUPINGS = {
    "fit": lambda cells, model: cms.tl.cellmentor(cells, "cell_type", batch_key="odd", key_added="second"),
    "marker_genes": lambda cells, model: cms.pp.marker_genes(cells, "cell_type", batch_key="odd"),
    "project": lambda cells, model: cms.tl.project(cells, model, batch_key="odd"),
    "label_clusters": lambda cells, model: cms.tl.label_clusters(cells, "odd"),
    "programs": lambda cells, model: cms.tl.programs(cells, "cell_type", batch_key="odd"),
    "aggregate_samples": lambda cells, model: cms.tl.aggregate_samples(cells, "odd"),
    "compare_groups": lambda cells, model: cms.tl.compare_groups(cells, "cell_type", "odd"),
    "describe_groups": lambda cells, model: cms.tl.describe_groups(cells, "odd", "cell_type"),
    "survival": lambda cells, model: cms.tl.survival(cells, "odd", time_key="time", event_key="event"),
    "plot": lambda cells, model: cms.pl.confidence(cells, groupby="odd"),
}


@pytest.mark.parametrize("call", GROUPINGS)
def test_barcodes_and_measurements_are_no_groups(islet_projected, islet_model, call, seed, refuses):
    cells, rng = islet_projected, np.random.default_rng(seed)
    cells.obs["time"], cells.obs["event"] = np.arange(100.0), np.arange(100) % 2
    for column, words in (
        (cells.obs_names, "barcodes"),
        (pd.Categorical(cells.obs_names), "barcodes"),
        (rng.random(100).astype("float32"), "measurements"),
        (rng.poisson(100, 100) + np.arange(100) // 4, "measurements"),
    ):
        cells.obs["odd"] = column
        with refuses(cells, f"`obs..?'odd.?'.` has .* different values.*{words}"):
            GROUPINGS[call](cells, islet_model)


@pytest.mark.parametrize(
    ("values", "n_groups"),
    [(np.arange(1000) % 200, 200), (np.resize([0.5, 1.5], 1000), 2), (np.arange(6), 6), (np.arange(9) > 3, 2)],
)
def test_numbered_donors_and_doses_are_groups(values, n_groups):
    adata = anndata.AnnData(obs=pd.DataFrame({"group": values}).rename(index=str))
    assert len(read_groups(adata, "group", "groupby").categories) == n_groups


def test_groups_keep_their_colours_when_they_are_saved(tmp_path):
    adata = anndata.AnnData(obs=pd.DataFrame({"group": ["10", "2", "NA", "2 "] * 2}).rename(index=str))
    assert stored_colors(adata, "group") == {}
    before = category_colors(adata, "group")
    adata.write_h5ad(tmp_path / "groups.h5ad")
    assert stored_colors(anndata.read_h5ad(tmp_path / "groups.h5ad"), "group") == before
    assert list(before) == ["2", "10"]


def test_chosen_colours_are_kept_and_not_given_twice():
    first = default_colors(["a"])[0]
    colors = default_colors(["a", "b", "Unknown"], {"b": first, "Unknown": "#ff0000"})
    assert colors[1] == first != colors[0]
    assert colors[2] == default_colors(["Unknown"])[0]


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
