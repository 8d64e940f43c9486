"""A model is made to be shared, so no cell's values may be read from it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms
from cellmentor_sc._transfer.adata.format import MODEL_FORMAT

# Written by release 0.2.0 from `few_cells`, with `n_factors=8`. It must never be written again.
FORMAT_2 = Path(__file__).with_name("model_format_2_small_types.h5")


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


@pytest.fixture(scope="module")
def few_cells():
    cells = cms.datasets.pancreas()[0]
    sizes = (
        cells.obs["cell_type"]
        .astype(str)
        .map({"alpha": 60, "ductal": 60, "endothelial": 60, "t_cell": 2, "schwann": 4})
    )
    return cells[cells.obs.groupby("cell_type", observed=True).cumcount() < sizes].copy()[:, ::8].copy()


def counts_of(cells):
    return pd.DataFrame(cells.X.toarray(), cells.obs_names, cells.var_names)


def logs_of(cells):
    counts = counts_of(cells)
    return np.log1p(counts.div(counts.sum(axis=1), axis=0) * 1e4)


def leaks(entry, cells):
    """Return the ways in which an entry gives some cells away."""
    logs, found = logs_of(cells), set()
    mean = logs.mean()
    for row in rows_over_genes(entry):
        own = mean[row.index]
        if any(
            np.isclose(row, exact, rtol=0.01, atol=0)[own > 0].mean() > 0.5
            for exact in (own, np.expm1(logs).mean()[row.index] / 1e4)
        ):
            found.add("exact mean")
        if np.mean((row > 0) == (own > 0)) > 0.95:
            found.add("genes shown")
        if row.std() and row.corr(own) > 0.9:
            found.add("close to the mean")
    residuals = (logs - mean)[entry["profile_genes"]].to_numpy()
    within_axes = np.linalg.norm(residuals @ np.linalg.qr(entry["profiles"]["covariation"])[0], axis=1)
    if (within_axes > 0.7 * np.linalg.norm(residuals, axis=1)).any():
        found.add("a cell is an axis")
    return found


@pytest.mark.parametrize("name", ["t_cell", "schwann"])
def test_a_small_type_is_not_in_a_fit_nor_in_an_old_file_that_was_written_again(few_cells, name, tmp_path):
    small, old = few_cells[few_cells.obs["cell_type"] == name], cms.read_model(FORMAT_2)
    assert leaks(old.content, small) >= {"exact mean", "genes shown", "close to the mean"}
    cms.write_model(old, tmp_path / "model.h5")
    for entry in (
        cms.read_model(tmp_path / "model.h5").content,
        cms.tl.cellmentor(few_cells, "cell_type", n_factors=8, copy=True).uns["cellmentor"],
    ):
        assert not leaks(entry, small)
        labels = cms.tl.project(small, cms.StoredModel("cellmentor", "cellmentor", entry), copy=True).obs
        assert (labels["cellmentor_best_match"] == name).all()


def test_a_gene_that_one_cell_of_a_type_shows_does_not_tell_which(few_cells):
    entry = cms.tl.cellmentor(few_cells, "cell_type", n_iter=1, copy=True).uns["cellmentor"]
    counts = counts_of(few_cells[few_cells.obs["cell_type"] == "alpha", entry["profile_genes"]])
    shares = entry["profiles"]["shares"][list(entry["classes"]).index("alpha"), (counts > 0).sum() == 1]
    assert len(shares) > 20
    assert np.isclose(shares, np.median(shares), rtol=1e-5, atol=0).mean() > 0.9


def test_the_difference_of_two_models_does_not_give_a_few_added_cells_away(islet_model, islet_query):
    types = islet_query.obs["cell_type"].astype(str)
    study = islet_query[(types != "delta") | (types.groupby(types).cumcount() < 2)].copy()
    other = islet_query[(types != "delta") | (types.groupby(types).cumcount(ascending=False) < 2)].copy()
    first, second = (cms.tl.extend_model(islet_model, cells, "cell_type").content for cells in (study, other))
    np.testing.assert_allclose(first["profiles"]["means"], second["profiles"]["means"], atol=1e-5)


def test_a_gene_that_one_cell_shows_does_not_place_that_cell_on_the_axes(few_cells):
    n_cells = (counts_of(few_cells) > 0).sum()
    cms.tl.cellmentor(fitted := few_cells.copy(), "cell_type", n_iter=1)
    for entry in (fitted.uns["cellmentor"], MODEL_FORMAT.updated(cms.read_model(FORMAT_2).content)):
        has_axes, shown = entry["profiles"]["covariation"].any(axis=1), n_cells[entry["profile_genes"]]
        assert (shown == 1).sum() > 5
        assert not has_axes[shown == 1].any()
        assert has_axes[shown > 20].mean() > 0.9
