import tracemalloc

import anndata as ad
import dask
import dask.array as da
import numpy as np
import pytest
import scanpy as sc
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms


@pytest.fixture
def cell_tree(cells):
    cms.tl.vis_split(cells, mask_var=np.arange(240) < 150)
    cms.tl.grow_tree(cells, n_leaves=5)
    return cells


def assert_same_places(new, old, tolerance=1e-4):
    assert list(new.obs["vis_split"]) == list(old.obs["vis_split"])
    np.testing.assert_allclose(new.obs["vis_split_certainty"], old.obs["vis_split_certainty"], atol=tolerance)


def unsorted(matrix):
    matrix = matrix[:, ::-1]
    matrix.indices, matrix.has_sorted_indices = matrix.shape[1] - 1 - matrix.indices, False
    return matrix


def with_long_indices(matrix):
    matrix = matrix.copy()
    matrix.indptr = matrix.indptr.astype(np.int64)
    return matrix


FORMATS = [
    sparse.csr_array,
    sparse.csc_matrix,
    unsorted,
    with_long_indices,
    lambda matrix: matrix.astype("int64"),
    lambda matrix: matrix.toarray().astype("float16"),
    lambda matrix: np.asfortranarray(matrix.toarray(), dtype="int32"),
    lambda matrix: (matrix.toarray() * (65535 // matrix.max())).astype("uint16"),
]


@settings(max_examples=14, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 99), convert=st.sampled_from(FORMATS), chunk=st.sampled_from([None, 37, 150]))
def test_order_format_and_chunks_do_not_change_a_tree(cell_tree, bare, seed, convert, chunk):
    rng = np.random.default_rng(seed)
    expected = cell_tree[rng.permutation(400), rng.permutation(240)]
    other = bare(expected)
    other.X = convert(other.X)
    if chunk:
        other.X = da.from_array(expected.X.toarray(), chunks=(chunk, 100))
    cms.tl.apply_tree(other, cell_tree, n_jobs=1 + seed % 2)
    assert_same_places(other, expected)

    cms.tl.vis_split(other, mask_var=other.var_names.isin(cell_tree.var_names[:150]), n_jobs=1 + seed % 2)
    cms.tl.grow_tree(other, n_leaves=5)
    assert_same_places(other, expected, tolerance=1e-3)


@pytest.mark.parametrize("unlogged", [False, True])
def test_a_subtype_or_one_patient_gets_the_leaves_it_had(cohort, bare, unlogged):
    if unlogged:
        cohort.X = 2**cohort.X
    cms.tl.vis_split(cohort)
    cms.tl.grow_tree(cohort, n_leaves=4)
    for rows in [slice(None), *(cohort.obs["subtype"] == name for name in set(cohort.obs["subtype"])), *range(15)]:
        assert_same_places(cms.tl.apply_tree(bare(cohort[rows]), cohort, copy=True), cohort[rows])


@pytest.mark.parametrize("base", ["counts", "linear", None, 2])
def test_cells_in_any_form_and_alone_get_the_leaves_they_had(cell_tree, bare, base):
    new = bare(cell_tree)
    if base != "counts":
        sc.pp.normalize_total(new)
    if base in {None, 2}:
        sc.pp.log1p(new, base=base)
    for rows in [slice(None), *range(8)]:
        assert_same_places(cms.tl.apply_tree(new[rows], cell_tree, copy=True), cell_tree[rows])


def test_raw_stands_in_for_a_scaled_x(cell_tree, bare, refused, caplog):
    logs = bare(cell_tree)
    sc.pp.normalize_total(logs)
    sc.pp.log1p(logs)
    new = logs[:, :200].copy()
    new.X = sc.pp.scale(new.X.toarray())
    refused(cms.tl.apply_tree, new[:20].copy(), cell_tree, match="another scale")
    new.raw = logs
    assert_same_places(cms.tl.apply_tree(new, cell_tree, copy=True), cell_tree)
    assert "from `raw`, since `X` is scaled" in caplog.text


def test_extra_columns_have_no_effect(cell_tree):
    antibodies = np.random.default_rng(0).normal(0, 500, (400, 9))
    new = ad.AnnData(np.hstack([antibodies, cell_tree.X.toarray()]))
    new.var_names = [*"abcdefghi", *cell_tree.var_names]
    assert_same_places(cms.tl.apply_tree(new, cell_tree, copy=True), cell_tree)


def test_a_file_holds_all_that_is_needed(grown, tmp_path):
    cms.write_model(grown, tmp_path / "tree.h5")
    second = cms.datasets.simulate_cohort(200, rng=1)
    cms.tl.apply_tree(second, cms.read_model(tmp_path / "tree.h5"))
    assert adjusted_rand_score(second.obs["vis_split"], second.obs["subtype"]) > 0.9
    assert list(second.uns["vis_split_colors"]) == list(grown.uns["vis_split_colors"])
    second.write_h5ad(tmp_path / "second.h5ad")
    assert ad.read_h5ad(tmp_path / "second.h5ad").uns["vis_split_application"]["coverage"] == 1


def test_a_missing_gene_is_not_a_zero(cohort, bare):
    cohort.X += 8
    cms.tl.vis_split(cohort)
    cms.tl.grow_tree(cohort, n_leaves=4)
    new = cms.tl.apply_tree(bare(cohort[:, np.arange(60) % 3 > 0]), cohort, copy=True)
    assert np.mean(new.obs["vis_split"] == cohort.obs["vis_split"]) > 0.97
    with pytest.warns(UserWarning, match="most of the weight"):
        cms.tl.apply_tree(bare(cohort[:, cohort.var["programme"] != "cycle"]), cohort)


def test_other_gene_names_are_refused_with_the_way_to_match_them(grown, bare, refused):
    new = bare(grown)
    new.var_names = [*grown.var_names[:9], *grown.var_names[9:].str.capitalize()]
    refused(cms.tl.apply_tree, new, grown, match="Only 9 of the tree's 60 genes.*Upper-casing")
    new.var["symbol"] = grown.var_names
    new.var_names = [f"ENSG{number:011}" for number in range(60)]
    refused(cms.tl.apply_tree, new, grown, match="gene_symbols='symbol'")
    assert_same_places(cms.tl.apply_tree(new, grown, gene_symbols="symbol", copy=True), grown)


def test_ensembl_versions_are_ignored(cohort, bare):
    cohort.var_names = [f"ENSG{number:011}" for number in range(60)]
    cms.tl.vis_split(cohort)
    cms.tl.grow_tree(cohort)
    new = bare(cohort)
    new.var_names += ".7"
    assert_same_places(cms.tl.apply_tree(new, cohort, copy=True), cohort)


def test_the_trees_layer_is_read_where_there_is_one(cohort):
    cohort.layers["logs"], cohort.X = cohort.X.copy(), np.zeros_like(cohort.X)
    cms.tl.vis_split(cohort, layer="logs")
    cms.tl.grow_tree(cohort)
    assert_same_places(cms.tl.apply_tree(cohort, cohort, copy=True), cohort)


def test_another_tree_is_not_overwritten_and_an_earlier_state_catches_up(cohort, refused):
    earlier, second = cohort.copy(), cms.datasets.simulate_cohort(200, rng=1)
    cms.tl.grow_tree(cohort, n_leaves=3)
    cms.tl.apply_tree(earlier, cohort)
    assert cms.tl.tree_code(earlier) == cms.tl.tree_code(cohort)

    cms.tl.apply_tree(second, cohort)
    refused(cms.tl.undo, second, match="placed by `cms.tl.apply_tree`")
    cms.tl.vis_split(second)
    assert "vis_split_application" not in second.uns
    assert "vis_split_outside" not in second.obs
    cms.tl.grow_tree(second)
    refused(cms.tl.apply_tree, second, cohort, match="key_added")
    cms.tl.apply_tree(second, cohort, key_added="first")
    assert second.obs["first"].nunique() == 3


def opened(path, how):
    return ad.read_h5ad(path, backed="r") if how == "backed" else ad.experimental.read_lazy(path)


@pytest.mark.parametrize("how", ["backed", "lazy"])
@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_matrix.toarray])
def test_data_on_disk_gives_the_same_result(cell_tree, bare, tmp_path, how, convert):
    new = bare(cell_tree)
    new.X = convert(new.X)
    new.write_h5ad(tmp_path / "new.h5ad")
    for scaling in (None, "same_mix"):
        on_disk = opened(tmp_path / "new.h5ad", how)
        cms.tl.apply_tree(on_disk, cell_tree, scaling=scaling)
        assert_same_places(on_disk, cms.tl.apply_tree(new, cell_tree, scaling=scaling, copy=True))


@pytest.mark.parametrize("how", ["backed", "lazy"])
def test_a_tree_on_disk_can_be_applied_and_changed(cell_tree, bare, tmp_path, how):
    cell_tree.write_h5ad(tmp_path / "tree.h5ad")
    on_disk = opened(tmp_path / "tree.h5ad", how)
    assert_same_places(cms.tl.apply_tree(bare(cell_tree), on_disk, copy=True), cell_tree)
    cms.tl.undo(on_disk)
    assert_same_places(on_disk, cms.tl.undo(cell_tree, copy=True))


@pytest.mark.parametrize(("how", "scaling"), [("backed", "same_mix"), ("lazy", None)])
def test_the_whole_matrix_is_never_held(cell_tree, bare, tmp_path, how, scaling):
    many = ad.AnnData(np.tile(cell_tree.X.toarray().astype("float64"), (150, 1)), var=cell_tree.var[[]])
    many.write_h5ad(tmp_path / "many.h5ad")
    on_disk = opened(tmp_path / "many.h5ad", how)
    cms.tl.apply_tree(bare(cell_tree), cell_tree, scaling=scaling)  # Compiling takes memory too.
    tracemalloc.start()
    with dask.config.set(scheduler="synchronous"):
        cms.tl.apply_tree(on_disk, cell_tree, scaling=scaling, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < many.X.nbytes / 3


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_repeated_row_names_are_written_by_position(grown, bare):
    new = bare(grown[::-1])
    new.obs_names = ["same"] * new.n_obs
    assert_same_places(cms.tl.apply_tree(new, grown, copy=True), grown[::-1])


def test_a_view_spares_its_parent(grown, bare):
    parent = bare(grown)
    view = parent[::2]
    cms.tl.apply_tree(view, grown)
    assert_same_places(view, grown[::2])
    assert (list(parent.obs), dict(parent.uns)) == ([], {})


@pytest.mark.parametrize("n_rows", [5, 12, 30])
def test_a_small_cohort_with_many_genes_accepts_more_of_its_kind(n_rows):
    values = np.random.default_rng(0).normal(size=(n_rows + 20, 2000))
    cohort = ad.AnnData(values, var={"var_names": [f"g{number}" for number in range(2000)]})
    placed = cms.tl.apply_tree(cohort[n_rows:], cms.tl.vis_split(cohort[:n_rows], copy=True), copy=True)
    assert placed.uns["vis_split_application"]["share_outside"] == 0
