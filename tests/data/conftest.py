"""Forms of input are crossed with the one reader. Each public function is then shown to go through it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms
from cellmentor_sc._arguments import Matrix
from cellmentor_sc._data.matrix.sample import shuffled_cells


@dataclass(frozen=True)
class Reader:
    """The one reader, or a public function that calls it, with its result as a table by cell or by gene."""

    name: str
    model: object

    def __call__(self, adata, **options):
        return getattr(self, self.name)(adata, **options)

    def matrix(self, adata, n_jobs=None, **options):
        """Each cell's share of each gene, as the reader hands them to every fit."""
        sample = shuffled_cells(adata, 0, Matrix(**options), None, n_jobs)
        linear = sample.read().toarray()
        shares = linear / linear.sum(axis=1, keepdims=True)
        return pd.DataFrame(np.log1p(1e4 * shares), adata.obs_names[sample.rows], sample.cells.genes)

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
        assert list(found.columns) == list(expected.columns)
        np.testing.assert_allclose(found.loc[list(expected.index)], expected, rtol=0, atol=tolerance)


FUNCTIONS = ["marker_genes", "estimate_rank", "cellmentor", "project", "audit_labels"]


@pytest.fixture(scope="module")
def reader(request):
    """The one reader. A test that names functions, with `indirect=True`, gets those instead."""
    name = getattr(request, "param", "matrix")
    return Reader(name, request.getfixturevalue("islet_model") if name == "project" else None)


@pytest.fixture(scope="module", params=FUNCTIONS)
def function(request, islet_model):
    """Each public function that reads cells."""
    return Reader(request.param, islet_model)


@pytest.fixture(scope="module")
def usual(function, mislabelled):
    """What a `function` makes of `counts`."""
    return function(mislabelled.copy())


@pytest.fixture
def expected(reader, mislabelled):
    """What a `reader` makes of `counts`."""
    return reader(mislabelled.copy())
