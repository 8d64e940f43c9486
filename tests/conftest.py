import os
import warnings
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from scipy import sparse

import cellmentor_sc as cms

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ISLET_TYPES = ["acinar", "alpha", "beta", "delta", "ductal"]


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data, with cells/, cohorts/ and files/ inside."""
    if not os.environ.get("CELLMENTOR_DATA"):
        pytest.skip("needs real data: set CELLMENTOR_DATA to its folder")
    return Path(os.environ["CELLMENTOR_DATA"]).resolve()


@pytest.fixture(scope="session")
def seed():
    """The seed of every test that draws random numbers. Each must pass with any `CELLMENTOR_TEST_SEED`."""
    return int(os.environ.get("CELLMENTOR_TEST_SEED", "0"))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def islets():
    """Real counts, small enough to fit in a blink: 150 reference and 100 query cells of five types, on 600 genes.

    Shared by all tests, like `islet_model`: change only the copies that the fixtures below give.
    """
    reference, query = cms.datasets.pancreas()
    genes = np.sort(np.argsort(-reference.X.getnnz(axis=0), kind="stable")[:600])

    def cut(adata, per_type):
        obs = adata.obs[adata.obs["cell_type"].isin(ISLET_TYPES)]
        return adata[obs.groupby("cell_type", observed=True).head(per_type).index, genes].copy()

    return cut(reference, 30), cut(query, 20)


@pytest.fixture(scope="session")
def islet_model(islets):
    return cms.tl.cellmentor(islets[0], "cell_type", copy=True)


@pytest.fixture
def islet_reference(islets):
    return islets[0].copy()


@pytest.fixture
def islet_query(islets):
    return islets[1].copy()


@pytest.fixture
def islet_projected(islets, islet_model):
    return cms.tl.project(islets[1], islet_model, copy=True)


@pytest.fixture(scope="session")
def mislabelled(islets):
    adata = islets[0].copy()
    adata.obs.loc[adata.obs_names[adata.obs["cell_type"] == "acinar"][:2], "cell_type"] = "beta"
    return adata


@pytest.fixture
def counts(mislabelled):
    """The reference, with two wrong labels for the audit to find."""
    return mislabelled.copy()


def _snapshot(value):
    if sparse.issparse(value):
        return [value.format, value.data.copy(), value.indices.copy(), value.indptr.copy()]
    if isinstance(value, pd.DataFrame):
        return {name: list(map(repr, column)) for name, column in value.reset_index().items()}
    if hasattr(value, "keys"):
        return {key: _snapshot(value[key]) for key in value}
    return np.array(value) if isinstance(value, np.ndarray) else value


@pytest.fixture(scope="session")
def unchanged():
    """A context that checks that some slots of an AnnData, by default all, are after it as they were before."""

    @contextmanager
    def check(adata, slots=("X", "layers", "obs", "var", "obsm", "varm", "uns")):
        before = {slot: _snapshot(getattr(adata, slot)) for slot in slots}
        yield
        np.testing.assert_equal({slot: _snapshot(getattr(adata, slot)) for slot in slots}, before)

    return check


@pytest.fixture(scope="session")
def refuses(unchanged):
    """A context that expects an error with some words, and the AnnData as it was."""

    @contextmanager
    def check(adata, match):
        with unchanged(adata), pytest.raises((ValueError, KeyError, TypeError), match=match):
            yield

    return check


@pytest.fixture(scope="session")
def quietly():
    """A context for calls to other libraries, whose warnings differ between their releases."""
    return lambda: warnings.catch_warnings(action="ignore")
