import numpy as np
import pytest

import cellmentor_sc as cms

SMALL = {"nGenes": 300, "batchCells": [200, 200]}
NO_EFFECTS = SMALL | {"batch.facLoc": 0, "batch.facScale": 0, "de.prob": 0, "lib.scale": 0, "out.prob": 0}


def simulate(base=SMALL, **options):
    return cms.datasets.simulate_cells(base, **options)


@pytest.mark.parametrize("name", cms.datasets.splat_scenarios())
def test_every_scenario_gives_counts_in_two_halves(name):
    params = cms.datasets.splat_scenarios()[name] | {"nGenes": 20}
    reference, query = simulate(params)
    half = len(params["batchCells"]) // 2
    assert list(reference.obs["batch"].cat.categories) == [f"Batch{n + 1}" for n in range(half)]
    assert list(query.obs["batch"].cat.categories) == [f"Batch{half + n + 1}" for n in range(half)]
    assert reference.obs_names.intersection(query.obs_names).empty
    assert (query.X >= 0).all()
    assert (query.X % 1 == 0).all()
    shares = query.obs["cell_type"].value_counts(normalize=True, sort=False)
    np.testing.assert_allclose(shares, params["group.prob"], atol=0.05)


def test_a_scenario_by_name_has_its_published_size():
    assert [cells.shape for cells in simulate("two_batch_10")] == [(1000, 7500)] * 2


def test_the_seed_decides_the_counts_and_the_threads_do_not():
    params = SMALL | {"nGenes": 3000}
    first = simulate(params, n_jobs=1)[1].X
    np.testing.assert_array_equal(first, simulate(params, n_jobs=2)[1].X)
    assert (first != simulate(params, rng=1)[1].X).any()


def test_library_sizes_are_log_normal():
    sizes = np.log(simulate(SMALL | {"lib.loc": 10, "lib.scale": 0.5})[0].X.sum(axis=1))
    assert (sizes.mean(), sizes.std()) == pytest.approx((10, 0.5), abs=0.1)


def test_variance_follows_the_biological_coefficient_of_variation():
    counts = simulate(NO_EFFECTS | {"bcv.common": 0.4, "bcv.df": 1e6})[0].X
    counts = counts[:, counts.mean(axis=0) > 20]
    mean = counts.mean(axis=0)
    expected = mean + (mean * (0.4 + mean**-0.5)) ** 2
    assert np.mean(counts.var(axis=0, ddof=1) / expected) == pytest.approx(1, abs=0.04)


def test_a_group_changes_its_share_of_genes_in_the_direction_asked():
    groups = {"group.prob": [0.5, 0.5], "de.prob": [0.3, 0], "de.downProb": 1, "de.facLoc": 2, "de.facScale": 0.1}
    cells = simulate(NO_EFFECTS | groups)[0]
    first, second = (cells.X[cells.obs["cell_type"] == name].mean(axis=0) for name in ("Group1", "Group2"))
    change = np.log(first[second > 5] / second[second > 5])
    change -= np.median(change)
    assert np.mean(change < -1) == pytest.approx(0.3, abs=0.08)
    assert change.max() < 1


def test_dropout_belongs_to_its_batch():
    reference, query = simulate(NO_EFFECTS | {"dropout.mid": [-20, 5], "dropout.shape": -1})
    rates = reference.X.mean(axis=0)
    high = rates > 50
    assert (reference.X[:, high] > 0).all()
    assert np.mean(query.X[:, high] == 0) == pytest.approx(np.mean(1 / (1 + rates[high] / np.exp(5))), abs=0.02)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("two_batch_11", "'two_batch_11'` is not known.*'challenge'"),
        ({"n_genes": 5}, "no parameter 'n_genes'.*'nGenes'"),
        ({"batchCells": [100]}, "two batches"),
        ({"group.prob": [0.5, 0.2]}, "sum to 1, not 0.7"),
        ({"de.prob": [0.1, 0.2]}, "list of 4 such numbers, one for each group"),
        ({"nGenes": 10.5}, "whole number"),
        ({"lib.loc": "high"}, "must be a number"),
        ({"out.prob": 2}, "from 0 to 1"),
    ],
)
def test_bad_parameters_are_named(scenario, message):
    with pytest.raises(ValueError, match=message):
        simulate(scenario)
