"""A model travels in an h5ad file, in a zarr store and in a file of its own."""

import pickle
import re

import anndata
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


@pytest.fixture
def path(islet_model, tmp_path):
    cms.write_model(islet_model, tmp_path / "model.h5")
    return tmp_path / "model.h5"


@pytest.fixture(scope="module", params=["default", "paper"])
def reference(request, islets):
    adata = islets[0].copy()
    adata.obs["plate"] = np.arange(adata.n_obs) % 2
    return cms.tl.cellmentor(adata, "cell_type", flavor=request.param, batch_key="plate", copy=True)


def through_model_file(adata, folder):
    cms.write_model(adata, str(folder / "model.h5"))
    return cms.read_model(str(folder / "model.h5"))


def through_h5ad(adata, folder):
    adata.write_h5ad(folder / "cells.h5ad")
    return anndata.read_h5ad(folder / "cells.h5ad")


def through_zarr(adata, folder):
    adata.write_zarr(folder / "cells.zarr")
    return anndata.read_zarr(folder / "cells.zarr")


def through_lazy_zarr_and_model_file(adata, folder):
    adata.write_zarr(folder / "cells.zarr")
    return through_model_file(anndata.experimental.read_lazy(folder / "cells.zarr"), folder)


@pytest.mark.parametrize("carry", [through_model_file, through_h5ad, through_zarr, through_lazy_zarr_and_model_file])
def test_a_projection_is_unchanged(reference, islet_query, tmp_path, carry, quietly):
    with quietly():
        carried = carry(reference.copy(), tmp_path)
    for genes, options in ((slice(None), {}), (slice(450), {"batch_key": "batch"})):
        before, after = (cms.tl.project(islet_query[:, genes], m, copy=True, **options) for m in (reference, carried))
        pd.testing.assert_frame_equal(after.obs, before.obs, check_exact=True)
        np.testing.assert_equal(dict(after.obsm), dict(before.obsm))
        np.testing.assert_equal(dict(after.uns), dict(before.uns))


def test_the_file_is_small_and_names_no_cell(path, islet_model):
    assert path.stat().st_size < 1e6
    assert list(path.parent.iterdir()) == [path]
    content = pickle.dumps(cms.read_model(path).content).decode("latin-1")
    assert "acinar" in content
    assert islet_model.obs_names.str.startswith("pancreas_baron").all()
    assert "pancreas_baron" not in content


def test_several_models_need_a_key(islet_model, islet_query, path, refuses):
    both = cms.tl.cellmentor(islet_model, "cell_type", n_factors=6, key_added="small", copy=True)
    for key in (None, "large"):
        with refuses(both, "as `key=`.*'cellmentor', 'small'"):
            cms.write_model(both, path, key=key)
    cms.write_model(both, path, key="small")
    cms.tl.project(islet_query, cms.read_model(path))
    assert islet_query.obsm["X_small"].shape[1] == 6


def test_a_tree_is_no_model(islet_query, path, refuses):
    cohort = cms.datasets.simulate_cohort(60)
    cms.tl.vis_split(cohort)
    cms.write_model(cohort, path)
    with refuses(islet_query, "CellMentor model is needed here, but this is a Vis-SPLIT tree"):
        cms.tl.project(islet_query, cms.read_model(path))


def test_a_stored_model_is_written_again_with_its_records(islet_model, path, tmp_path):
    cms.write_model(cms.read_model(path), tmp_path / "again.h5")
    again, entry = cms.read_model(tmp_path / "again.h5"), islet_model.uns["cellmentor"]
    assert (again.key, set(again.content)) == ("cellmentor", set(entry))
    pd.testing.assert_frame_equal(again.content["loss"], entry["loss"])
    with pytest.raises(KeyError, match="no model or tree under the key 'other'"):
        cms.write_model(again, path, key="other")


def test_a_loaded_model_and_tree_say_what_they_hold(path):
    assert re.match(r"CellMentor model 'cellmentor'\n.*'acinar', 'alpha'", repr(cms.read_model(path)), re.S)
    cohort = cms.datasets.simulate_cohort(60)
    cms.tl.vis_split(cohort, key_added="mine")
    cms.tl.split_node(cohort, "root", ((0, 0), (0, 1)), names=("left", "right"))
    cms.write_model(cohort, path)
    lines = repr(cms.read_model(path)).splitlines()
    assert lines[:2] == ["Vis-SPLIT tree 'mine'", "  leaves   2: 'left', 'right'"]
    assert lines[2].startswith(f"  genes    60: {cohort.var_names[0]!r}")
    assert lines[-1] == "  made on  60 rows"


def test_a_newer_format(islet_model, islet_query, tmp_path, refuses):
    reference = islet_model.copy()
    reference.uns["cellmentor"]["format_version"] = 99
    with refuses(islet_query, "format version 99.*Upgrade"):
        cms.tl.project(islet_query, reference)
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        through_model_file(reference, tmp_path)
