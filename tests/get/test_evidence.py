import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from pandas.testing import assert_frame_equal

import cellmentor_sc as cms

TYPES = ["a", "b", "c", "d", "e"]
MARKERS = [f"{kind}{number}" for kind in TYPES for number in range(10)]
SILENT = [f"silent{number}" for number in range(20)]
COMMON = [f"common{number}" for number in range(130)]


def rates(kinds):
    """Each type has ten markers. No cell has the silent genes."""
    table = pd.DataFrame(0.0, kinds, MARKERS + SILENT + COMMON)
    table[MARKERS] = [[6 if gene[0] == kind[0] else 0.1 for gene in MARKERS] for kind in kinds]
    table[COMMON] = 3.0
    return table


def draw(table, seed, n_each=60):
    obs = pd.DataFrame({"kind": pd.Categorical(table.index.repeat(n_each))}).rename(index=str)
    counts = np.random.default_rng(seed).poisson(table.to_numpy().repeat(n_each, axis=0))
    return ad.AnnData(counts.astype(np.float32), obs=obs, var=pd.DataFrame(index=table.columns))


def genes(table, group, kind):
    return list(table.loc[(table["group"] == group) & (table["kind"] == kind), "gene"])


@pytest.fixture(scope="module")
def model(seed):
    return cms.tl.cellmentor(draw(rates(TYPES), seed), "kind", n_factors=5, n_iter=2, copy=True)


@pytest.fixture
def judged(model, seed):
    def judge(table, n_each=60, **options):
        query = cms.tl.project(draw(table, seed + 1, n_each), model, copy=True, **options)
        return cms.get.evidence(query, model, "kind", n_genes=None)

    return judge


@pytest.mark.parametrize("depth", [0.25, 1, 20])
def test_known_types_have_only_support_at_any_depth(judged, depth):
    found = judged(rates(TYPES) * depth)
    assert set(found["kind"]) == {"supports"}
    for kind in TYPES:
        assert set(genes(found, kind, "supports")[:10]) == {gene for gene in MARKERS if gene[0] == kind}


def test_a_relative_shows_what_it_lacks_and_has_of_its_own(judged):
    table = rates([*TYPES, "a relative"])
    table.loc["a relative", ["a0", "a1", "silent0", "b0"]] = [0, 0.8, 12, 3]
    found = judged(table)
    assert genes(found, "a relative", "missing") == ["a0", "a1"]
    assert genes(found, "a relative", "unexpected") == ["silent0", "b0"]
    assert set(found.loc[found["kind"] != "supports", "group"]) == {"a relative"}
    assert not found.duplicated(["group", "gene"]).any()


def test_what_all_groups_have_is_not_particular_to_one(judged):
    table = rates(TYPES)
    table[SILENT[:15]] = 8.0
    table[COMMON[:10]] *= 6
    table.loc["a", "silent19"] = 3
    found = judged(table)
    assert found.loc[found["kind"] == "unexpected", ["group", "gene"]].to_numpy().tolist() == [["a", "silent19"]]


def test_the_many_clusters_of_a_tumour_do_not_excuse_each_other(judged):
    tumour = [f"a tumour {number}" for number in range(8)]
    table = rates(["b", "c", *tumour])
    table.loc[tumour, "common0"] = 30
    found = judged(table)
    assert [genes(found, group, "unexpected") for group in tumour] == [["common0"]] * 8


def test_one_cell_makes_no_gene_unexpected(model, seed):
    query = draw(rates(TYPES), seed + 1)
    query.X[0, len(MARKERS)] = query.X[1, -1] = 5000
    cms.tl.project(query, model)
    assert "unexpected" not in set(cms.get.evidence(query, model, "kind")["kind"])


def test_unmeasured_and_padded_genes_are_never_missing(judged):
    lacking = ["a0", "a1", "b0", *COMMON[:60]]
    padded = rates(TYPES)
    padded[lacking] = 0.0
    for table in (padded, padded.drop(columns=lacking)):
        assert set(judged(table)["kind"]) == {"supports"}


@pytest.mark.parametrize(("batch_key", "groupby"), [("study", "kind"), ("study", "both"), (None, "both")])
def test_genes_that_one_study_lacks_are_not_missing(model, seed, batch_key, groupby):
    whole = draw(rates(TYPES), seed + 1, 15)
    panel = draw(rates(TYPES).drop(columns=["a0", "a1", "b0", *COMMON[:60]]), seed + 2, 100)
    query = ad.concat([whole, panel], join="outer", fill_value=0, label="study", index_unique="-")
    query.obs["both"] = query.obs["kind"].astype(str) + query.obs["study"].astype(str)
    cms.tl.project(query, model, batch_key=batch_key)
    found = cms.get.evidence(query, model, groupby, n_genes=None)
    assert "missing" not in set(found["kind"])
    markers = found[found["gene"].isin(MARKERS) & (found["kind"] == "supports")]
    assert "a0" in set(markers["gene"])
    np.testing.assert_allclose(markers["query_mean"], markers["reference_mean"], atol=0.8)


def test_the_values_are_those_of_scanpy(islet_projected, islet_model, unchanged):
    query = islet_projected[:, ::-1].copy()
    with unchanged(query):
        found = cms.get.evidence(query, islet_model, "cell_type", n_genes=5)
    assert "INS" in genes(found, "beta", "supports")
    for side, adata in (("query", query), ("reference", islet_model.copy())):
        sc.pp.normalize_total(adata, target_sum=1e4)
        logs = np.log1p(adata.to_df())
        for name, values in ((f"{side}_mean", logs), (f"{side}_detection", np.sign(logs))):
            means = values.groupby(adata.obs["cell_type"], observed=True).mean().stack()
            # A model blurs what only a cell or two of a type have.
            rows = found[(found["reference_detection"] > 0.1) | (side == "query")]
            np.testing.assert_allclose(rows[name], means[pd.MultiIndex.from_frame(rows[["group", "gene"]])], atol=1e-3)
    for _, rows in found.groupby(["group", "kind"], observed=True):
        assert len(rows) <= 5
        assert rows["score"].is_monotonic_decreasing


def test_every_way_to_hold_the_query_and_the_model_agrees(islet_projected, islet_model, tmp_path, quietly):
    expected = cms.get.evidence(islet_projected, islet_model)
    cms.write_model(islet_model, tmp_path / "model.h5")
    islet_projected.write_h5ad(tmp_path / "query.h5ad")
    chunked, scaled = islet_projected.copy(), islet_projected.copy()
    chunked.X = da.from_array(chunked.X.toarray(), chunks=(30, -1))
    with quietly():
        sc.pp.normalize_total(scaled)
        sc.pp.log1p(scaled)
        scaled.raw = scaled
        sc.pp.scale(scaled)
    backed = ad.read_h5ad(tmp_path / "query.h5ad", backed="r")
    for query in (backed, chunked, scaled, scaled[:, :50]):
        assert_frame_equal(cms.get.evidence(query, cms.read_model(tmp_path / "model.h5")), expected, atol=1e-3)
    backed.file.close()


def test_it_reads_what_the_projection_read(islet_projected, islet_query, islet_model, refuses):
    islet_query.layers["it's"] = islet_query.X.log1p() / np.log(2)
    islet_query.X = islet_query.X[::-1]
    islet_query.var["symbol"], islet_query.var_names = islet_query.var_names, "id-" + islet_query.var_names
    cms.tl.project(islet_query, islet_model, layer="it's", gene_symbols="symbol", values="log2", key_added="mine")
    expected = cms.get.evidence(islet_projected, islet_model)
    assert_frame_equal(cms.get.evidence(islet_query, islet_model), expected, atol=1e-3)
    islet_query.layers["moved"] = islet_query.layers.pop("it's")
    with refuses(islet_query, "which is gone"):
        cms.get.evidence(islet_query, islet_model)
    assert_frame_equal(cms.get.evidence(islet_query, islet_model, layer="moved", values="log2"), expected, atol=1e-3)


def test_an_unknown_group_is_judged_against_its_best_match(islet_projected, islet_model):
    obs = islet_projected.obs
    obs.loc[obs["cell_type"] == "beta", "cellmentor_label"] = "Unknown"
    found = cms.get.evidence(islet_projected, islet_model, groups=["Unknown", "alpha"])
    assert found.drop_duplicates("group")["reference_type"].tolist() == ["beta", "alpha"]
    assert "INS" in genes(found, "Unknown", "supports")


def test_empty_cells_and_cells_without_a_group_are_left_out(model, seed):
    query = draw(rates(TYPES), seed + 1)
    query.X[query.obs["kind"] == "a"] = 0
    query.obs["leiden"] = query.obs["kind"].cat.codes.replace(1, np.nan)
    with pytest.warns(UserWarning, match="no counts"):
        cms.tl.project(query, model)
    assert list(cms.get.evidence(query, model, "leiden")["group"].unique()) == ["2", "3", "4"]
    assert cms.get.evidence(query, model, "leiden", groups=0).empty
    assert cms.get.clusters(query, "leiden").loc["0"].isna().tolist() == [False, False, False, True, False, True]
    assert cms.pl.evidence(query, model, "leiden", groups=0, show=False)["supports"].get_yticklabels()[
        0
    ].get_text() == ("0: Unknown\n60 cells")


def test_what_is_wrong_is_named(islet_query, islet_projected, islet_model, model, refuses):
    islet_projected.obs["nothing"] = np.nan
    for query, fitted, options, words in (
        (islet_query, islet_model, {}, "Run `cms.tl.project`"),
        (islet_projected, model, {}, "not labelled by this model"),
        (islet_projected, "leiden", {}, "is no file, and no ready model"),
        (islet_projected, islet_model, {"groupby": "nothing"}, "only missing values"),
        (islet_projected, islet_model, {"groups": ["gamma"]}, "names 'gamma'"),
        (islet_projected, islet_model, {"groups": []}, "is empty"),
        (islet_projected, islet_model, {"n_genes": 0}, "whole number"),
        (islet_projected[:, :5].copy(), islet_model, {}, "Only 5 of the model's"),
    ):
        with refuses(query, words):
            cms.get.evidence(query, fitted, **options)


def real_evidence(folder, reference, query, left_out=None):
    reference, query = (ad.read_h5ad(folder / "cells" / f"{name}.h5ad") for name in (reference, query))
    reference = reference[reference.obs["cell_type"] != left_out].copy()
    # The factors have no say in the evidence.
    cms.tl.cellmentor(reference, "cell_type", n_factors=10, n_iter=1)
    cms.tl.project(query, reference)
    return cms.get.evidence(query, reference, "cell_type")


def test_nk_cells_that_the_reference_lacks_stand_out_even_under_interferon(real_data):
    found = real_evidence(real_data, "pbmc_kang_ctrl", "pbmc_kang_stim", left_out="NK")
    assert "CD3D" in genes(found, "NK", "missing")[:3]
    assert {"TYROBP", "FCER1G", "KLRC1", "KLRF1", "FCGR3A"} & set(genes(found, "NK", "unexpected")[:5])
    assert not {"ISG15", "IFI6", "IFIT1", "IFIT3", "MX1"} & set(genes(found, "NK", "unexpected"))
    assert "CD3D" not in genes(found, "CD8 T", "missing")


def test_dendritic_cells_that_the_reference_lacks_show_their_markers(real_data):
    found = real_evidence(real_data, "pbmc_zheng_sorted", "pbmc_3k")
    assert {"FCER1A", "CLEC10A"} & set(genes(found, "DC", "unexpected")[:10])
    assert "PPBP" in genes(found, "Platelet", "unexpected")[:3]
