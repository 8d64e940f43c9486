"""Which matrix is read, and under which gene names, by CellMentor and by trees alike."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData, concat
from scipy import sparse

import cellmentor_sc as cms
from cellmentor_sc._data.access import in_memory
from cellmentor_sc._data.matrix.gene_names import are_row_numbers


@pytest.fixture(scope="module")
def tree(islets):
    adata = cms.tl.vis_split(islets[0], copy=True)
    cms.tl.grow_tree(adata, n_leaves=4)
    return adata


@pytest.fixture(params=["project", "apply_tree"])
def transfer(request, islet_model, tree):
    """Each call that matches a query's genes to stored ones, with a number for each cell and the coverage."""

    def run(query, stored=None, **options):
        if request.param == "project":
            cms.tl.project(query, islet_model if stored is None else stored, **options)
            return [*query.obs["cellmentor_novelty"], query.uns["cellmentor_projection"]["coverage"]]
        cms.tl.apply_tree(query, tree if stored is None else stored, **options)
        return [*query.obs["vis_split_certainty"], query.uns["vis_split_application"]["coverage"]]

    def learn(adata, **options):
        if request.param == "project":
            return cms.tl.cellmentor(adata, "cell_type", copy=True, **options)
        return cms.tl.grow_tree(cms.tl.vis_split(adata, copy=True, **options), n_leaves=4, copy=True)

    run.learn = learn
    return run


def cut(adata):
    adata = adata.copy()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    adata.raw = adata.copy()
    return adata[:, ::3].copy()


def numbered(adata, column="feature_name"):
    adata = adata.copy()
    if column:
        adata.var[column] = adata.var_names
    adata.var_names = list(map(str, range(adata.n_vars)))
    return adata


def from_seurat(adata):
    exported = adata[:, ::3].copy()
    exported.X = sc.pp.scale(exported.X.toarray())
    exported.raw = AnnData(adata.X.copy(), var=numbered(adata, "_index").var)
    return exported


def filtered_by_cellxgene(adata):
    adata = adata.copy()
    adata.raw = adata.copy()
    adata.var["feature_is_filtered"] = np.arange(adata.n_vars) % 3 > 0
    adata.X = sparse.csr_matrix(adata.X.multiply(~adata.var["feature_is_filtered"].to_numpy()))
    return adata


@pytest.mark.parametrize("form", [cut, filtered_by_cellxgene])
def test_raw_is_read_when_x_has_fewer_genes(reader, counts, expected, form, caplog):
    reader.assert_same(reader(form(counts)), expected)
    assert "Read 600 genes from `raw`, since `X` has only 200 of them, as " in caplog.text
    assert reader(form(counts), use_raw=False).shape[1] == 200


@pytest.mark.parametrize(("form", "options"), [(cut, {}), (from_seurat, {}), (from_seurat, {"gene_symbols": "_index"})])
def test_a_query_is_read_in_raw(transfer, islet_query, form, options):
    np.testing.assert_allclose(transfer(form(islet_query), **options), transfer(islet_query), atol=2e-3)


def test_x_is_read_when_it_has_the_genes_or_raw_is_scaled(islet_query, islet_model, caplog):
    islet_query.raw = islet_query.copy()
    cms.tl.project(islet_query[:, islet_model.uns["cellmentor"]["profile_genes"]].copy(), islet_model)
    islet_query.raw = AnnData(sc.pp.scale(islet_query.X.toarray()), var=islet_query.var)
    cms.tl.project(islet_query[:, 20:].copy(), islet_model)
    assert caplog.text.count("from `X`") == 2


@pytest.mark.parametrize("options", [{}, {"gene_symbols": "_index"}])
def test_a_seurat_export_as_a_reference(islet_reference, islet_model, options):
    exported = from_seurat(islet_reference)
    cms.tl.cellmentor(exported, "cell_type", **options)
    np.testing.assert_array_equal(exported.varm["cellmentor"], islet_model.varm["cellmentor"][::3])
    cms.tl.cellmentor(exported, "cell_type", mask_var=np.arange(200) < 100, **options)
    assert set(exported.uns["cellmentor"]["genes"]) == set(exported.var_names[:100])


def test_symbols_that_were_added_after_raw_was_set(reader, counts):
    adata = counts.copy()
    adata.var_names = "id" + adata.var_names
    adata.raw = adata.copy()
    adata.var["symbol"] = counts.var_names
    adata.X = sc.pp.scale(adata.X.toarray())
    reader.assert_same(reader(adata, gene_symbols="symbol"), reader(counts))


def test_a_column_that_only_raw_has_is_named_in_the_advice(transfer, islet_query, refuses):
    query = islet_query.copy()
    query.var["symbol"], query.var_names = query.var_names, "id" + query.var_names
    query.raw = query.copy()
    del query.var["symbol"]
    with refuses(query, "pass `gene_symbols='symbol'`"):
        transfer(query)
    np.testing.assert_allclose(transfer(query, gene_symbols="symbol"), transfer(islet_query))


def test_row_numbers_are_refused_with_advice_that_works(transfer, islet_reference, islet_query, refuses):
    reference, query = numbered(islet_reference), numbered(islet_query[:, ::-1])
    for adata, call in ((reference, transfer.learn), (query, transfer)):
        with refuses(adata, "row numbers .'0', '1', .*Pass `gene_symbols='feature_name'`"):
            call(adata)
    found = transfer(query, transfer.learn(reference, gene_symbols="feature_name"), gene_symbols="feature_name")
    np.testing.assert_allclose(found, transfer(islet_query), atol=1e-4)


def test_genes_without_any_names_are_learned_from_but_not_matched(transfer, islet_reference, islet_query, refuses):
    stored, query = transfer.learn(numbered(islet_reference, None)), numbered(islet_query, None)
    for adata in (query, query[:, 1::2].copy(), islet_query):
        with refuses(adata, "row numbers.*copy them to a column"):
            transfer(adata, stored)
    query.var["number"] = query.var_names
    assert transfer(query, stored, gene_symbols="number")[-1] == 1


def test_a_numbered_raw_without_names_does_not_stand_in_silently(reader, counts, refuses):
    exported = from_seurat(counts)
    exported.raw = numbered(counts, None)
    with refuses(exported, "`raw` have row numbers"):
        reader(exported)


def test_entrez_ids_are_names(transfer, islet_reference, islet_query, seed):
    ids = np.sort(np.random.default_rng(seed).choice(np.arange(1, 200_000), 600, replace=False))
    expected = transfer(islet_query.copy())
    islet_reference.var_names = ids.astype(str)
    islet_query = concat([islet_query, islet_query[:, :1]], axis=1, merge="same", index_unique="-")
    islet_query.var["entrez"] = [*ids, np.nan]
    found = transfer(islet_query, transfer.learn(islet_reference), gene_symbols="entrez")
    assert found[-1] == 1
    assert np.corrcoef(found, expected)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        (range(5), True),
        (range(1, 20_000), True),
        (range(7, 33_000, 16), True),
        ([1, 2, 9, 10, 12, 100_287_102], False),
        ([596, 2064, 2099, 4288, 5241], False),
    ],
)
def test_row_numbers_are_told_from_entrez_ids(numbers, expected):
    assert are_row_numbers(np.array(list(map(str, numbers)), dtype=object)) == expected


def with_antibodies(adata, seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.lognormal(6, 1, (adata.n_obs, 1)), (adata.n_obs, 3))
    kinds = ["Gene Expression"] * adata.n_vars + ["Antibody Capture", "Antibody Capture", "CRISPR Guide Capture"]
    var = pd.DataFrame({"feature_types": kinds, "symbol": [*adata.var_names, "INS", "CD3", "guide"]})
    return AnnData(sparse.hstack([adata.X, counts], format="csr"), adata.obs[[]], var.rename(index=str))


def test_antibodies_and_guides_stay_out_of_a_tree(tree, islet_reference, seed):
    both = with_antibodies(islet_reference, seed)
    applied = cms.tl.apply_tree(both, tree, gene_symbols="symbol", copy=True)
    cms.tl.vis_split(both, gene_symbols="symbol")
    cms.tl.grow_tree(both, n_leaves=4)
    for adata in (applied, both):
        np.testing.assert_allclose(adata.obs["vis_split_certainty"], tree.obs["vis_split_certainty"], atol=1e-5)


def test_an_antibody_can_be_described_by_name(islet_reference, seed):
    both = with_antibodies(islet_reference, seed)
    both.X = both.X.log1p()
    both.obs["kind"], both.obs["donor"] = np.arange(150) % 2, np.arange(150) % 10
    table = cms.tl.describe_groups(both, "kind", "CD3", gene_symbols="symbol", patient_key="donor")
    assert list(table.index) == ["CD3"]


def test_a_tree_that_was_made_on_antibodies_still_finds_them(islet_reference, seed):
    both = with_antibodies(islet_reference, seed)[:, np.arange(603) != 600].copy()
    unmarked = AnnData(both.X, both.obs, both.var[["symbol"]])
    cms.tl.vis_split(unmarked, gene_symbols="symbol")
    cms.tl.grow_tree(unmarked, n_leaves=4)
    cms.tl.apply_tree(both, unmarked)
    np.testing.assert_allclose(both.obs["vis_split_certainty"], unmarked.obs["vis_split_certainty"], atol=1e-5)


def test_a_table_of_a_view_is_read_as_its_own_rows(islet_query):
    islet_query.obsm["table"] = islet_query.obs[["cell_type"]]
    assert in_memory(islet_query[:7].obsm["table"]).shape == (7, 1)
