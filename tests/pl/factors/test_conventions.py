"""What holds for every plot."""

import io
from functools import partial
from itertools import pairwise
from xml.etree import ElementTree

import anndata as ad
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

confusion = partial(cms.pl.confusion, label_key="$kind$")
PLOTS = {
    "rank": (cms.pl.rank_spectrum, "reference", "cms.pp.estimate_rank"),
    "loss": (cms.pl.loss_terms, "reference", "cms.tl.cellmentor"),
    "genes": (cms.pl.factor_genes, "reference", "cms.tl.cellmentor"),
    "genes of a query": (cms.pl.factor_genes, "query", "cms.tl.project"),
    "usage": (cms.pl.factors_by_type, "reference", "cms.tl.cellmentor"),
    "usage of a query": (cms.pl.factors_by_type, "query", "cms.tl.project"),
    "confusion": (confusion, "query", "cms.tl.project"),
    "validation": (cms.pl.confusion, "reference", "cms.tl.cellmentor"),
    "confidence": (cms.pl.confidence, "query", "cms.tl.project"),
}
BY_GROUP = [cms.pl.factors_by_type, cms.pl.confidence]


def first_axes(drawn):
    return next(iter(drawn.values())) if isinstance(drawn, dict) else drawn


def written(drawn):
    """Each piece of text that reaches the page."""
    page = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        first_axes(drawn).figure.savefig(page, format="svg")
    return [text.text for text in ElementTree.fromstring(page.getvalue()).iterfind(".//{*}text")]


@pytest.mark.parametrize("name", PLOTS)
def test_a_missing_result_says_what_to_call(name, unfitted):
    plot, _, call = PLOTS[name]
    with pytest.raises(KeyError, match=call):
        plot(unfitted)
    with pytest.raises(TypeError, match="not a DataFrame"):
        plot(unfitted.obs)
    assert not plt.get_fignums()


@pytest.mark.filterwarnings("ignore:.*(zarr|Zarr)")
@pytest.mark.parametrize("name", PLOTS)
def test_saving_changes_nothing(name, request, tmp_path):
    plot, source, _ = PLOTS[name]
    adata = request.getfixturevalue(source)
    before = written(plot(adata, show=False))
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata.write_zarr(tmp_path / "a.zarr")
    zarr = tmp_path / "a.zarr"
    for again in (ad.read_h5ad(tmp_path / "a.h5ad"), ad.read_zarr(zarr), ad.experimental.read_lazy(zarr)):
        assert written(plot(again, show=False)) == before


@pytest.mark.parametrize("name", PLOTS)
def test_it_draws_in_the_users_axes(name, request, monkeypatch):
    plot, source, _ = PLOTS[name]
    figure, (ax, other) = plt.subplots(1, 2)
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    assert plot(request.getfixturevalue(source), ax=ax, show=True) is None
    assert shown == [figure]
    assert ax.has_data()
    assert not other.has_data()


@pytest.mark.parametrize("own_axes", [False, True])
@pytest.mark.parametrize("plot", [confusion, *(partial(plot, groupby="$kind$") for plot in BY_GROUP)])
def test_names_show_as_typed(query, plot, own_axes):
    query.obs["$kind$"] = query.obs["$kind$"].cat.reorder_categories(sorted(query.obs["$kind$"].cat.categories))
    ax = plt.figure().add_subplot() if own_axes else None
    plt.gcf().draw_without_rendering()
    assert {"$kind$", *query.obs["$kind$"]} <= set(written(plot(query, ax=ax, show=False)))


def test_genes_show_as_typed(reference):
    name = reference.uns["cellmentor"]["factor_names"][2]
    assert "$" in name
    assert name in written(cms.pl.factors_by_type(reference, ax=plt.figure().add_subplot(), show=False))
    genes = cms.get.factor_genes(reference, name, n_genes=3)["target"]
    assert {name, *genes} <= set(written(cms.pl.factor_genes(reference, show=False)))


@pytest.mark.parametrize("plot", BY_GROUP)
def test_colours_are_read_from_uns_or_written_there(query, plot):
    plot(query, "$kind$", show=False)
    assert len(query.uns["$kind$_colors"]) == 5
    query.uns["$kind$_colors"] = colors = ["#110000", "#220000", "#330000", "#440000", "#550000"]
    ax = first_axes(plot(query, "$kind$", show=False))
    axis = ax.xaxis if ax.images else ax.yaxis
    assert [tick.tick1line.get_markeredgecolor() for tick in axis.get_major_ticks()] == colors


@pytest.mark.parametrize("plot", [cms.pl.factor_genes, confusion, *BY_GROUP])
def test_key_finds_a_second_projection(reference, query, unfitted, plot):
    cms.tl.project(unfitted, reference, key_added="second")
    alone = written(plot(unfitted, show=False))
    cms.tl.cellmentor(unfitted, "$kind$", n_factors=5, n_iter=2)
    assert written(plot(unfitted, key="second", show=False)) == alone
    with pytest.raises(KeyError, match="key="):
        plot(query, key="second")


def synthetic_query(n_types, n_factors, n_cells=1000):
    """The slots of a projection, at any size."""
    rng = np.random.default_rng(0)
    types = np.array([f"CD4+/CD25 T Reg {number}" for number in range(n_types)], dtype=object)
    labels = pd.Categorical.from_codes(np.arange(n_cells) % n_types, types)
    obs = dict.fromkeys(["$kind$", "cellmentor_label", "cellmentor_best_match"], labels)
    obs |= {"cellmentor_confidence": rng.random(n_cells), "cellmentor_novelty": rng.normal(size=n_cells)}
    record = {
        "classes": types,
        "factor_names": np.array([f"F{number + 1} HLA-DRB1 COL6A3 MMP7" for number in range(n_factors)]),
        "typical_usage": np.ones(n_factors),
        "params": {"novelty_threshold": 1.0},
    }
    return ad.AnnData(
        obs=pd.DataFrame(obs, index=map(str, range(n_cells))),
        var=pd.DataFrame(index=[f"HMGN{number}" for number in range(200)]),
        obsm={"X_cellmentor": rng.random((n_cells, n_factors), "f"), "cellmentor_probabilities": np.ones((n_cells, 1))},
        varm={"cellmentor": rng.random((200, n_factors))},
        uns={"cellmentor_projection": record},
    )


@pytest.mark.parametrize("size", [(2, 40), (100, 130)])
@pytest.mark.parametrize("plot", [cms.pl.factor_genes, confusion, *BY_GROUP])
def test_names_neither_overlap_nor_leave_the_figure(plot, size):
    ax = first_axes(plot(synthetic_query(*size), show=False))
    ax.figure.draw_without_rendering()
    upright = [label for label in ax.get_xticklabels() if label.get_rotation() == 90]
    for labels in (ax.get_yticklabels(), upright) if ax.axison else (ax.texts,):
        boxes = [label.get_window_extent() for label in labels]
        assert not any(one.overlaps(other) for one, other in pairwise(boxes))
        assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
