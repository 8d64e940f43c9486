import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.text import Text

import cellmentor_sc as cms
from cellmentor_sc.pl._vis_split.tracks import read_track

PLOTS = [cms.pl.split_hierarchy, cms.pl.split_heatmap, cms.pl.split_pca]
LINE = ((0.5, -1), (1.5, 1))


@pytest.fixture
def cohort():
    adata = cms.datasets.simulate_cohort(300)
    cms.tl.vis_split(adata)
    cms.tl.grow_tree(adata, n_leaves=4)
    return adata


def texts(ax):
    ax.figure.canvas.draw()
    return [text for text in ax.figure.findobj(Text) if text.get_visible() and text.get_text()]


def drawn(ax, kind):
    return next(artist for artist in ax.collections if isinstance(artist, kind))


@pytest.mark.parametrize("plot", PLOTS)
def test_names_show_as_typed(cohort, plot):
    cohort.var_names = [f"$\\{name}$" for name in cohort.var_names]
    cms.tl.vis_split(cohort)
    cms.tl.split_node(cohort, "root", LINE, names=("_hidden", r"$\nonsense$ <b>"))
    shown = [text for text in texts(plot(cohort, show=False)) if "$" in text.get_text() or "_" in text.get_text()]
    assert not any(text.get_parse_math() for text in shown)
    for name in ("_hidden", r"$\nonsense$ <b>", r"$\HORMONE1$"):
        assert any(name in text.get_text() for text in shown)


@pytest.mark.parametrize("plot", PLOTS)
def test_draws_in_the_users_axes_at_any_stage(cohort, plot):
    one_leaf = cohort[cohort.obs["vis_split"] == cohort.obs["vis_split"].iloc[0]]
    for adata in (cohort, one_leaf, cms.tl.prune_node(cohort, "root", copy=True)):
        ax = plt.subplots()[1]
        assert plot(adata, ax=ax, show=False) is ax
        assert texts(ax)
    assert len(plt.get_fignums()) == 3
    assert one_leaf.is_view


def test_the_sankey_has_widths_by_size_and_the_stored_colours(cohort):
    cohort.uns["vis_split_colors"] = ["#ff0000", "#00ff00", "#0000ff", "#ff00ff"]
    ax = cms.pl.split_hierarchy(cohort, show=False)
    bars = [bar for bar in ax.patches if bar.get_y() == 3]
    widths, sizes = np.array([bar.get_width() for bar in bars]), cohort.obs["vis_split"].value_counts(sort=False)
    np.testing.assert_allclose(widths / widths.sum(), sizes / 300)
    assert bars[0].get_facecolor() == (1, 0, 0, 1)
    assert cms.tl.tree_nodes(cohort).loc["root", "important_features"][0] in ax.texts[0].get_text()


def test_the_heatmap_raises_important_features_and_bands_the_leaves(cohort):
    ax = cms.pl.split_heatmap(cohort, show=False)
    names = [label.get_text() for label in ax.get_yticklabels()]
    important = cms.tl.tree_nodes(cohort).loc["root", "important_features"]
    assert sorted(names[: len(important)]) == sorted(important)

    scaling, first = cohort.uns["vis_split"]["scaling"], cohort.obs["vis_split"].cat.codes == 0
    z = np.clip((cohort.to_df() - scaling["centre"]) / scaling["spread"], -5, 5)
    band = drawn(ax, QuadMesh).get_array()[:, : first.sum()]
    np.testing.assert_allclose(band.mean(axis=1), z.loc[first, names].mean(), atol=1e-5)


def test_the_heatmap_summarises_many_rows_and_genes():
    values = np.random.default_rng(0).normal(size=(3000, 400)).astype("float32")
    values[:500, 390:] += 4
    adata = cms.tl.grow_tree(cms.tl.vis_split(AnnData(values), copy=True), copy=True)
    ax = cms.pl.split_heatmap(adata, show=False)
    n_features, n_columns = drawn(ax, QuadMesh).get_array().shape
    assert n_features == 60
    assert n_columns < 610
    assert {label.get_text() for label in ax.get_yticklabels()[:10]} == set(adata.var_names[390:])


def test_an_inner_node_is_shown_as_it_was_split(cohort):
    genes = list(cohort.var_names[5:30])
    cms.tl.prune_node(cohort, "root")
    scores = cms.tl.node_pca(cohort, "root", features=genes).scores
    cms.tl.split_node(cohort, "root", LINE, components=(3, 1), features=genes)
    ax = cms.pl.split_pca(cohort[:100], "root", show=False)
    assert ax.get_xlabel().startswith("PC3")
    assert (ax.lines[0].get_xy1(), ax.lines[0].get_xy2()) == LINE
    points = drawn(ax, PathCollection).get_offsets()
    np.testing.assert_allclose(np.sort(points, axis=0), np.sort(scores[:100, [2, 0]], axis=0), atol=1e-9)
    assert not cms.pl.split_pca(cohort, "root", components=(1, 2), show=False).lines


def test_the_heatmaps_line_up_with_the_axes_and_are_sorted_by_loading(cohort):
    ax = cms.pl.split_pca(cohort, components=(1, 2), show=False)
    right, below = ax.figure.axes[1], ax.figure.axes[3]
    assert (right.get_ylim(), below.get_xlim()) == (ax.get_ylim(), ax.get_xlim())
    loadings = cms.tl.node_pca(cohort, "root").loadings["PC1"]
    expected = loadings[loadings.abs().nlargest(16).index].sort_values(ascending=False)
    assert [label.get_text().split()[0] for label in below.get_yticklabels()] == list(expected.index)


def test_loading_labels_keep_their_distance(cohort):
    loadings = cms.pl.split_pca(cohort, show=False).figure.axes[4]
    places = [np.array(text.get_position()) for text in loadings.texts if text.get_text() in cohort.var_names]
    assert len(places) >= 20
    assert min(np.hypot(*(one - other)) for one, other in itertools.combinations(places, 2)) > 0.14


def test_a_long_vector_keeps_its_label_at_its_tip_in_a_crowd_of_short_ones():
    rng = np.random.default_rng(0)
    weights = np.column_stack([[5, 0, *[1] * 25], [0, 3, *np.linspace(0.02, 0.3, 25)]])
    adata = AnnData(rng.normal(size=(300, 2)) @ weights.T)
    adata.var_names = ["F1 INS IAPP ADCYAP1", *adata.var_names[1:]]
    cms.tl.vis_split(adata, clip=None)
    x, y = cms.tl.node_pca(adata, "root").loadings.iloc[0, :2]
    label = next(text for text in texts(cms.pl.split_pca(adata, show=False)) if text.get_text() == "F1 INS IAPP…")
    assert np.arctan2(*label.get_position()[::-1]) == pytest.approx(np.arctan2(y, x), abs=0.03)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"color": "subtype"}, "indolent ("),
        ({"color": "age"}, "age"),
        ({"color": ["CYCLE1", "CYCLE2"]}, "mean of CYCLE1, CYCLE2"),
        ({"line": LINE}, "left ("),
    ],
)
def test_the_points_colours_are_explained(cohort, options, words):
    ax = cms.pl.split_pca(cohort, show=False, **options)
    shown = [*texts(ax), *(child.yaxis.label for panel in ax.figure.axes for child in panel.child_axes)]
    assert any(words in text.get_text() for text in shown)


def test_a_gene_outside_the_tree_colours_the_points(cohort):
    cms.tl.vis_split(cohort, mask_var=cohort.var_names != "IMMUNE1")
    shown = cms.pl.split_pca(cohort, color="IMMUNE1", show=False).collections[0].get_array()
    gene = cohort.to_df()["IMMUNE1"]
    np.testing.assert_allclose(np.sort(shown), np.sort((gene - gene.mean()) / gene.std()), atol=1e-4)


def test_a_refused_plot_opens_no_figure(cohort):
    with pytest.raises(KeyError, match="neither a column"):
        cms.pl.split_pca(cohort, color="TP53", show=False)
    cohort.obs["patient"] = cohort.obs_names
    with pytest.raises(ValueError, match="300 different values"):
        cms.pl.split_pca(cohort, color="patient", show=False)
    assert not plt.get_fignums()


def band_of(ax, node):
    """Return the features beside the mark of a split."""
    at = [text.get_text() for text in ax.texts if text.get_text().startswith("split of")].index(f"split of {node}")
    low, high = [line.get_ydata() for line in ax.lines if line.get_xdata()[0] == 1.008][at]
    return [label.get_text() for label in ax.get_yticklabels() if low < label.get_position()[1] < high]


def test_a_splits_band_has_genes_of_both_sides(seed):
    values = np.random.default_rng(seed).normal(size=(200, 400))
    values[:80] += np.repeat([4, -3, 0], [40, 40, 320])
    adata = cms.tl.grow_tree(cms.tl.vis_split(AnnData(values), copy=True), n_leaves=2, copy=True)
    band = band_of(cms.pl.split_heatmap(adata, n_features=20, show=False), "root")
    assert [int(name) // 40 for name in band] == [0] * 10 + [1] * 10
    assert " more" in cms.pl.split_hierarchy(adata, show=False).texts[0].get_text()


def test_the_heatmap_takes_groups_tracks_and_a_limit(cohort):
    stages = ["low", "middle", "high"]
    cohort.obs["stage"] = cohort.obs["band"] = pd.cut(cohort.obs["os_months"], [5, 30, 60, 999], labels=stages)
    ax = cms.pl.split_heatmap(cohort, groupby="band", tracks=["stage", "age", "vis_split"], limit=1, show=False)
    heatmap, stage, age, _ = (mesh for mesh in ax.collections if isinstance(mesh, QuadMesh))
    assert [text.get_text() for text in ax.texts[:3]] == stages
    assert (heatmap.norm.vmin, heatmap.norm.vmax) == (-1, 1)
    assert [label.get_text() for label in ax.get_yticklabels()[:3]] == ["stage", "age", "vis_split"]
    shades = stage.get_array()[0, : cohort.obs["stage"].count()].sum(axis=1)
    assert (np.diff(shades) <= 0).all()
    assert list(np.unique(-shades, return_counts=True)[1]) == list(cohort.obs["stage"].value_counts(sort=False))
    assert age.get_array().shape == (1, 300, 4)
    assert {"stage:", "middle", "missing"} <= {text.get_text() for text in texts(ax)}
    for options in ({"limit": 0}, {"tracks": "no such column"}, {"groupby": "no such column"}):
        with pytest.raises((ValueError, KeyError), match=next(iter(options))):
            cms.pl.split_heatmap(cohort, **options)


def test_a_validation_cohort_is_drawn_as_it_was_calibrated(cohort, tmp_path):
    second = cms.datasets.simulate_cohort(200, rng=1)[:, 1:].copy()
    second.X = 3 * second.X + 20
    cms.tl.apply_tree(second, cohort)
    second.write_h5ad(tmp_path / "second.h5ad")
    second = read_h5ad(tmp_path / "second.h5ad")
    second = second[second.obs["vis_split"] != second.obs["vis_split"].cat.categories[-1]]

    assert f"root (n = {second.n_obs})" in cms.pl.split_hierarchy(second, show=False).texts[0].get_text()
    means = []
    for adata in (cohort, second):
        ax = cms.pl.split_heatmap(adata, show=False)
        first_leaf = drawn(ax, QuadMesh).get_array()[:, : (adata.obs["vis_split"].cat.codes == 0).sum()]
        means.append(pd.Series(first_leaf.mean(axis=1), [label.get_text() for label in ax.get_yticklabels()]))
    assert "HORMONE1" not in means[1]
    assert (means[0] - means[1]).abs().mean() < 0.15


def test_a_second_cohort_lies_on_the_first_ones_plane(cohort):
    second = cms.datasets.simulate_cohort(200, rng=1)[:, 3:].copy()
    second.var["symbol"], second.var_names = second.var_names, [f"probe {number}" for number in range(57)]
    second.X = 2 * second.X + 7
    cms.tl.apply_tree(second, cohort, gene_symbols="symbol")
    first, ax = (cms.pl.split_pca(adata, show=False) for adata in (cohort, second))
    assert (ax.get_xlabel(), "first cohort's plane" in ax.get_title(loc="left")) == (first.get_xlabel(), True)
    (x1, y1), (x2, y2) = cms.tl.tree_nodes(cohort).loc["root", "line"]
    on_the_left = (ax.collections[0].get_offsets() - [x1, y1]) @ [y1 - y2, x2 - x1] > 0
    assert on_the_left.sum() == cms.tl.tree_nodes(second)["size"].iloc[1]
    assert cms.pl.split_pca(second, color="STROMA1", show=False).get_title(loc="right") == "STROMA1"


def test_tracks_show_every_level_in_other_colours_than_the_leaves(cohort):
    cohort.obs["stage"] = 1 + np.arange(cohort.n_obs) % 5
    cms.pl.split_pca(cohort, color="subtype", show=False)
    leaves = set(cohort.uns["vis_split_colors"])
    stage, subtype = (read_track(cohort, name, np.arange(cohort.n_obs), 0, leaves) for name in ("stage", "subtype"))
    assert list(stage.key) == list("12345")
    assert len(set(subtype.key.values()) - leaves) == 4


def test_a_tiny_leaf_is_widened_in_the_heatmap(cohort):
    cms.tl.prune_node(cohort, "root")
    edge = np.sort(cms.tl.node_pca(cohort, "root").scores[:, 0])[:2].mean()
    cms.tl.split_node(cohort, "root", ((edge, 0), (edge, 1)))
    assert cms.pl.split_heatmap(cohort, show=False).patches[0].get_width() > 0.03 * cohort.n_obs
