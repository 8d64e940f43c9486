"""A tree in a file of its own.

`tree_format_1.h5` holds the first format, and must never be written again: later releases have to read it.
"""

from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

FORMAT_1 = Path(__file__).with_name("tree_format_1.h5")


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
