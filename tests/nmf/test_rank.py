import numpy as np
import pytest
from anndata import AnnData

import cellmentor_sc as cms


def simulated(rank, dispersion, seed=0, n_cells=900, n_genes=400):
    """Counts whose means are a sum of `rank` programmes, or for rank 0 only each gene's level and each cell's depth."""
    rng = np.random.default_rng(seed)
    means = np.outer(rng.lognormal(0, 0.3, n_cells), rng.gamma(2, 1, n_genes) + 0.2)
    if rank:
        programmes = 1 + 8 * (rng.random((rank, n_genes)) < 0.08)
        means *= rng.dirichlet(np.full(rank, 0.2), n_cells) @ programmes
    rates = rng.gamma(1 / dispersion, dispersion * means) if dispersion else means
    return AnnData(rng.poisson(rates).astype(np.float32))


@pytest.mark.parametrize("dispersion", [0, 0.3])
@pytest.mark.parametrize("rank", [0, 4, 10])
@pytest.mark.parametrize("seed", [0, 1])
def test_finds_the_planted_rank(rank, dispersion, seed):
    found = cms.pp.estimate_rank(simulated(rank, dispersion, seed), copy=True).uns["cellmentor_rank"]
    assert found["rank"] == rank
    assert found["quadratic_share"] == pytest.approx(dispersion / (1 + dispersion), abs=0.15)


def test_finds_it_with_more_genes_than_cells():
    adata = simulated(4, 0, n_cells=300, n_genes=1200)
    assert cms.pp.estimate_rank(adata, copy=True).uns["cellmentor_rank"]["rank"] == 4


def test_a_fit_on_pure_noise_gets_a_factor_for_each_type():
    adata = simulated(0, 0)
    adata.obs["type"] = np.resize(["a", "b", "c"], adata.n_obs)
    with pytest.warns(UserWarning, match="by chance"):
        cms.tl.cellmentor(adata, "type", n_factors="estimate")
    assert adata.uns["cellmentor"]["rank"]["rank"] == 0
    assert adata.obsm["X_cellmentor"].shape[1] == 3
