"""A model travels in an h5ad file, in a zarr store and in a file of its own."""

import pickle

import anndata
import h5py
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


def test_what_cannot_be_written_is_named(islet_model, islet_query, tmp_path):
    with pytest.raises(KeyError, match="no model or tree"):
        cms.write_model(islet_query, tmp_path / "model.h5")
    with pytest.raises(FileNotFoundError, match=r"folder .* does not exist"):
        cms.write_model(islet_model, tmp_path / "missing" / "model.h5")
    assert not list(tmp_path.iterdir())


def test_the_users_data_is_not_overwritten(islet_model, islet_query, tmp_path):
    path = tmp_path / "cells.h5ad"
    islet_query.write_h5ad(path)
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match="not a model file"):
        cms.write_model(islet_model, path)
    assert path.read_bytes() == before


def test_a_failed_write_leaves_the_earlier_file(islet_model, path):
    before, reference = path.read_bytes(), islet_model.copy()
    reference.uns["cellmentor"]["note"] = object()
    with pytest.raises(Exception, match="No method registered"):
        cms.write_model(reference, path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("kept", [0, 5, 100, 20_000, -1])
def test_a_truncated_file(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match="truncated"):
        cms.read_model(path)


def test_a_damaged_file(path):
    with h5py.File(path) as file:
        position = file["model/W"].id.get_chunk_info(0).byte_offset + 100
    content = bytearray(path.read_bytes())
    content[position] ^= 0x10
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        cms.read_model(path)


def test_another_kind_of_file(islet_model, tmp_path):
    islet_model.copy().write_h5ad(tmp_path / "cells.h5ad")
    (tmp_path / "genes.csv").write_text("gene,weight\nINS,1\n")
    with pytest.raises(ValueError, match=r"another kind of HDF5 file.*`anndata\.read_h5ad`"):
        cms.read_model(tmp_path / "cells.h5ad")
    for path in (tmp_path / "genes.csv", tmp_path):
        with pytest.raises(ValueError, match="another kind of file"):
            cms.read_model(path)
    with pytest.raises(FileNotFoundError, match="There is no file"):
        cms.read_model(tmp_path / "model.h5")


def test_a_newer_format(islet_model, islet_query, tmp_path, refuses):
    reference = islet_model.copy()
    reference.uns["cellmentor"]["format_version"] = 99
    with refuses(islet_query, "format version 99.*Upgrade"):
        cms.tl.project(islet_query, reference)
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        through_model_file(reference, tmp_path)
