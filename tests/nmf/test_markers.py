import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import cellmentor_sc as cms
from cellmentor_sc._data.classes import Classes
from cellmentor_sc._nmf.markers import gene_scores, markers_per_pair, median_markers
from cellmentor_sc._nmf.normalisation import Normalisation


def test_median_markers_follow_the_published_rule():
    logs, classes = np.random.default_rng(0).random((44, 2000)), Classes(np.arange(44) % 4, 4)
    medians = pd.DataFrame(logs).groupby(classes.codes).median().to_numpy()
    pairs = [(first, second) for first in range(4) for second in range(4) if first != second]
    expected = {gene for first, second in pairs for gene in np.argsort(medians[second] - medians[first])[:222]}
    assert markers_per_pair(4) == 222
    assert set(np.flatnonzero(median_markers(sparse.csr_matrix(logs), classes))) == expected


def test_batch_key_keeps_out_genes_that_follow_the_donor():
    rng = np.random.default_rng(0)
    is_b = np.arange(600) >= 300
    in_second = rng.random(600) < np.where(is_b, 0.85, 0.15)
    means = np.full((600, 3000), 2.0)
    means[np.ix_(is_b, range(400))] *= 1.6
    means[np.ix_(~is_b, range(400, 800))] *= 1.6
    means[np.ix_(in_second, range(800, 900))] *= 6
    adata = AnnData(rng.poisson(means).astype(np.float32))
    adata.obs["type"], adata.obs["donor"] = np.where(is_b, "b", "a"), np.where(in_second, "2", "1")

    def donor_genes(**options):
        return cms.pp.marker_genes(adata, "type", copy=True, **options).var["cellmentor_gene"].iloc[800:900].sum()

    assert (donor_genes(), donor_genes(batch_key="donor")) == (100, 0)


def test_preparation_is_the_published_rms_scaling():
    counts = np.random.default_rng(0).poisson(1, (20, 50)).astype(np.float32)
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    normalised = Normalisation(1e4, np.ones(50), np.sqrt(49))(sparse.csr_matrix(counts))
    np.testing.assert_allclose(
        normalised.toarray(), logs / np.sqrt((logs**2).sum(axis=1, keepdims=True) / 49), rtol=1e-5
    )


def test_a_gene_that_leads_every_factor_names_none():
    basis = np.vstack([np.full(3, 5.0), np.eye(3)])
    assert gene_scores(basis, np.ones(3)).argmax(axis=0).tolist() == [1, 2, 3]
