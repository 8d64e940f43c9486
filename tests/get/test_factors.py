import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


def test_a_types_factor_is_led_by_its_markers():
    reference, _ = cms.datasets.pancreas()
    kept = reference.obs[reference.obs["cell_type"].isin(["alpha", "beta", "delta"])]
    reference = reference[kept.groupby("cell_type", observed=True).head(40).index].copy()
    cms.tl.cellmentor(reference, "cell_type")
    table = cms.get.factor_genes(reference, [1, 2, 3], n_genes=10)
    assert list(table) == ["source", "target", "weight"]
    for (_, own), marker in zip(table.groupby("source"), ["GCG", "IAPP", "SST"], strict=True):
        assert len(own) == 10
        assert marker in set(own["target"][:2])
        assert own["weight"].is_monotonic_decreasing


def test_a_reference_its_file_and_a_query_give_one_table(islet_model, islet_projected, unchanged, tmp_path):
    cms.write_model(islet_model, tmp_path / "model.h5")
    with unchanged(islet_model):
        expected = cms.get.factor_genes(islet_model, n_genes=None)
    assert (expected["weight"] > 0).all()
    assert not expected.duplicated(["source", "target"]).any()
    pd.testing.assert_frame_equal(cms.get.factor_genes(cms.read_model(tmp_path / "model.h5"), n_genes=None), expected)
    first = {"factors": 1, "n_genes": 5}
    pd.testing.assert_frame_equal(cms.get.factor_genes(islet_projected, **first), expected[:5], rtol=1e-4)


def test_usage_is_a_named_copy(islet_projected, unchanged):
    with unchanged(islet_projected):
        usage = cms.get.usage(islet_projected)
        np.testing.assert_array_equal(usage, islet_projected.obsm["X_cellmentor"])
        assert list(usage) == list(islet_projected.uns["cellmentor_projection"]["factor_names"])
        assert usage.index.equals(islet_projected.obs_names)
        pd.testing.assert_frame_equal(cms.get.usage(islet_projected, ["F3", 1]), usage.iloc[:, [2, 0]])
        usage.iloc[:] = -1


def test_what_is_missing_is_named(islet_query, islet_projected):
    for table in (cms.get.usage, cms.get.factor_genes):
        with pytest.raises(KeyError, match=r"cms\.tl\.project"):
            table(islet_query)
        with pytest.raises(ValueError, match="numbers from 1 to"):
            table(islet_projected, 0)
    with pytest.raises(KeyError, match="gone"):
        cms.get.factor_genes(ad.concat([islet_projected[:50], islet_projected[50:]]))
