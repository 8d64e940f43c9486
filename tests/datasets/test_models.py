"""The ready models, and the five lines that the README opens with."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def sc(quietly):
    with quietly():
        import scanpy
    return scanpy


@pytest.fixture(scope="module")
def blood():
    return cms.datasets.model("blood")


def name_clusters(pbmc, blood, groupby):
    """Return each cell's cluster label, and all text of the evidence plot."""
    cms.tl.project(pbmc, blood)
    cms.tl.label_clusters(pbmc, groupby)
    figure = cms.pl.evidence(pbmc, blood, groupby, show=False)["supports"].figure
    texts = {text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))}
    return pbmc.obs["cellmentor_cluster_label"].astype(str), texts


def commonest(labels, given):
    return pd.crosstab(given, labels).idxmax(axis=1).to_dict()


@pytest.mark.parametrize("name", ["blood", "pancreas"])
def test_a_model_is_small_and_says_where_it_comes_from(name):
    model = cms.datasets.model(name)
    assert (Path(cms.datasets.__file__).parent / "data" / f"{name}_model.h5").stat().st_size <= 3e6
    assert list(model.content["levels"]) == ["lineage", "cell_type"]
    assert "et al." in repr(model)
    assert model.content["class_sizes"].min() >= 10


@pytest.mark.parametrize("name", ["lung", "../blood", None, ["blood"]])
def test_another_name_is_refused(name):
    with pytest.raises(ValueError, match="only 'blood', 'pancreas'"):
        cms.datasets.model(name)


def test_five_lines_name_the_clusters_of_scanpys_own_cells(sc, blood, quietly):
    with quietly():
        pbmc = sc.datasets.pbmc68k_reduced()
    labels, texts = name_clusters(pbmc, blood, "louvain")
    found = commonest(labels, pbmc.obs["bulk_labels"])
    assert [found[name] for name in ("CD19+ B", "Dendritic", "CD34+")] == ["B", "DC", "Progenitor"]
    # The regulatory cells' cluster holds 72 CD4 and 52 CD8 cells, so "T" is right for it too.
    assert found["CD4+/CD25 T Reg"] in {"T", "CD4 T"}
    assert commonest(pbmc.obs["cellmentor_label"], pbmc.obs["bulk_labels"])["CD4+/CD25 T Reg"] == "CD4 T"
    assert {"CD79A", "FCER1A"} <= texts


def test_five_lines_name_the_3k_clusters_after_scanpys_tutorial(sc, blood, real_data, quietly):
    pbmc = ad.read_h5ad(real_data / "cells" / "pbmc_3k.h5ad")
    with quietly():
        sc.pp.filter_genes(pbmc, min_cells=3)
        sc.pp.normalize_total(pbmc, target_sum=1e4)
        sc.pp.log1p(pbmc)
        sc.pp.highly_variable_genes(pbmc, min_mean=0.0125, max_mean=3, min_disp=0.5)
        pbmc.raw = pbmc
        pbmc = pbmc[:, pbmc.var["highly_variable"]].copy()
        sc.pp.scale(pbmc, max_value=10)
    # The file's labels are that analysis's clusters, in Seurat.
    pbmc.obs["cluster"] = pbmc.obs["cell_type"].cat.codes.astype(str).astype("category")
    labels, texts = name_clusters(pbmc, blood, "cluster")
    assert labels.tolist() == pbmc.obs["cell_type_coarse"].tolist()
    assert {"CD79A", "FCER1A", "PPBP"} <= texts


def test_pancreas_cells_get_their_type_and_an_island_of_their_own():
    model, (_, query) = cms.datasets.model("pancreas"), cms.datasets.pancreas()
    cms.tl.project(query, model)
    cms.tl.project_embedding(query, model)
    given, places = query.obs["cell_type"].to_numpy(str), query.obsm["X_umap"]
    assert np.mean(query.obs["cellmentor_label"].to_numpy(str) == given) > 0.9
    assert KNeighborsClassifier(10).fit(places[::2], given[::2]).score(places[1::2], given[1::2]) > 0.9


@pytest.mark.parametrize(
    ("tissue", "study"),
    [
        *(("blood", f"pbmc_symphony_{chemistry}") for chemistry in ("3pv1", "3pv2", "5p")),
        ("pancreas", "pancreas_segerstolpe"),
        ("pancreas", "pancreas_panc8small"),
    ],
)
def test_the_common_types_of_a_study_that_it_did_not_see(real_data, tissue, study):
    query = ad.read_h5ad(real_data / "cells" / f"{study}.h5ad")
    cms.tl.project(query, cms.datasets.model(tissue))
    given, called = (query.obs[key].astype(str) for key in ("cell_type", "cellmentor_label"))
    sizes = given.value_counts()
    assert f1_score(given, called, labels=sizes.index[sizes >= 10], average="macro") > 0.85
