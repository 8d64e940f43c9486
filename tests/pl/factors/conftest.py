import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

TYPES = ["CD4+/CD25 T Reg", "γδ T", r"$\x$", "<b>", "_rare"]
GENES = [f"$m{kind}_{number}$" for kind in range(5) for number in range(20)] + [f"g{number}" for number in range(60)]


def simulate(n_each, seed):
    """Five types, with twenty markers each."""
    codes = np.repeat(range(5), n_each)
    rates = np.hstack([0.3 + 6 * np.repeat(np.eye(5), 20, axis=1), np.full((5, 60), 2)])
    obs = pd.DataFrame({"$kind$": pd.Categorical.from_codes(codes, TYPES)}, index=map(str, range(len(codes))))
    counts = np.random.default_rng(seed).poisson(rates[codes]).astype(np.float32)
    return ad.AnnData(counts, obs=obs, var=pd.DataFrame(index=GENES))


@pytest.fixture(scope="session")
def fitted_pair():
    reference, query = simulate(60, 0), simulate(20, 1)
    cms.tl.cellmentor(reference, "$kind$", n_factors=7)
    cms.pp.estimate_rank(reference)
    cms.tl.project(query, reference)
    return reference, query


@pytest.fixture
def reference(fitted_pair):
    return fitted_pair[0].copy()


@pytest.fixture
def query(fitted_pair):
    return fitted_pair[1].copy()


@pytest.fixture
def unfitted():
    return simulate(60, 0)
