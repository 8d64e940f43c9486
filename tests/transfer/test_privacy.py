"""A model is made to be shared, so no cell's values may be read from it."""

import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


def rows_over_genes(entry):
    """Yield every stored vector that has a value for each gene, under the genes' names."""
    names = {len(entry[key]): entry[key] for key in ("genes", "profile_genes")}
    for part in (entry, *(value for value in entry.values() if isinstance(value, dict))):
        for value in part.values():
            if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim == 2:
                table = value if value.shape[1] in names else value.T
                yield from (pd.Series(row, names[len(row)]) for row in table if len(row) in names)


def test_no_stored_array_grows_with_the_cells():
    def shapes(value):
        return {key: shapes(part) for key, part in value.items()} if isinstance(value, dict) else np.shape(value)

    cells = cms.datasets.pancreas()[0][:, :300]
    cells = cells[cells.obs["cell_type"].isin(["alpha", "beta"])]
    options = {"mask_var": np.ones(300, dtype=bool), "n_iter": 1, "copy": True}
    half, whole = (cms.tl.cellmentor(part, "cell_type", **options).uns["cellmentor"] for part in (cells[::2], cells))
    assert shapes(half) == shapes(whole)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_type_of_one_cell_does_not_give_that_cell_away(seed):
    cells = cms.datasets.pancreas()[0]
    is_kept = cells.obs["cell_type"].isin(["alpha", "beta", "ductal"]).to_numpy()
    lone = np.random.default_rng(seed).choice(np.flatnonzero(cells.obs["cell_type"] == "endothelial"))
    is_kept[lone] = True
    entry = cms.tl.cellmentor(cells[is_kept], "cell_type", copy=True).uns["cellmentor"]
    counts = pd.Series(cells.X[lone].toarray().ravel(), cells.var_names)
    rows = list(rows_over_genes(entry))
    assert len(rows) > 40
    for row in rows:
        own = counts[row.index]
        assert not row.corr(np.log1p(own)) > 0.9
        assert np.mean((row > 0) == (own > 0)) < 0.95
