import anndata
import numpy as np
import pytest

import cellmentor_sc as cms


def test_the_rank_counts_localised_components_above_the_edge(islet_reference):
    assert cms.pp.estimate_rank(islet_reference) is None
    found = islet_reference.uns["cellmentor_rank"]
    assert 4 <= found["rank"] < 30
    assert found["rank"] == found["is_localised"].sum()
    assert (found["eigenvalues"][found["is_localised"]] > found["edge"]).all()
    assert found["variance_model"] in {"poisson", "quadratic"}


def test_noise_has_rank_zero_and_can_still_be_fitted():
    rng = np.random.default_rng(0)
    noise = anndata.AnnData(rng.poisson(rng.gamma(2, 1, 200), (300, 200)).astype("float32"))
    noise.obs["kind"] = rng.choice(["a", "b", "c"], 300)
    cms.pp.estimate_rank(noise)
    assert noise.uns["cellmentor_rank"]["rank"] == 0
    with pytest.warns(UserWarning, match="by chance"):
        cms.tl.cellmentor(noise, "kind", n_factors="estimate")
    assert noise.obsm["X_cellmentor"].shape[1] >= 3


def test_mask_var_equals_cutting_the_genes(islet_reference):
    mask = np.arange(600) % 3 == 0
    masked = cms.pp.estimate_rank(islet_reference, mask_var=mask, copy=True).uns["cellmentor_rank"]
    cut = cms.pp.estimate_rank(islet_reference[:, mask], copy=True).uns["cellmentor_rank"]
    np.testing.assert_allclose(masked["eigenvalues"][:20], cut["eigenvalues"][:20], rtol=1e-3)


def test_key_added_and_copy(islet_reference, unchanged, tmp_path):
    with unchanged(islet_reference):
        ranked = cms.pp.estimate_rank(islet_reference, key_added="mine", copy=True)
    ranked.write_h5ad(tmp_path / "cells.h5ad")
    saved = anndata.read_h5ad(tmp_path / "cells.h5ad")
    cms.pp.estimate_rank(saved, key_added="mine")
    assert set(saved.uns) == {"source", "mine", "cellmentor_written"}
    assert saved.uns["mine"]["rank"] == ranked.uns["mine"]["rank"]


@pytest.mark.parametrize("entry", [3, "notes", {"a": 1}])
def test_another_entry_is_not_overwritten(islet_reference, refuses, entry):
    islet_reference.uns["mine"] = entry
    with refuses(islet_reference, "no record of writing it"):
        cms.pp.estimate_rank(islet_reference, key_added="mine")


def test_too_few_cells_are_refused(islet_reference, refuses):
    adata = islet_reference[:5].copy()
    with refuses(adata, "rank cannot be estimated"):
        cms.pp.estimate_rank(adata)
