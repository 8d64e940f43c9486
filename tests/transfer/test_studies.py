"""References of several studies, and of bulk profiles."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


def fitted(cells, label_key="cell_type", **options):
    return cms.tl.cellmentor(cells, label_key, n_iter=1, copy=True, **options).uns["cellmentor"]


@pytest.fixture
def both(islets):
    cells = ad.concat({"first": islets[0], "second": islets[1]}, label="study")
    cells.X, cells.obs["cell_type"] = cells.X.toarray().astype(np.float32), cells.obs["cell_type"].astype(str)
    return cells


def per_total(values, total=1e4):
    return values / values.sum(axis=1, keepdims=True) * total


def test_two_names_for_one_type_are_pointed_out(both):
    both.obs.loc[(both.obs["study"] == "second") & (both.obs["cell_type"] == "alpha"), "cell_type"] = "A cell"
    with pytest.warns(UserWarning, match="two names for one type: '(alpha' and 'A cell|A cell' and 'alpha)'"):
        fitted(both, batch_key="study")


def test_a_type_of_one_study_is_marked_and_takes_none_of_that_studys_cells(seed):
    """Two studies differ more than two of the types do, and only one of them has the second of those."""
    parameters = {"nGenes": 800, "batchCells": [300, 300], "batch.facLoc": 0.6, "de.prob": [0.01, 0.01, 0.2, 0.2]}
    cells = ad.concat(cms.datasets.simulate_cells(parameters, rng=seed))
    cells = cells[(cells.obs["cell_type"] != "Group2") | (cells.obs["batch"] == "Batch1")].copy()
    entry = fitted(cells, batch_key="batch")
    assert list(entry["classes"][~entry["held_out_by_batch"]]) == ["Group2"]
    in_first = ((cells.obs["cell_type"] == "Group1") & (cells.obs["batch"] == "Batch1")).sum()
    assert entry["confusion"][0, 0] >= 0.95 * in_first


@pytest.mark.parametrize("log", [np.log1p, lambda values: np.log2(1 + values)], ids=["log", "log2"])
def test_each_study_is_read_on_its_own_scale(both, log, refuses):
    expected, is_second = fitted(both, batch_key="study")["profiles"], (both.obs["study"] == "second").to_numpy()
    both.X[is_second] = log(per_total(both.X[is_second]))
    found = fitted(both, batch_key="study")["profiles"]
    for name in ("means", "library_sizes"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-3, atol=1e-3)
    with refuses(both, "log values in 100 of 250 rows.*batch_key"):
        fitted(both)
    both.obs["plate"] = np.arange(both.n_obs) % 2
    with refuses(both, "batch '0' are on no one scale"):
        fitted(both, batch_key="plate")


def test_a_small_study_of_logs_with_no_counts_behind_them_does_not_pass_for_linear(both, seed, refuses):
    both.X = per_total(both.X * np.random.default_rng(seed).uniform(0.3, 3, both.n_vars), 1e6).astype(np.float32)
    both.obs["study"] = np.where(np.arange(both.n_obs) % 20, "large", "small")
    expected, is_small = fitted(both, batch_key="study")["profiles"]["means"], (both.obs["study"] == "small").to_numpy()
    both.X[is_small] = np.log2(1 + both.X[is_small])
    with refuses(both, "log values in 13 of 250 rows"):
        fitted(both)
    np.testing.assert_allclose(fitted(both, batch_key="study", values="log2")["profiles"]["means"], expected, atol=1e-3)


def test_library_sizes_are_mean_totals_on_any_scale_and_at_any_depth(islets, seed):
    cells = islets[0].copy()
    totals = cells.to_df().sum(axis=1).groupby(cells.obs["cell_type"], observed=True).mean()
    entry = fitted(cells)
    totals = totals[entry["classes"]].to_numpy()
    np.testing.assert_allclose(entry["profiles"]["library_sizes"], totals, rtol=1e-4)
    shallow = cells[cells.obs["cell_type"].isin(["alpha", "beta"])].copy()
    shallow.X = np.random.default_rng(seed).binomial(shallow.X.toarray().astype(int), 0.3)
    joined = ad.concat([cells, shallow], label="study", index_unique="-")
    entry = fitted(joined, batch_key="study")
    ratios = (
        entry["profiles"]["library_sizes"]
        / cells.to_df().sum(axis=1).groupby(cells.obs["cell_type"], observed=True).mean()[entry["classes"]]
    )
    assert ratios.max() < 1.05 * ratios.min()


@pytest.mark.parametrize("n_replicates", [1, 6])
def test_bulk_profiles_label_cells(n_replicates):
    cells, query = cms.datasets.pancreas()
    types = cells.obs["cell_type"].astype(str)
    cells = cells[types.map(types.value_counts()) > 100]
    groups = [cells.obs["cell_type"].astype(str), np.arange(cells.n_obs) % (n_replicates + 1)]
    # Each replicate lacks another share of the cells.
    parts = cells.to_df().groupby(groups).sum()
    sums = (parts.groupby(level=0).transform("sum") - parts).drop(0, level=1)
    bulk = ad.AnnData(
        sums.to_numpy(), pd.DataFrame({"type": sums.index.get_level_values(0)}, map(str, range(len(sums)))), cells.var
    )
    query = query[query.obs["cell_type"].isin(bulk.obs["type"])].copy()
    cms.tl.cellmentor(bulk, "type", n_iter=1)
    cms.tl.project(query, bulk)
    assert np.mean(query.obs["cellmentor_label"].astype(str) == query.obs["cell_type"].astype(str)) > 0.9


def test_the_id_covers_the_names_and_the_profiles(islet_reference):
    options = {"mask_var": np.arange(islet_reference.n_vars) < 300}
    first, again = fitted(islet_reference, **options), fitted(islet_reference, **options)
    islet_reference.obs["cell_type"] = islet_reference.obs["cell_type"].cat.rename_categories({"beta": "beta cell"})
    renamed = fitted(islet_reference, **options)
    np.testing.assert_array_equal(renamed["W"], first["W"])
    assert again["id"] == first["id"] != renamed["id"]
