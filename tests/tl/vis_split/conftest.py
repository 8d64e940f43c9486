import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import cellmentor_sc as cms


@pytest.fixture
def cohort():
    """Simulated patients, with a tree that has no split yet."""
    adata = cms.datasets.simulate_cohort(300)
    cms.tl.vis_split(adata, time_key="os_months", event_key="os_event")
    return adata


@pytest.fixture
def grown(cohort):
    cms.tl.grow_tree(cohort, n_leaves=4)
    return cohort


@pytest.fixture
def cells():
    """Sparse counts of three types, at depths that differ fourfold."""
    rng = np.random.default_rng(0)
    kinds = rng.choice(3, 400, p=[0.5, 0.3, 0.2])
    means = rng.gamma(0.5, 0.5, 240) + 3 * (np.arange(240) // 20 == np.arange(3)[:, None])
    counts = rng.poisson(means[kinds] * rng.uniform(0.5, 2, (400, 1)))
    obs = pd.DataFrame({"kind": pd.Categorical(np.array(["x", "y", "z"])[kinds])}, index=map(str, range(400)))
    return AnnData(sparse.csr_matrix(counts.astype("float32")), obs, pd.DataFrame(index=[f"g{n}" for n in range(240)]))


@pytest.fixture
def bare():
    """Returns a copy without any result."""
    return lambda adata: AnnData(adata.X.copy(), adata.obs[[]].copy(), adata.var[[]].copy())


@pytest.fixture
def refused():
    """Checks that a call fails with some words, and leaves the AnnData as it was."""

    def check(function, adata, *arguments, match, **options):
        before = adata.copy()
        with pytest.raises((ValueError, KeyError, TypeError), match=match):
            function(adata, *arguments, **options)
        pd.testing.assert_frame_equal(adata.obs, before.obs)
        np.testing.assert_equal(dict(adata.uns), dict(before.uns))

    return check
