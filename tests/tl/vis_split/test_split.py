import anndata as ad
import numpy as np
import pytest
import scanpy as sc

import cellmentor_sc as cms

UP, DOWN = ((0.5, -1), (0.5, 1)), ((0.5, 1), (0.5, -1))


@pytest.mark.parametrize(("components", "features"), [((1, 2), None), ((3, 1), None), ((2, 1), ["CYCLE1", "IMMUNE2"])])
def test_the_first_name_is_on_the_left(cohort, components, features):
    x = cms.tl.node_pca(cohort, "root", features=features).scores[:, components[0] - 1]
    for line, expected in ((UP, x < 0.5), (DOWN, x > 0.5)):
        split = cms.tl.split_node(cohort, "root", line, components=components, features=features, copy=True)
        assert list(split.obs["vis_split"] == "A") == list(expected)
    assert set(cohort.obs["vis_split"]) == {"root"}


def test_the_stored_rule_gives_the_leaves_by_the_documented_formula(cohort):
    cms.tl.split_node(cohort, "root", ((0, 1), (3, 0)), features=list(cohort.var_names[10:40]))
    tree = cohort.uns["vis_split"]
    scaling, rule = tree["scaling"], tree["history"]["steps"]["0"]["divider"]
    z = np.clip((cohort.X - scaling["centre"]) / scaling["spread"], -scaling["limit"], scaling["limit"])
    first = (z[:, rule["features"]] - rule["centre"]) @ rule["weights"] > rule["threshold"]
    assert list(first) == list(cohort.obs["vis_split"] == "A")

    differences = z[first].mean(axis=0) - z[~first].mean(axis=0)
    important = cohort.var_names[np.abs(differences) >= differences.std()]
    assert sorted(cms.tl.tree_nodes(cohort).loc["root", "important_features"]) == sorted(important)


def test_certainty_rises_with_the_distance_from_the_line(cohort):
    distance = np.abs(cms.tl.node_pca(cohort, "root").scores[:, 0] - 0.5)
    cms.tl.split_node(cohort, "root", UP)
    certainty = cohort.obs["vis_split_certainty"].to_numpy()[np.argsort(distance)]
    assert (np.diff(certainty) >= 0).all()
    assert 0 <= certainty[0] < 0.1 < 0.99 < certainty[-1] <= 1


def test_colours_stay_with_the_larger_side_and_with_the_users_choice(cohort):
    def colors():
        return dict(zip(cohort.obs["vis_split"].cat.categories, cohort.uns["vis_split_colors"], strict=True))

    root = colors()["root"]
    cms.tl.split_node(cohort, "root", cms.tl.suggest_split(cohort, "root").line, names=("small", "large"))
    larger = cohort.obs["vis_split"].value_counts().idxmax()
    assert colors()[larger] == root
    cohort.uns["vis_split_colors"] = ["black", "red"]
    cms.tl.split_node(cohort, "large", UP)
    assert colors()["small"] == "#000000"
    assert "#ff0000" in colors().values()
    assert len(set(colors().values())) == 3


@pytest.mark.parametrize(
    ("node", "line", "options", "words"),
    [
        ("root", UP, {}, "already split"),
        ("nope", UP, {}, "no node 'nope'"),
        ("A", ((99, 0), (99, 1)), {}, "on one side"),
        ("A", ((0, 0), (0, 0)), {}, "two different points"),
        ("A", (0, 1), {}, "two different points"),
        ("A", ((0, np.nan), (1, 1)), {}, "two different points"),
        ("A", UP, {"names": ("x", "x")}, "two nodes"),
        ("A", UP, {"names": ("x", "B")}, "two nodes"),
        ("A", UP, {"names": ("x", " ")}, "cannot name"),
        ("A", UP, {"names": ("x", 2)}, "must be text"),
        ("A", UP, {"names": "xy"}, "two names"),
        ("A", UP, {"components": (0, 1)}, "from 1 to 10"),
        ("A", UP, {"components": (2, 2)}, "different PCs"),
        ("A", UP, {"features": ["CYCLE1", "TP53"]}, "no feature 'TP53'"),
        ("A", UP, {"features": ["CYCLE1"]}, "two features"),
    ],
)
def test_a_bad_split_changes_nothing(cohort, refused, node, line, options, words):
    cms.tl.split_node(cohort, "root", UP)
    refused(cms.tl.split_node, cohort, node, line, match=words, **options)


def test_rows_keep_their_leaves_through_subsetting_and_repeated_names(grown):
    subset = grown[::-2].copy()
    subset.obs_names = ["same"] * subset.n_obs
    before = subset.obs["vis_split"].to_numpy(dtype=object)
    leaf = subset.obs["vis_split"].value_counts().idxmax()
    cms.tl.split_node(subset, leaf, UP, names=("x", "y"))
    after = subset.obs["vis_split"].to_numpy(dtype=object)
    assert list(after[before != leaf]) == list(before[before != leaf])
    assert set(after[before == leaf]) == {"x", "y"}


def test_work_goes_on_without_some_genes_or_leaves(grown):
    subset = grown[grown.obs["subtype"] != "amplified", ::2].copy()
    before = subset.obs["vis_split"].astype(str)
    cms.tl.rename_node(subset, "root", "all")
    assert subset.obs["vis_split"].astype(str).equals(before)
    assert cms.tl.suggest_split(subset, "all").is_gap


def test_concat_keeps_the_tree_or_says_that_it_is_gone(grown, bare):
    with pytest.raises(KeyError, match="uns_merge"):
        cms.tl.undo(ad.concat([grown[:100], grown[100:]]))
    joined = ad.concat([grown[:100], bare(grown[100:])], join="outer", uns_merge="first")
    cms.tl.rename_node(joined, "root", "all")
    assert list(joined.obs["vis_split"]) == list(grown.obs["vis_split"])


def test_edited_leaf_names_are_refused_with_a_way_out(grown, refused):
    grown.obs["vis_split"] = grown.obs["vis_split"].cat.rename_categories(str.lower)
    refused(cms.tl.undo, grown, match="del adata.obs")
    del grown.obs["vis_split"]
    cms.tl.undo(grown)
    assert grown.obs["vis_split"].nunique() == 3


def test_a_change_of_the_values_in_place_is_noticed(cohort, refused):
    before = cms.tl.node_pca(cohort, "root").scores
    cohort.X[[0, 1]] = cohort.X[[1, 0]]
    np.testing.assert_allclose(cms.tl.node_pca(cohort, "root").scores[:2], before[[1, 0]], atol=1e-6)
    cohort.X += 9
    refused(cms.tl.split_node, cohort, "root", UP, match="no longer on the scale")


def test_normalising_after_the_start_changes_nothing_but_scaling_is_refused(cells, refused):
    cms.tl.vis_split(cells)
    before = cms.tl.node_pca(cells, "root").scores[:, :2]
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    np.testing.assert_allclose(cms.tl.node_pca(cells, "root").scores[:, :2], before, atol=1e-3)
    cells.X = sc.pp.scale(cells.X.toarray())
    refused(cms.tl.split_node, cells, "root", UP, match="no longer on the scale")


def test_changing_a_returned_pca_does_not_change_the_next(cohort):
    pca = cms.tl.node_pca(cohort, "root")
    pca.scores[:], pca.loadings.iloc[:] = 0, 0
    again = cms.tl.node_pca(cohort, "root")
    assert again.scores.any()
    assert again.loadings.to_numpy().any()
