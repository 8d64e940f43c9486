"""`model_format_1.h5` holds the first format, and must never be written again: later releases have to read it.

Its reference was made up: three types, each with ten high genes of its own.
"""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

FORMAT_1 = Path(__file__).with_name("model_format_1.h5")
TYPES = ["B", "CD4+/CD25 T Reg", "γδ T"]


@pytest.fixture
def cells():
    """A cell of each type, and one that is all three."""
    counts = np.repeat([[7, 1, 1], [1, 7, 1], [1, 1, 7], [3, 3, 2]], 10, axis=1).astype(np.float32)
    counts[:3, ::3] -= 1
    return ad.AnnData(counts, var=pd.DataFrame(index=[f"g{number}" for number in range(30)]))


@pytest.mark.parametrize("genes", [slice(None), slice(2, None)], ids=["all genes", "through the anchors"])
def test_format_1_labels_cells(cells, genes):
    query = cms.tl.project(cells[:, genes], cms.read_model(FORMAT_1), copy=True)
    assert list(query.obs["cellmentor_label"]) == [*TYPES, "Unknown"]


def test_format_1_gives_the_numbers_that_it_did(cells):
    cms.tl.project(cells, cms.read_model(FORMAT_1))
    np.testing.assert_allclose(cells.obsm["X_cellmentor"][3], [2.1153, 1.8748, 1.9516, 0.7322], atol=1e-3)
    np.testing.assert_allclose(cells.obsm["X_cellmentor_lda"][3, :3], [-0.2032, -0.0225, 0.0760], atol=1e-3)
    np.testing.assert_allclose(
        cells.obs[["cellmentor_confidence", "cellmentor_novelty"]].iloc[3], [0.497, 1.989], atol=1e-3
    )
