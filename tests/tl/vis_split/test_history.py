import anndata as ad
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellmentor_sc as cms

ODD_NAMES = ["CD4+/CD25 T Reg", "γδ T", "$x$", "<b>", 'it\'s "so"\n', "_x", "0"]
ZARR_NOTICES = pytest.mark.filterwarnings("ignore:.*([Zz]arr|[Cc]onsolidated metadata|autosharding)")


def saved(adata, path):
    if path.suffix == ".zarr":
        adata.write_zarr(path)
        return ad.read_zarr(path)
    adata.write_h5ad(path)
    return ad.read_h5ad(path)


def state(adata):
    columns = adata.obs["vis_split"].tolist(), adata.obs["vis_split_certainty"].fillna(-1).round(4).tolist()
    return *columns, list(adata.uns["vis_split_colors"])


def replayed(adata):
    fresh = ad.AnnData(adata.X.copy(), adata.obs.filter(regex="^(?!vis_split)").copy(), adata.var.copy())
    exec(cms.tl.tree_code(adata), {"adata": fresh})
    return fresh


def test_prune_merges_the_leaves_below_a_node(grown):
    inner = cms.tl.tree_nodes(grown).query("not is_leaf and depth == 1").iloc[0]
    cms.tl.prune_node(grown, inner.name)
    assert (grown.obs["vis_split"] == inner.name).sum() == inner["size"]


def test_steps_that_cannot_be_taken_are_refused(cohort, refused):
    refused(cms.tl.undo, cohort, match="nothing to undo")
    cms.tl.grow_tree(cohort, n_leaves=2)
    refused(cms.tl.redo, cohort, match="nothing to redo")
    refused(cms.tl.prune_node, cohort, "A", match="prune 'root'")
    refused(cms.tl.rename_node, cohort, "A", "root", match="two nodes")
    cms.tl.undo(cohort)
    cms.tl.rename_node(cohort, "root", "all")
    refused(cms.tl.redo, cohort, match="nothing to redo")


@ZARR_NOTICES
@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_odd_names_and_the_history_survive_saving(cohort, tmp_path, suffix):
    cohort.var_names = [*ODD_NAMES, *cohort.var_names[len(ODD_NAMES) :]]
    cms.tl.vis_split(cohort, mask_var=np.arange(60) < 50, time_key="os_months", event_key="os_event", event_value=[1])
    cohort = saved(cohort, tmp_path / f"unsplit{suffix}")
    cms.tl.split_node(cohort, "root", ((0, 0), (1, 1)), features=ODD_NAMES, names=ODD_NAMES[:2])
    cms.tl.split_node(cohort, ODD_NAMES[0], ((0, 0), (1, 1)), names=ODD_NAMES[2:4])
    cms.tl.rename_node(cohort, "<b>", ODD_NAMES[4])
    final = state(cohort)
    cms.tl.undo(cohort)

    cohort = saved(cohort, tmp_path / f"split{suffix}")
    cms.tl.redo(cohort)
    assert state(cohort) == final == state(replayed(cohort))


def test_the_code_repeats_every_setting(cells):
    cells.var["symbol"] = cells.var_names.str.upper()
    mask = np.arange(240) < 90
    cms.tl.vis_split(cells, mask_var=mask, gene_symbols="symbol", normalize=False, values="log", clip=None, n_comps=3)
    cms.tl.grow_tree(cells, n_leaves=3)
    again = replayed(cells)
    assert state(again) == state(cells)
    np.testing.assert_equal(again.uns["vis_split"]["params"], cells.uns["vis_split"]["params"])


def test_a_new_start_is_undone_and_redone(grown, tmp_path, refused):
    grown.uns["vis_split_colors"] = np.array(["#111111", "#222222", "#333333", "#444444"], dtype=object)
    before, code = state(grown), cms.tl.tree_code(grown)
    for _ in range(2):
        cms.tl.vis_split(grown, mask_var=np.arange(60) < 30)
    cms.tl.grow_tree(grown, n_leaves=2)
    after, adata = state(grown), saved(grown, tmp_path / "both.h5ad")

    for _ in range(2):
        cms.tl.undo(adata)
    assert (state(adata), cms.tl.tree_code(adata)) == (before, code)
    changed = cms.tl.rename_node(adata, "root", "all", copy=True)
    refused(cms.tl.redo, changed, match="nothing to redo")
    for _ in range(2):
        cms.tl.redo(adata)
    assert state(adata) == after


def test_only_the_last_five_trees_are_kept_and_none_in_the_file(cohort, tmp_path):
    for number in range(7):
        cms.tl.rename_node(cohort, "root", f"tree {number}")
        cms.tl.vis_split(cohort)
    assert len(cohort.uns["vis_split_restarts"]["earlier"]) == 5
    cms.write_model(cohort, tmp_path / "tree.h5")
    assert "tree 6" not in repr(cms.read_model(tmp_path / "tree.h5").content)
    cms.tl.undo(cohort)
    assert set(cohort.obs["vis_split"]) == {"tree 6"}


@pytest.mark.parametrize("change", ["flip", "swap"])
def test_the_code_survives_a_pc_that_flips_or_changes_places(change, seed):
    rng = np.random.default_rng(seed)
    plane = np.tile([[3.0, 2], [3, -2], [-3, 2], [-3, -2]], (50, 1))
    values = plane @ [[1.05, -1, 0, 0], [0, 0, 1, 0.5]] + rng.normal(0, 0.05, (200, 4))
    # Sixteen rows decide which gene leads PC1, or which direction is PC1.
    odd = np.outer([1, -1] * 8, [5, -8, 0, 0] if change == "flip" else [0, 0, 16, 8])
    adata = ad.AnnData(np.vstack([values, odd]), var={"var_names": list("abcd")})
    cms.tl.vis_split(adata, clip=None)
    cms.tl.split_node(adata, "root", ((0, 0), (1, 0.3)) if change == "swap" else ((0, 0), (0.3, 1)))

    fewer = ad.AnnData(values, var=adata.var)
    exec(cms.tl.tree_code(adata), {"adata": fewer})
    old, new = (cms.tl.node_pca(each, "root").loadings["PC1"] for each in (adata, fewer))
    assert old @ new < 0.1
    assert list(fewer.obs["vis_split"]) == list(adata.obs["vis_split"][:200])


def test_axes_that_the_pca_no_longer_has_are_noticed(cohort, refused):
    loadings, line = cms.tl.node_pca(cohort, "root").loadings, ((0, 0), (0, 1))
    x, y = dict(loadings["PC1"] * 0.8 + loadings["PC2"] * 0.6), dict(loadings["PC2"])
    refused(cms.tl.split_node, cohort, "root", line, axes=(y, y), match="no longer has the two axes")
    refused(cms.tl.split_node, cohort, "root", line, axes=({"no gene": 1}, y), match="no gene")
    with pytest.warns(UserWarning, match="has turned"):
        cms.tl.split_node(cohort, "root", line, axes=(x, y))


def test_a_newer_or_broken_tree_is_refused(grown, refused):
    del grown.uns["vis_split"]["history"]["steps"]["0"]
    refused(cms.tl.undo, grown, match="lacks its field")
    grown.uns["vis_split"]["format_version"] = 99
    refused(cms.tl.undo, grown, match="Upgrade")


ACTIONS = st.sampled_from(["split", "split", "prune", "rename", "undo", "redo", "save"])


@settings(max_examples=12)
@given(steps=st.lists(st.tuples(ACTIONS, st.integers(0, 20)), min_size=4, max_size=12))
def test_any_sequence_of_steps_leaves_a_valid_tree(tmp_path_factory, steps):
    adata = cms.datasets.simulate_cohort(120)
    cms.tl.vis_split(adata)
    past, future = [state(adata)], []
    for number, (action, choice) in enumerate(steps):
        nodes = cms.tl.tree_nodes(adata)
        able = {"split": nodes.is_leaf & (nodes["size"] > 5), "prune": ~nodes.is_leaf}.get(action, nodes.depth >= 0)
        if not able.any() or (action == "undo" and len(past) == 1) or (action == "redo" and not future):
            continue
        node = nodes.index[able][choice % able.sum()]
        if action == "save":
            adata = saved(adata, tmp_path_factory.mktemp("tree") / "tree.h5ad")
        elif action in {"undo", "redo"}:
            getattr(cms.tl, action)(adata)
            source, target = (past, future) if action == "undo" else (future, past)
            target.append(source.pop())
        else:
            details = {"split": [((0, 0), (np.cos(choice), np.sin(choice)))], "prune": [], "rename": [f"n/{number}"]}
            getattr(cms.tl, f"{action}_node")(adata, node, *details[action])
            past, future = [*past, state(adata)], []

        nodes = cms.tl.tree_nodes(adata)
        assert state(adata) == past[-1]
        assert adata.obs["vis_split"].value_counts().to_dict() == nodes["size"][nodes.is_leaf].to_dict()
        assert nodes.groupby("parent")["size"].sum().to_dict() == nodes["size"][~nodes.is_leaf].to_dict()
        assert len(set(adata.uns["vis_split_colors"])) == nodes.is_leaf.sum()
    assert state(replayed(adata)) == state(adata) == state(cms.tl.apply_tree(adata, adata, copy=True))
