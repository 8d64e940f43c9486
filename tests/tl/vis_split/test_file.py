"""A tree in a file of its own.

The `tree_format_*.h5` files must never be written again: later releases have to read them.
"""

from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

FORMAT_1 = Path(__file__).with_name("tree_format_1.h5")
FORMAT_2 = Path(__file__).with_name("tree_format_2.h5")
FORMAT_3 = Path(__file__).with_name("tree_format_3.h5")


@pytest.fixture
def patients():
    counts = [[90, 10, 10, 40, 50], [10, 90, 10, 40, 50], [10, 10, 90, 40, 50], [10, 50, 52, 40, 50]]
    return ad.AnnData(np.array(counts, dtype=float), var=pd.DataFrame(index=["a", "b", "c", "d", "not a feature"]))


def test_format_1_places_rows_as_it_did(patients):
    cms.tl.apply_tree(patients, cms.read_model(FORMAT_1))
    assert list(patients.obs["vis_split"]) == ["high a/γ", "D", "C", "D"]
    np.testing.assert_allclose(patients.obs["vis_split_certainty"], [1.0, 1.0, 1.0, 0.139], atol=1e-3)


def test_format_1_keeps_its_history(patients):
    patients.uns["vis_split"] = dict(cms.read_model(FORMAT_1).content)
    assert "rename_node(adata, 'A', 'high a/γ')" in cms.tl.tree_code(patients)
    cms.tl.redo(patients)
    assert list(patients.obs["vis_split"]) == ["high a/γ", "B", "B", "B"]


def test_a_file_that_cannot_be_read_says_why(grown, tmp_path):
    path = tmp_path / "tree.h5"
    path.write_bytes(FORMAT_1.read_bytes()[:5000])
    with pytest.raises(ValueError, match="truncated"):
        cms.read_model(path)
    grown.write_h5ad(path)
    with pytest.raises(ValueError, match="another kind"):
        cms.read_model(path)
    path.write_bytes(FORMAT_1.read_bytes())
    with h5py.File(path, "r+") as file:
        file["model/format_version"][()] = 99
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        cms.read_model(path)


def arrays(entry):
    for value in entry.values():
        yield from arrays(value) if isinstance(value, dict) else [np.asarray(value)]


@pytest.mark.parametrize("n_rows", [4, 30, 200])
def test_a_file_holds_no_patients_values(n_rows, tmp_path, seed):
    values = np.random.default_rng(seed).normal(8, 1, (n_rows, 12))
    values[0] += 4
    adata = cms.tl.vis_split(ad.AnnData(values), clip=None, copy=True)
    line = np.sort(cms.tl.node_pca(adata, "root").scores[:, 0])[-2:].mean()
    cms.tl.split_node(adata, "root", ((line, 0), (line, 1)), names=("rest", "one patient"))
    cms.tl.split_node(adata, "rest", ((0, 0), (0, 1)))
    cms.write_model(adata, tmp_path / "tree.h5")

    entry = cms.read_model(tmp_path / "tree.h5").content
    scaled = (values - entry["scaling"]["centre"]) / entry["scaling"]["spread"]
    for array in (array for array in arrays(entry) if array.dtype.kind == "f" and array.shape[:1] == (12,)):
        for own in (values, scaled):
            # By chance, a number or two may be this near to one of its gene's.
            assert (np.abs(array.reshape(12, -1)[None] - own[:, :, None]) < 1e-6).sum() <= 2
    assert not np.isin(entry["params"]["row_maxima"].astype("f4"), values.astype("f4")).any()
    whole, rest = (entry["history"]["steps"][step]["divider"]["centre"] for step in "01")
    assert np.abs(n_rows * whole - (n_rows - 1) * rest - scaled[0]).max() > 0.01


def test_format_1_loses_its_patients_values_when_it_is_written_again(patients, tmp_path):
    old = cms.read_model(FORMAT_1)
    cms.write_model(old, tmp_path / "tree.h5")
    new = cms.read_model(tmp_path / "tree.h5")
    assert (new.content["format_version"], "quantiles" in new.content) == (3, False)
    assert "differences" not in new.content["history"]["steps"]["0"]
    before, after = (cms.tl.apply_tree(patients, tree, copy=True).obs for tree in (old, new))
    pd.testing.assert_frame_equal(before, after)


def test_format_1_can_only_assume_its_mix(patients, seed):
    counts = np.random.default_rng(seed).poisson(np.tile(patients.X[:3], (20, 1)) * [9, 1, 0.3, 1, 1])
    cohort = ad.AnnData(counts.astype(float), var=patients.var)
    with pytest.warns(UserWarning, match="assuming the first cohort's mix.*cannot estimate"):
        cms.tl.apply_tree(cohort, cms.read_model(FORMAT_1), scaling="cohort")
    assert np.mean(cohort.obs["vis_split"] == ["high a/γ", "D", "C"] * 20) > 0.85


@pytest.mark.parametrize("path", [FORMAT_2, FORMAT_3])
def test_later_formats_place_and_calibrate_rows_as_they_did(path):
    """The trees are of `simulate_cohort(200)`, on every third gene and with two batches."""
    tree, second = cms.read_model(path), cms.datasets.simulate_cohort(150, rng=1)
    second = second[second.obs["subtype"] != "indolent"].copy()
    cms.tl.apply_tree(second, tree)
    assert np.mean(second.obs["vis_split"].astype(str) == second.obs["subtype"].astype(str)) > 0.95
    second.X = 2 * second.X + np.arange(60, dtype="float32") % 7
    cms.tl.apply_tree(second, tree)
    assert second.uns["vis_split_application"]["scaling"] == "cohort"
    assert np.mean(second.obs["vis_split"].astype(str) == second.obs["subtype"].astype(str)) > 0.9
