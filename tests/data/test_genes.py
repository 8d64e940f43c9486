"""Genes are matched by name."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData
from scipy import sparse

import cellmentor_sc as cms


def with_ensembl_ids(adata, version=""):
    adata = adata.copy()
    adata.var["symbol"] = adata.var_names
    adata.var_names = [f"ENSG{number:011}{version}" for number in range(adata.n_vars)]
    return adata


def accuracy(query):
    return np.mean(query.obs["cellmentor_best_match"].astype(str) == query.obs["cell_type"].astype(str))


def test_gene_symbols_names_the_column(reader, counts, expected):
    reader.assert_same(reader(with_ensembl_ids(counts), gene_symbols="symbol"), expected)


def test_a_misspelt_column_gets_a_suggestion(reader, counts, refuses):
    adata = with_ensembl_ids(counts)
    with refuses(adata, "`gene_symbols='symbols'` is not a column of `var`. Did you mean 'symbol'"):
        reader(adata, gene_symbols="symbols")


@pytest.mark.parametrize("version", ["", ".7"])
def test_the_error_names_the_query_column_that_would_match(islet_query, islet_model, refuses, version):
    query = with_ensembl_ids(islet_query, version)
    with refuses(query, "Only 0 of the model's .*'ENSG00000000000.*pass `gene_symbols='symbol'`"):
        cms.tl.project(query, islet_model)


def test_the_error_names_the_reference_column_that_would_match(islet_reference, islet_query, refuses):
    reference = cms.tl.cellmentor(with_ensembl_ids(islet_reference), "cell_type", copy=True)
    with refuses(islet_query, "In the reference, `var..?'symbol.?'.`.*fit again with `gene_symbols=.?'symbol.?'`"):
        cms.tl.project(islet_query, reference)


@pytest.mark.parametrize(("in_reference", "in_query"), [("", ".7"), (".7", ""), (".7", ".12")])
def test_versions_of_ensembl_ids_do_not_matter(islet_reference, islet_query, in_reference, in_query):
    reference = cms.tl.cellmentor(with_ensembl_ids(islet_reference, in_reference), "cell_type", copy=True)
    query = cms.tl.project(with_ensembl_ids(islet_query, in_query), reference, copy=True)
    assert query.uns["cellmentor_projection"]["coverage"] == 1
    np.testing.assert_array_equal(query.varm["cellmentor"], reference.varm["cellmentor"])


@pytest.mark.parametrize("n_by_chance", [9, 30])
def test_a_mouse_query_is_refused(islet_query, islet_model, refuses, n_by_chance):
    same = set(islet_model.uns["cellmentor"]["genes"][:n_by_chance])
    islet_query.var_names = [name if name in same else name.capitalize() for name in islet_query.var_names]
    with refuses(islet_query, "Upper-casing would match.*another species.*`gene_symbols=`"):
        cms.tl.project(islet_query, islet_model)


def test_genes_in_the_rows_are_named(islet_query, islet_model, refuses):
    query = islet_query.T.copy()
    with refuses(query, "pass `query.T`"):
        cms.tl.project(query, islet_model)


def test_too_few_genes_are_refused(islet_query, islet_model, refuses):
    query = islet_query[:, islet_model.uns["cellmentor"]["genes"][:9]].copy()
    with refuses(query, "Only 9 of the model's .* It takes 20"):
        cms.tl.project(query, islet_model)


@pytest.mark.parametrize("share", [0.8, 0.25])
def test_missing_genes_are_unmeasured_and_not_zero(islet_query, islet_model, islet_projected, share):
    genes = islet_model.uns["cellmentor"]["genes"]
    kept = np.random.default_rng(0).permutation(genes)[: round(share * len(genes))]
    panel = cms.tl.project(islet_query[:, kept], islet_model, copy=True)
    record = panel.uns["cellmentor_projection"]
    assert record["coverage"] == pytest.approx(share, abs=0.01)
    assert set(record["missing_genes"]) == set(genes) - set(kept)
    assert accuracy(panel) >= accuracy(islet_projected) - 0.08

    islet_query.X = islet_query.X.toarray() * islet_query.var_names.isin(kept)
    cms.tl.project(islet_query, islet_model)
    assert set(islet_query.uns["cellmentor_projection"]["missing_genes"]) >= set(record["missing_genes"])
    assert (islet_query.obs["cellmentor_label"] == panel.obs["cellmentor_label"]).mean() > 0.97


def test_low_coverage_is_reported(islet_query, islet_model, caplog):
    genes = islet_model.uns["cellmentor"]["genes"]
    cms.tl.project(islet_query[:, genes[:150]].copy(), islet_model)
    assert f"{150 / len(genes):.0%} of the model's" in caplog.text


@pytest.mark.parametrize("reader", ["matrix", "project"], indirect=True)
@pytest.mark.parametrize("is_logged", [False, True])
def test_repeated_names_are_summed_on_the_linear_scale(reader, counts, expected, is_logged, caplog):
    values = counts.X.toarray()
    moved = values[:, :200] // 2
    values[:, :200] -= moved
    nameless = np.full((counts.n_obs, 2), 3, dtype="float32")
    adata = AnnData(sparse.csr_matrix(np.hstack([values, moved, nameless])), counts.obs)
    adata.var["symbol"] = pd.Categorical([*counts.var_names, *counts.var_names[:200], None, None])
    if is_logged:
        sc.pp.log1p(adata)
    reader.assert_same(reader(adata, gene_symbols="symbol"), expected)
    assert "same gene name: 200." in caplog.text


def test_repeated_var_names_share_a_row_of_loadings(islet_query, islet_model, quietly):
    with quietly():
        query = islet_query[:, [*islet_query.var_names, "INS"]].copy()
    cms.tl.project(query, islet_model)
    assert query.uns["cellmentor_projection"]["params"]["n_repeated_genes"] == 1
    first, second = query.varm["cellmentor"][query.var_names == "INS"]
    assert first.any()
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("reader", ["matrix", "marker_genes"], indirect=True)
def test_symbols_that_only_raw_has(reader, counts, expected):
    adata = with_ensembl_ids(counts)
    adata.raw = adata
    del adata.var["symbol"]
    if reader.name == "marker_genes":
        cms.pp.marker_genes(adata, "cell_type", use_raw=True, gene_symbols="symbol")
        assert sorted(counts.var_names[adata.var["cellmentor_gene"]]) == list(expected.index)
    else:
        reader.assert_same(reader(adata, use_raw=True, gene_symbols="symbol"), expected)


@pytest.mark.parametrize("reader", ["marker_genes", "estimate_rank", "cellmentor"], indirect=True)
@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (["INS", "GCG"], "one True or False for each of the 600 genes"),
        (np.ones(5, dtype=bool), "holds 5 values"),
        (np.zeros(600, dtype=bool), "False for every gene"),
        ("highly_variable", "not a column of `var`"),
    ],
)
def test_a_wrong_mask_is_refused(reader, counts, refuses, mask, words):
    with refuses(counts, words):
        reader(counts, mask_var=mask)
