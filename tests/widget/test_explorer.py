"""The widget's Python half, sent the messages that the browser would send."""

import gc
import json
import sys
import weakref
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from scipy import sparse, stats

import cellmentor_sc as cms

LINE = [[0.5, -1], [0.5, 1]]


class Page:
    """Stands in for the browser, and keeps the views that it is sent."""

    def __init__(self, adata):
        self.widget, self.views, self.reply = cms.pl.explore(adata), {}, {}
        self.widget.send = self.hear
        self.act("appear")

    def __getitem__(self, name):
        return self.views[name]

    def hear(self, message, buffers):
        # The browser takes no NaN.
        self.reply = json.loads(json.dumps(message, allow_nan=False))
        self.views |= self.reply["views"]
        for (view, field, kind), buffer in zip(self.reply["arrays"], buffers, strict=True):
            self.views[view][field] = np.frombuffer(buffer, kind)

    def act(self, action, **details):
        """Make a gesture on what is shown, and return its error."""
        if "plot" in self.views:
            seen = self["overview"]["history"]["stamp"] if action in {"undo", "redo"} else self["plot"]["basis"]
            details.setdefault("on", seen)
        self.widget._handle_custom_msg({"action": action, "ticket": 1, **details}, [])
        return self.reply.get("error")

    def open(self, name):
        return self.act("open", node=next(bar["id"] for bar in self["overview"]["bars"] if bar["name"] == name))

    def split(self, line=LINE, names=("x", "y"), **details):
        return self.act("split", line=line, names=list(names), **details)


@pytest.fixture
def cohort(seed):
    adata = cms.datasets.simulate_cohort(200, rng=seed)
    cms.tl.vis_split(adata, time_key="os_months", event_key="os_event")
    return adata


def test_a_split_uses_the_axes_and_features_in_view(cohort):
    genes = list(cohort.var_names[:30])
    expected = cms.tl.split_node(cohort, "root", LINE, components=(3, 2), features=genes, names=("x", "y"), copy=True)
    page = Page(cohort)
    page.act("pca", features=genes)
    page.act("axes", components=[3, 2])
    seen = page["plot"]["basis"]
    page.act("pca", features=None)
    assert not page.split(on=seen)
    assert cohort.obs.equals(expected.obs)
    assert page.widget.code.endswith(cms.tl.tree_code(expected))
    assert page["plot"]["line"] == LINE
    # So the browser keeps its zoom.
    assert page["plot"]["basis"]["plane"] == seen["plane"]


def _split_otherwise(adata):
    cms.tl.undo(adata)
    cms.tl.split_node(adata, "root", ((0, 0), (1, 0)))


def _change_values(adata):
    adata.X[:, :5] = adata.X[::-1, :5].copy()


def _drop_rows(adata):
    adata._inplace_subset_obs(np.arange(200) % 10 > 0)


@pytest.mark.parametrize(
    ("node", "action", "meanwhile"),
    [
        ("B", "split", _split_otherwise),
        ("B", "split", _change_values),
        ("B", "split", _drop_rows),
        ("B", "rename", _split_otherwise),
        ("B", "suggest", cms.tl.undo),
        ("root", "prune", lambda adata: cms.tl.split_node(adata, "A", ((0, 0), (0, 1)))),
        ("root", "undo", lambda adata: cms.tl.rename_node(adata, "A", "kept")),
        ("root", "undo", _split_otherwise),
    ],
)
def test_a_gesture_on_an_outdated_picture_changes_nothing(cohort, unchanged, node, action, meanwhile):
    cms.tl.split_node(cohort, "root", LINE)
    page = Page(cohort)
    page.open(node)
    seen = page["overview"]["history"]["stamp"] if action == "undo" else page["plot"]["basis"]
    meanwhile(cohort)
    with unchanged(cohort, ("obs", "uns")):
        assert "nothing was done" in page.act(action, on=seen, line=LINE, names=["x", "y"], name="x")
    assert page["overview"]["bars"][0]["size"] == cohort.n_obs


def test_presses_of_undo_on_one_picture_all_count_until_python_changes_the_tree(cohort):
    cms.tl.grow_tree(cohort, n_leaves=5)
    page = Page(cohort)
    seen = page["overview"]["history"]["stamp"]
    assert not any(page.act(action, on=seen) for action in ("undo", "undo", "redo", "undo"))
    assert page["overview"]["depth"] == 2
    cms.tl.rename_node(cohort, "root", "kept")
    assert "nothing was done" in page.act("undo", on=seen)


def test_an_interrupted_gesture_is_answered(cohort, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    page = Page(cohort)
    monkeypatch.setattr(cms.tl, "split_node", interrupt)
    with pytest.raises(KeyboardInterrupt):
        page.split()
    assert page.reply["error"] == "KeyboardInterrupt"


@pytest.mark.parametrize(
    ("before", "after", "error"),
    [
        ("adata = given", "adata = adata[:99].copy()", "`adata` was replaced"),
        ("adata = raw = given", "adata = adata[:99].copy()", "`adata` was replaced"),
        ("studies = {'a': given}", "studies['a'] = given.copy()", "`studies['a']` was replaced"),
        ("adata = given", "Out = {1: adata}; del adata", "deleted or replaced"),
        ("adata = given", "tumours = adata; del adata", None),
        ("studies = [given, given.copy()]; each = given", "each = studies[1]", None),
    ],
)
def test_a_widget_ends_when_the_notebook_moves_on_from_its_object(cohort, monkeypatch, before, after, error):
    notebook = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec(before, {"given": cohort}, vars(notebook))
    page = Page(cohort)
    exec(after, {"given": cohort}, vars(notebook))
    said = page.split()
    assert error in said if error else not said
    assert cohort.obs["vis_split"].nunique() == (1 if error else 2)


def test_an_object_without_a_variable_outlasts_its_output(cohort):
    page = Page(cohort.copy())
    page.split()
    page.act("vanish")
    gc.collect()
    assert not page.act("appear")
    assert "split_node" in page.widget.code


def test_a_change_in_another_branch_leaves_a_picture_valid(cohort):
    cms.tl.split_node(cohort, "root", LINE)
    page = Page(cohort)
    page.open("B")
    seen = page["plot"]["basis"]
    cms.tl.split_node(cohort, "A", ((0, 0), (0, 1)))
    assert page["plot"]["basis"] == seen
    assert not page.split()


def test_an_error_is_sent_in_words(cohort):
    page = Page(cohort)
    assert "two features" in page.act("pca", features=["CYCLE1"])
    assert "one side" in page.split([[99, 0], [99, 1]])
    assert set(cohort.obs["vis_split"]) == {"root"}
    assert not page.act("suggest")
    assert page.reply["plane"] == page["plot"]["basis"]["plane"]


def test_follows_python_and_falls_back_on_a_node_that_remains(cohort):
    page, other = Page(cohort), Page(cohort.copy())
    cms.tl.grow_tree(cohort, n_leaves=3)
    page.open("D")
    cms.tl.rename_node(cohort, "D", "deep")
    assert (page["plot"]["name"], page["overview"]["history"]["undo"]) == ("deep", "renaming of D to deep")
    cms.tl.prune_node(cohort, "root")
    assert (page["plot"]["name"], len(page["survival"]["curves"])) == ("root", 1)
    assert not other["overview"]["history"]["undo"]


@pytest.mark.parametrize("form", [list, tuple, pd.Index, np.array, pd.Series, dict.fromkeys])
def test_the_selection_takes_any_collection_of_names(cohort, form):
    page = Page(cohort)
    page.widget.selection = form(["NOISE1", "CYCLE1"])
    assert page.widget.selection == page["selection"]["names"] == page["paint"]["features"] == ["NOISE1", "CYCLE1"]
    with pytest.raises(KeyError, match="no feature 'TP53'"):
        page.widget.selection = "TP53"
    assert page.widget.selection == ["NOISE1", "CYCLE1"]


def test_a_new_tree_on_other_genes_resets_the_pca_and_can_be_undone(cohort):
    page = Page(cohort)
    page.split()
    page.open("x")
    page.act("pca", features=["CYCLE1", "NOISE1"])
    cms.tl.vis_split(cohort, mask_var=np.arange(60) < 50)
    assert (page["plot"]["basis"]["features"], page["survival"], page.reply.get("error")) == (None, {}, None)
    page.act("undo")
    assert (page.reply["note"], page["overview"]["depth"]) == ("Undid the new start.", 1)


def test_a_widget_that_is_no_longer_shown_waits(cohort, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "tumours", cohort, raising=False)
    page = Page(cohort)
    page.act("vanish")
    cms.tl.grow_tree(cohort, n_leaves=2)
    assert page["overview"]["depth"] == 0
    page.act("appear")
    assert page["overview"]["depth"] == 1


def test_the_code_acts_on_the_variable_of_the_notebook(cohort, monkeypatch):
    cms.tl.vis_split(cohort, mask_var=np.arange(60) < 50)
    page = Page(cohort)
    page.split()
    assert page["code"].startswith("# First set `adata`")
    monkeypatch.setattr(sys.modules["__main__"], "tumours", cohort, raising=False)
    fresh = AnnData(cohort.X, cohort.obs[[]], cohort.var)
    exec(page.widget.code, {"tumours": fresh})
    assert fresh.obs["vis_split"].equals(cohort.obs["vis_split"])


def test_a_closed_widget_lets_its_data_go(cohort):
    copy = cohort.copy()
    page, reference = Page(copy), weakref.ref(copy)
    del copy
    gc.collect()
    assert not page.split()
    page.widget.close()
    gc.collect()
    assert reference() is None


def test_a_tiny_node_and_lost_survival_columns_are_explained(cohort):
    edge = np.sort(cms.tl.node_pca(cohort, "root").scores[:, 0])[:2].mean()
    cms.tl.split_node(cohort, "root", ((edge, 0), (edge, 1)))
    del cohort.obs["os_event"]
    page = Page(cohort)
    assert not page.open("A")
    assert "holds 1 rows" in page["plot"]["problem"]
    assert "os_event" in page["survival"]["problem"]


def test_a_small_leaf_is_wide_enough_to_see_and_gets_advice_that_the_widget_can_follow(cohort):
    edge = np.sort(cms.tl.node_pca(cohort, "root").scores[:, 0])[3:5].mean()
    cms.tl.split_node(cohort, "root", ((edge, 0), (edge, 1)))
    page = Page(cohort)
    places = dict(zip(page["heatmap"]["edges"], page["heatmap"]["places"], strict=True))
    assert [places[row] for row in (0, 4, 200)] == pytest.approx([0, 0.04, 1], abs=0.001)
    page.act("zoom", start=0, stop=8)
    assert page["heatmap"]["places"] == pytest.approx(np.linspace(0, 1, 9))
    page.open("A")
    assert page.act("suggest").endswith("Draw one yourself.")


def test_more_leaves_than_survival_compares_are_explained_until_they_are_fewer(cohort):
    cms.tl.grow_tree(cohort, n_leaves=50, min_size=1)
    page = Page(cohort)
    page.open(cohort.obs["vis_split"].value_counts().idxmax())
    assert not page.split([[0, 0], [0, 1]], names=("left", "right"))
    assert "at most 50 groups" in page["survival"]["problem"]
    assert len(page["overview"]["ribbons"]) == 51
    page.act("undo")
    assert len(page["survival"]["curves"]) == 50


def test_a_gesture_on_a_view_spares_its_parent(cohort):
    view = cohort[:100]
    page = Page(view)
    assert not page.split()
    assert (set(view.obs["vis_split"]), page["overview"]["depth"]) == ({"x", "y"}, 1)
    assert list(cms.tl.tree_nodes(cohort).index) == ["root"]


def test_a_column_has_a_class_for_missing_labels_and_a_mix_in_each_leaf(cohort):
    cohort.obs["site"] = ["Unknown", None] * 100
    page = Page(cohort)
    page.split()
    page.act("color", column="site")
    assert (page["paint"]["names"], page["paint"]["sizes"]) == (["Unknown", "(missing)"], [100, 100])
    assert len(set(page["paint"]["colors"])) == 2
    counts = pd.crosstab(cohort.obs["vis_split"], cohort.obs["site"].isna())
    assert [[size for *_, size in mix] for mix in page["paint"]["mixes"].values()] == counts.to_numpy().tolist()


def test_a_run_of_rows_is_read_as_the_mean_of_its_known_values(cohort):
    cohort.X[0, 0] = np.nan
    page = Page(cohort)
    page.act("inspect", view="plot", start=0, stop=3, features=[cohort.var_names[0]])
    assert page.reply["title"] == "Mean of 3 rows"
    assert page.reply["values"] == [[cohort.var_names[0], pytest.approx(cohort.X[1:3, 0].mean()), 1]]


@pytest.mark.parametrize("where", ["mask_var", "raw", "factors", "csc", "file"])
def test_a_gene_outside_the_tree_colours_the_points(islet_reference, tmp_path, where):
    adata, options = islet_reference, {"mask_var": np.arange(600) < 100}
    gene, counts = adata.var_names[-1], adata.X.toarray()
    if where == "raw":
        adata.raw = adata.copy()
        adata, options = adata[:, :100].copy(), {"use_raw": False}
    elif where == "factors":
        adata.obsm["X_first"], options = np.log1p(counts[:, :5]), {"use_rep": "X_first"}
    elif where == "csc":
        adata.X = sparse.csc_matrix(adata.X)
    elif where == "file":
        adata.write_h5ad(tmp_path / "cells.h5ad")
        adata = read_h5ad(tmp_path / "cells.h5ad", backed="r")
    cms.tl.vis_split(adata, **options)
    page = Page(adata)
    assert not page.act("find", text=gene.lower())
    assert page["selection"] == {"names": [gene], "inTree": []}
    logs = np.log1p(1e4 * counts[:, -1] / counts.sum(axis=1))
    np.testing.assert_allclose(page["paint"]["means"], stats.zscore(logs, ddof=1).clip(-5, 5), atol=1e-4)

    row, feature = int(counts[:, -1].argmax()), page["names"][0]
    page.act("inspect", view="plot", start=row, stop=row + 1, features=[gene, feature])
    first = np.log1p(counts[row, 0]) if where == "factors" else counts[row, 0]
    assert page.reply["values"] == [[gene, counts[row, -1], 0], [feature, pytest.approx(first), 0]]


def test_a_tree_on_the_shares_of_bulk_samples(islet_reference, islet_model, seed):
    drawn = np.random.default_rng(seed).poisson(0.2, (40, islet_reference.n_obs))
    bulk = AnnData(drawn.astype(np.float32) @ islet_reference.X.toarray(), var=islet_reference.var)
    cms.tl.deconvolve(bulk, islet_model)
    cms.tl.vis_split(bulk, use_rep="cellmentor_shares")
    page, shares = Page(bulk), bulk.obsm["cellmentor_shares"]
    assert sorted(page["heatmap"]["features"]) == sorted(shares.columns)
    names = [shares.columns[0], bulk.var_names[0]]
    assert not page.act("find", text=", ".join(names))
    assert page["selection"] == {"names": names, "inTree": names[:1]}
    page.act("inspect", view="plot", start=0, stop=1, features=names)
    assert [value for _, value, _ in page.reply["values"]] == pytest.approx([shares.iloc[0, 0], bulk.X[0, 0]])
    assert not page.split([[0, 0], [0, 1]])
    assert "use_rep='cellmentor_shares'" in page.widget.code


def test_needs_a_tree_that_fits_the_data(cohort):
    cohort.obs["vis_split"] = "mine"
    with pytest.raises(ValueError, match="holds 'mine'"):
        cms.pl.explore(cohort)
    with pytest.raises(KeyError, match="vis_split"):
        cms.pl.explore(AnnData(np.eye(3)))
