"""The widget's Python half, sent the messages that the browser would send."""

import json

import numpy as np
import pytest
from anndata import AnnData

import cellmentor_sc as cms

LINE = [[0.5, -1], [0.5, 1]]


@pytest.fixture
def cohort():
    adata = cms.datasets.simulate_cohort(200)
    cms.tl.vis_split(adata, time_key="os_months", event_key="os_event")
    return adata


def act(widget, action, **details):
    widget._handle_custom_msg({"action": action, "ticket": widget._answered + 1, **details}, [])
    # The browser takes no NaN.
    json.dumps(widget.get_state(), default=len, allow_nan=False)
    return widget._error


def test_a_split_uses_the_axes_and_features_in_view(cohort):
    genes = list(cohort.var_names[:30])
    expected = cms.tl.split_node(cohort, "root", LINE, components=(3, 2), features=genes, copy=True)
    widget = cms.pl.explore(cohort)
    act(widget, "pca", features=genes)
    act(widget, "axes", components=[3, 2])
    assert not act(widget, "split", node="root", line=LINE, names=["A", "B"])
    assert cohort.obs.equals(expected.obs)
    assert widget.code == cms.tl.tree_code(expected)
    assert widget._plot["line"] == LINE


def test_an_error_is_shown_in_words_until_the_next_gesture(cohort):
    widget = cms.pl.explore(cohort)
    assert act(widget, "show", node="x").startswith("The tree has no node")
    assert "two features" in act(widget, "pca", features=["CYCLE1"])
    assert "one side" in act(widget, "split", node="root", line=[[99, 0], [99, 1]], names=["A", "B"])
    assert set(cohort.obs["vis_split"]) == {"root"}
    assert not act(widget, "suggest", node="root")


def test_follows_python_and_falls_back_on_a_node_that_remains(cohort):
    widget, other = cms.pl.explore(cohort), cms.pl.explore(cohort.copy())
    cms.tl.grow_tree(cohort, n_leaves=3)
    act(widget, "show", node="D")
    cms.tl.rename_node(cohort, "D", "deep")
    assert widget._plot["node"] == "deep"
    cms.tl.prune_node(cohort, "root")
    assert (widget._plot["node"], len(widget._survival["curves"])) == ("root", 1)
    assert not other._overview["canUndo"]


def test_a_new_tree_on_other_genes_resets_the_selection(cohort):
    widget = cms.pl.explore(cohort)
    widget.selection = ["CYCLE1", "NOISE1"]
    act(widget, "pca", features=widget.selection)
    cms.tl.vis_split(cohort, mask_var=np.arange(60) < 50)
    assert (widget.selection, widget._plot["features"], widget._survival, widget._error) == (["CYCLE1"], None, {}, "")
    with pytest.raises(KeyError, match="no feature 'TP53'"):
        widget.selection = ["TP53"]


def test_a_widget_that_is_no_longer_shown_waits(cohort):
    widget = cms.pl.explore(cohort)
    act(widget, "shown", change=1)
    act(widget, "shown", change=-1)
    cms.tl.grow_tree(cohort, n_leaves=2)
    assert widget._overview["depth"] == 0
    act(widget, "shown", change=1)
    assert widget._overview["depth"] == 1


def test_a_tiny_node_and_lost_survival_columns_are_explained(cohort):
    edge = np.sort(cms.tl.node_pca(cohort, "root").scores[:, 0])[:2].mean()
    cms.tl.split_node(cohort, "root", ((edge, 0), (edge, 1)))
    del cohort.obs["os_event"]
    widget = cms.pl.explore(cohort)
    assert not act(widget, "show", node="A")
    assert "holds 1 rows" in widget._plot["problem"]
    assert "os_event" in widget._survival["problem"]


def test_more_leaves_than_survival_compares_are_explained_until_they_are_fewer(cohort):
    cms.tl.grow_tree(cohort, n_leaves=50, min_size=1)
    widget = cms.pl.explore(cohort)
    largest = cohort.obs["vis_split"].value_counts().idxmax()
    act(widget, "show", node=largest)
    assert not act(widget, "split", node=largest, line=[[0, 0], [0, 1]], names=["left", "right"])
    assert "at most 50 groups" in widget._survival["problem"]
    assert len(widget._overview["ribbons"]) == 51
    act(widget, "undo")
    assert len(widget._survival["curves"]) == 50


def test_a_gesture_on_a_view_spares_its_parent(cohort):
    view = cohort[:100]
    widget = cms.pl.explore(view)
    assert not act(widget, "split", node="root", line=LINE, names=["A", "B"])
    assert (set(view.obs["vis_split"]), widget._overview["depth"]) == ({"A", "B"}, 1)
    assert list(cms.tl.tree_nodes(cohort).index) == ["root"]


def test_an_overlay_has_a_class_for_missing_labels(cohort):
    cohort.obs["site"] = ["x", None] * 100
    widget = cms.pl.explore(cohort)
    act(widget, "overlay", column="site")
    assert (widget._paint["names"], widget._paint["sizes"]) == (["x", "(missing)"], [100, 100])


def test_needs_a_tree():
    with pytest.raises(KeyError, match="vis_split"):
        cms.pl.explore(AnnData(np.eye(3)))
