import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import cellmentor_sc as cms


@pytest.fixture(scope="session")
def profiles(islets):
    """Types x genes: the mean counts of a cell, in other donors than the model's."""
    counts = pd.DataFrame(islets[1].X.toarray(), islets[1].obs_names, islets[1].var_names)
    return counts.groupby(islets[1].obs["cell_type"].astype(str)).mean()


@pytest.fixture(scope="session")
def truth(profiles, seed):
    shares = np.random.default_rng(seed).dirichlet(np.ones(len(profiles)), 24)
    return pd.DataFrame(shares, [f"sample {row}" for row in range(24)], profiles.index)


@pytest.fixture
def bulk(profiles, truth, seed):
    """Counts of 200 cells, with a gene of the model and one of its own that no sample shows."""
    counts = (200 * truth @ profiles).apply(np.random.default_rng(seed).poisson).astype(np.float32)
    return AnnData(counts.assign(**{profiles.sum().idxmin(): np.float32(0), "silent": np.float32(0)}))


@pytest.fixture
def deconvolved(bulk, islet_model):
    return cms.tl.deconvolve(bulk, islet_model, copy=True)
