"""Cells to time, in any number: Kang's blood if CELLMENTOR_DATA is set, or else the packaged pancreas."""

import os

import anndata as ad
import numpy as np
import pandas as pd
from _studies import read_study
from scipy import sparse

import cellmentor_sc as cms

KEPT_COUNTS = 0.8
LACKED_GENES = 0.03


def studies() -> tuple[str, ad.AnnData, ad.AnnData]:
    """Return the name of the data, a reference and a query."""
    if os.environ.get("CELLMENTOR_DATA"):
        return "Kang's blood", read_study("pbmc_kang_ctrl"), read_study("pbmc_kang_stim")
    reference, query = cms.datasets.pancreas()
    return "the packaged pancreas, resampled", resampled(reference, 6000, seed=1), resampled(query, 7000, seed=2)


def resampled(study: ad.AnnData, n_cells: int, n_subtypes: int = 1, seed: int = 0) -> ad.AnnData:
    """Draw cells and thin their counts. Each `subtype` is of one common `cell_type`, and lacks genes of its own."""
    rng, types = np.random.default_rng(seed), study.obs["cell_type"]
    rows, subtypes = rng.integers(study.n_obs, size=n_cells), rng.integers(n_subtypes, size=n_cells)
    if n_subtypes > 1:
        common = sorted(types.value_counts().index[:5])
        for at, name in enumerate(common):
            is_own = subtypes % len(common) == at
            rows[is_own] = rng.choice(np.flatnonzero(types == name), is_own.sum())
    kept = KEPT_COUNTS * (np.random.default_rng(0).random((n_subtypes, study.n_vars)) > LACKED_GENES)
    counts = sparse.csr_matrix(study.X, dtype=np.float32)[rows]
    counts.data[:] = rng.binomial(
        counts.data.astype(int), kept[subtypes.repeat(np.diff(counts.indptr)), counts.indices]
    )
    counts.eliminate_zeros()
    obs = {
        "cell_type": types.array[rows],
        "subtype": pd.Categorical.from_codes(subtypes, [*map(str, range(n_subtypes))]),
    }
    return ad.AnnData(counts, pd.DataFrame(obs, pd.RangeIndex(n_cells).astype(str)), study.var[[]])
