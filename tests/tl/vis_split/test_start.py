import numpy as np
import pytest
import scanpy as sc
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms


def scores(adata, **options):
    return cms.tl.node_pca(cms.tl.vis_split(adata, copy=True, **options), "root").scores[:, :2]


def test_writes_its_slots_and_leaves_the_values(cells):
    before = cells.X.copy()
    assert cms.tl.vis_split(cells) is None
    assert set(cells.obs["vis_split"]) == {"root"}
    assert cells.obs["vis_split_certainty"].isna().all()
    assert sorted(cells.uns) == ["vis_split", "vis_split_colors"]
    assert (before != cells.X).nnz == 0


def test_keeps_only_the_survival_keys_that_were_given(cohort):
    assert cohort.uns["vis_split"]["survival"] == {"time_key": "os_months", "event_key": "os_event"}


@pytest.mark.parametrize("base", ["linear", None, 2, 10])
@pytest.mark.parametrize("target", [None, 100, 1e6])
def test_counts_in_any_form_give_the_same_pca(cells, target, base):
    other = cells.copy()
    sc.pp.normalize_total(other, target_sum=target)
    if base != "linear":
        sc.pp.log1p(other, base=base)
    np.testing.assert_allclose(scores(other), scores(cells), atol=1e-3)


def test_values_are_judged_by_numbers_and_not_by_names(cells):
    expected = scores(cells)
    cells.layers["counts"] = cells.X.log1p()
    cells.uns["log1p"] = {"base": None}
    np.testing.assert_allclose(scores(cells), expected)
    np.testing.assert_allclose(scores(cells, layer="counts"), expected, atol=1e-3)


def test_depth_does_not_rule_the_pca_of_counts(cells):
    cms.tl.vis_split(cells)
    cms.tl.grow_tree(cells)
    assert adjusted_rand_score(cells.obs["vis_split"], cells.obs["kind"]) == 1


def test_rounded_logs_with_zeros_are_not_taken_for_counts(cohort):
    cohort.X = np.maximum(cohort.X + 0.7, 0).round(1)
    cms.tl.vis_split(cohort)
    assert cohort.uns["vis_split"]["params"]["values"] == "log"
    assert "depth" not in cohort.uns["vis_split"]


def test_unlogged_values_are_logged_but_not_normalised(cohort):
    expected = scores(cohort)
    cohort.X = 2 ** (cohort.X + 16)
    np.testing.assert_allclose(scores(cohort), expected, atol=0.02)


def test_stated_values_hold_in_later_calls(cohort):
    expected = scores(cohort)
    cohort.X = 10 * cohort.X + 100
    stated = cms.tl.vis_split(cohort, values="scaled", copy=True)
    np.testing.assert_allclose(cms.tl.node_pca(stated[::-1], "root").scores[::-1, :2], expected, atol=1e-3)


def test_outliers_constant_genes_and_gaps_do_not_rule_the_pca(cohort, caplog):
    expected = scores(cohort)
    cohort.X[[3, 40, 77], [55, 56, 57]] = [207, 1e6, -90]
    cohort.X[:, 58], cohort.X[:, 59] = 4, np.nan
    cohort.X[::30, 2] = np.nan
    found = scores(cohort)
    assert min(np.corrcoef(found[:, pc], expected[:, pc])[0, 1] for pc in (0, 1)) > 0.99
    assert "310 values of `X` are missing" in caplog.text


def test_the_tutorial_object_is_read_in_x_or_raw(cells):
    expected = scores(cells)
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    cells.raw = cells
    cells = cells[:, :100].copy()
    cells.X = sc.pp.scale(cells.X.toarray())
    assert cms.tl.vis_split(cells, copy=True).uns["vis_split"]["params"]["values"] == "scaled"
    np.testing.assert_allclose(scores(cells, use_raw=True), expected, atol=1e-3)


def test_repeated_symbols_are_summed_and_blank_ones_left_out(cells, caplog):
    counts = cells.X.toarray()
    half = np.floor(counts[:, :1] / 2)
    doubled = AnnData(np.hstack([counts[:, :1] - half, counts[:, 1:], half, counts[:, :1]]))
    doubled.var["symbol"] = [*cells.var_names, "g0", None]
    doubled.var["symbol"] = doubled.var["symbol"].astype("category")
    np.testing.assert_allclose(scores(doubled, gene_symbols="symbol"), scores(cells), atol=1e-4)
    assert "same gene name: 1." in caplog.text


def test_a_row_without_counts_is_kept_with_one_warning(cells):
    cells.X = sparse.csr_matrix(cells.X.multiply(np.arange(cells.n_obs)[:, None] > 1))
    with pytest.warns(UserWarning, match="2 rows of `X` have no counts") as warnings:
        cms.tl.vis_split(cells)
    assert len(warnings) == 1
    assert np.isfinite(cms.tl.node_pca(cells, "root").scores).all()


def test_a_view_spares_its_parent(grown):
    before = grown.obs.copy()
    view = grown[:200]
    cms.tl.prune_node(view, "root")
    cms.tl.vis_split(grown[100:])
    assert set(view.obs["vis_split"]) == {"root"}
    assert grown.obs.equals(before)
    assert len(cms.tl.tree_nodes(grown)) == 7


def test_two_trees_are_told_apart_by_key(grown, refused):
    cms.tl.vis_split(grown, mask_var=(grown.var["programme"] != "noise").to_numpy(), key_added="other")
    cms.tl.grow_tree(grown, n_leaves=2, key="other")
    assert (grown.obs["other"].nunique(), grown.obs["vis_split"].nunique()) == (2, 4)
    assert len(cms.tl.node_pca(grown, "root", key="other").loadings) == 50
    refused(cms.tl.undo, grown, key="third", match="'other', 'vis_split'")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time_key": "os_event", "event_key": "os_months"}, "swapped"),
        ({"time_key": "os_months"}, "both"),
        ({"patient_key": "patient"}, "not a column"),
        ({"key_added": "subtype"}, "no record of writing it"),
        ({"key_added": "source"}, "something other"),
        ({"key_added": "a/b"}, "slashes"),
        ({"mask_var": np.arange(60) == 0}, "at least two"),
        ({"use_rep": "X_cellmentor"}, "not in `obsm`"),
        ({"values": "counts"}, "'linear'"),
        ({"values": "linear"}, "negative"),
        ({"normalize": True}, "no total"),
        ({"clip": 0}, "2 or more"),
        ({"n_comps": 1}, "from 2"),
    ],
)
def test_bad_settings_are_refused(grown, refused, options, words):
    refused(cms.tl.vis_split, grown, match=words, **options)


@pytest.mark.parametrize(
    ("rows", "spoil", "words"),
    [
        (slice(7, 9), lambda values: values - np.inf, "infinite values in 2 of 400 rows .such as '7'"),
        (slice(7, 8), lambda values: values * np.nan, "mostly NaN in 1 of 400 rows .such as '7'"),
        (slice(0, 398), np.log1p, "linear values in 2 of 400 rows .such as '398'"),
        (slice(None), lambda values: values[0], "are the same"),
    ],
)
def test_bad_values_are_refused(cells, refused, rows, spoil, words):
    cells.X = cells.X.toarray()
    cells.X[rows] = spoil(cells.X[rows])
    refused(cms.tl.vis_split, cells, match=words)


def test_rows_without_a_valid_time_stay_in_the_tree(cohort):
    cohort.obs["os_months"] = ["", "[Not Available]", "-3", "0", *cohort.obs["os_months"].astype(str)[4:]]
    cms.tl.vis_split(cohort, time_key="os_months", event_key="os_event")
    cms.tl.grow_tree(cohort, n_leaves=2)
    with pytest.warns(UserWarning, match="3 rows left out"):
        assert cms.tl.survival(cohort, "vis_split").groups["size"].sum() == 297
    assert cohort.obs["vis_split"].notna().all()


def test_bulk_counts_are_scaled_to_a_million_however_many_genes_are_silent():
    counts = np.random.default_rng(0).poisson(np.repeat([30, 0], [12_000, 28_000]), (6, 40_000))
    tree = cms.tl.vis_split(AnnData(counts), mask_var=np.arange(40_000) < 50, copy=True).uns["vis_split"]
    assert tree["depth"]["means"].sum() == pytest.approx(1e6)


@pytest.mark.parametrize("genes", [["ESR1", "PGR", "ERBB2", "MKI67", "KRT5"], [f"{n}00_s_at" for n in range(5)]])
def test_a_matrix_with_genes_in_its_rows_is_refused(cohort, bare, refused, genes):
    table = bare(cohort[:40, :5])
    table.var_names, table.obs_names = genes, [f"C{number}" for number in range(40)]
    refused(cms.tl.vis_split, table.T.copy(), match=r"named like genes.*adata\.T")
    assert "vis_split" in cms.tl.vis_split(table, copy=True).obs
