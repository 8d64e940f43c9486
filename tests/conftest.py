import os
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Reader:
    """A public function that reads cells, with its result as a table of numbers, by cell or gene where it has them."""

    name: str
    model: object

    def __call__(self, adata, **options):
        return getattr(self, self.name)(adata, **options)

    def marker_genes(self, adata, **options):
        cms.pp.marker_genes(adata, "cell_type", **options)
        names = adata.var[options["gene_symbols"]] if "gene_symbols" in options else adata.var_names
        return pd.DataFrame({"is_marker": 1.0}, index=sorted(set(names[adata.var["cellmentor_gene"].to_numpy()])))

    def estimate_rank(self, adata, **options):
        cms.pp.estimate_rank(adata, **options)
        found = adata.uns["cellmentor_rank"]
        return pd.DataFrame({"rank": found["rank"], "eigenvalue": np.log(found["eigenvalues"][:20])})

    def cellmentor(self, adata, **options):
        cms.tl.cellmentor(adata, "cell_type", **options)
        return self._by_cell(adata, adata.obsm["X_cellmentor"] / adata.obsm["X_cellmentor"].max())

    def project(self, adata, **options):
        cms.tl.project(adata, self.model, **options)
        factors = adata.obsm["X_cellmentor"] / self.model.obsm["X_cellmentor"].max()
        return self._by_cell(adata, np.column_stack([factors, adata.obsm["cellmentor_probabilities"]])).assign(
            label=adata.obs["cellmentor_label"].cat.codes, novelty=adata.obs["cellmentor_novelty"]
        )

    def audit_labels(self, adata, **options):
        doubted = cms.tl.audit_labels(adata, "cell_type", max_probability=1, **options)
        assert len(doubted), "the reference of these tests has a wrong label"
        return doubted[["given_probability", "suggested_probability"]]

    @staticmethod
    def _by_cell(adata, values):
        return pd.DataFrame(values, index=adata.obs_names)

    @staticmethod
    def assert_same(found, expected, tolerance=2e-3):
        """Compare two results. Logs in float32 move the seventh digit of a value, and a fit carries that further."""
        assert sorted(map(str, found.index)) == sorted(map(str, expected.index))
        np.testing.assert_allclose(found.loc[list(expected.index)], expected, rtol=0, atol=tolerance)


READERS = ["marker_genes", "estimate_rank", "cellmentor", "project", "audit_labels"]


@pytest.fixture(scope="module", params=READERS)
def reader(request, islet_model):
    return Reader(request.param, islet_model)


@pytest.fixture(scope="session")
def mislabelled(islets):
    adata = islets[0].copy()
    adata.obs.loc[adata.obs_names[adata.obs["cell_type"] == "acinar"][:2], "cell_type"] = "beta"
    return adata


@pytest.fixture
def counts(mislabelled):
    """What a `reader` is given: the reference, with two wrong labels for the audit to find."""
    return mislabelled.copy()


@pytest.fixture(scope="module")
def expected(reader, mislabelled):
    """What a `reader` makes of `counts`."""
    return reader(mislabelled.copy())


@pytest.fixture(scope="session")
def quietly():
    """A context for calls to other libraries, whose warnings differ between their releases."""
    return lambda: warnings.catch_warnings(action="ignore")
