"""The files `model_format_*.h5` must never be written again: later releases have to read them.

Their reference was made up: three types, each with ten high genes of its own. The second also has nested labels,
colours, an origin and a UMAP. The third is like the second, with two batches and a fourth type of two cells.
"""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

FORMAT_1 = Path(__file__).with_name("model_format_1.h5")
FORMAT_2 = Path(__file__).with_name("model_format_2.h5")
FORMAT_3 = Path(__file__).with_name("model_format_3.h5")
TYPES = ["B", "CD4+/CD25 T Reg", "γδ T"]


@pytest.fixture
def cells():
    """A cell of each type, and one that is all three."""
    counts = np.repeat([[7, 1, 1], [1, 7, 1], [1, 1, 7], [3, 3, 2]], 10, axis=1).astype(np.float32)
    counts[:3, ::3] -= 1
    return ad.AnnData(counts, var=pd.DataFrame(index=[f"g{number}" for number in range(30)]))


@pytest.mark.parametrize("genes", [slice(None), slice(2, None)], ids=["all genes", "some genes"])
@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_2, FORMAT_3], ids=["format 1", "format 2", "format 3"])
def test_each_format_labels_cells(cells, genes, path):
    query = cms.tl.project(cells[:, genes], cms.read_model(path), copy=True)
    assert list(query.obs["cellmentor_label"]) == [*TYPES, "Unknown"]


def test_format_1_keeps_its_factors_and_its_embeddings_space(cells):
    cms.tl.project(cells, cms.read_model(FORMAT_1))
    np.testing.assert_allclose(cells.obsm["X_cellmentor"][3], [2.1153, 1.8748, 1.9516, 0.7322], atol=1e-3)
    view, entry = cells.obsm["X_cellmentor_lda"], cms.read_model(FORMAT_1).content
    as_before = cells.obsm["X_cellmentor"] @ entry["view"]["axes"] + entry["view"]["offset"]
    distances = np.linalg.norm(view[:, None, :-10] - as_before, axis=2)
    assert distances.diagonal().max() < 0.25 * distances[~np.eye(4, dtype=bool)].min()


def test_format_1_loses_its_cells_when_it_is_written_again(cells, tmp_path):
    old = cms.read_model(FORMAT_1)
    cms.write_model(old, tmp_path / "model.h5")
    new = cms.read_model(tmp_path / "model.h5")
    assert ("anchors" in old.content, "anchors" in new.content, new.content["format_version"]) == (True, False, 3)
    for name in ("id", "W", "genes", "factor_names", "loss", "class_sizes"):
        np.testing.assert_array_equal(new.content[name], old.content[name])
    before, after = (cms.tl.project(cells, model, copy=True).obs for model in (old, new))
    pd.testing.assert_frame_equal(before, after)


def test_format_2_keeps_its_factors_levels_colours_and_umap(cells):
    model = cms.read_model(FORMAT_2)
    cms.tl.project(cells, model)
    cms.tl.project_embedding(cells, model)
    np.testing.assert_allclose(cells.obsm["X_cellmentor"][3], [1.8303, 2.0647, 1.8783, 0.6456], atol=1e-3)
    np.testing.assert_allclose(cells.obsm["X_umap"][:3], [[0, 0], [20, 0], [0, 20]], atol=2)
    assert list(cms.get.probabilities(cells, level="lineage").idxmax(axis=1)[:3]) == ["B", "T", "T"]
    assert list(cells.uns["cellmentor_best_match_colors"]) == ["#111111", "#222222", "#333333"]
    assert (model.content["format_version"], model.summary["origin"]) == (2, "Made up.")


def test_what_format_2_wrote_is_still_that_models(cells, tmp_path):
    old, cells = cms.read_model(FORMAT_2), ad.concat([cells] * 20, index_unique="-")
    cms.tl.project(cells, old, adapt=False)
    assert cells.uns["cellmentor_projection"]["model_id"] == old.content["id"]
    cms.write_model(old, tmp_path / "model.h5")
    new = cms.read_model(tmp_path / "model.h5")
    assert (new.content["format_version"], new.content["id"]) == (3, old.content["id"])
    assert not cms.get.evidence(cells, new).empty


def test_format_3_is_read_as_it_was_written(cells, tmp_path):
    model = cms.read_model(FORMAT_3)
    cms.write_model(model, tmp_path / "model.h5")
    np.testing.assert_equal(cms.read_model(tmp_path / "model.h5").content["profiles"], model.content["profiles"])
    np.testing.assert_allclose(model.content["profiles"]["library_sizes"][:3], [89, 135, 181], rtol=0.01)
    assert list(model.content["held_out_by_batch"]) == [True, True, True, False]
    cms.tl.project(cells, model)
    np.testing.assert_allclose(cells.obsm["X_cellmentor"][3], [1.8011, 1.8135, 1.9705, 0.5844], atol=1e-3)


@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_2, FORMAT_3], ids=["format 1", "format 2", "format 3"])
def test_each_format_can_be_extended(cells, path, seed):
    rates = np.repeat([[7, 1, 1], [1, 7, 1], [1, 1, 7], [5, 5, 0.2]], 10, axis=1).repeat(30, axis=0)
    study = ad.AnnData(np.random.default_rng(seed).poisson(rates).astype(np.float32), var=cells.var)
    study.obs["type"] = np.repeat([None, "new"], [90, 30])
    cms.tl.project(study, cms.tl.extend_model(path, study, "type"))
    assert np.mean(study.obs["cellmentor_best_match"] == np.repeat([*TYPES, "new"], 30)) > 0.95
