from pathlib import Path

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import cellmentor_sc as cms

N_GENES = 400
FIRST, SECOND = slice(0, 40), slice(40, 80)


class Tissue:
    """Four types on 400 genes, of which the first forty and the next forty are the two activities."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        common = rng.lognormal(0, 1, N_GENES)
        common[:80] = rng.lognormal(0, 0.3, 80)
        self.means = common * np.where(rng.random((4, N_GENES)) < 0.15, rng.lognormal(0, 1.2, (4, N_GENES)), 1)

    def activity(self, n_cells):
        return self.rng.uniform(0.4, 1, n_cells) * (self.rng.random(n_cells) < 0.3)

    def cells(self, n_cells=800, *, first=0.0, second=0.0, kinds=None, soup=0.0, depth=3000, spread=0.6):
        kinds = self.rng.choice(4, n_cells, p=[0.5, 0.3, 0.15, 0.05]) if kinds is None else kinds
        obs = pd.DataFrame({"kind": kinds.astype(str), "first": first, "second": second}).rename(index=str)
        rates = self.means[kinds]
        rates[:, FIRST] *= 1 + 5 * obs[["first"]].to_numpy()
        rates[:, SECOND] *= 1 + 4 * obs[["second"]].to_numpy()
        rates /= rates.sum(axis=1, keepdims=True)
        rates += np.reshape(soup, (-1, 1)) * (rates.mean(axis=0) - rates)
        rates *= depth * self.rng.lognormal(0, spread, (n_cells, 1)) * self.rng.gamma(4, 1 / 4, rates.shape)
        counts = sparse.csr_matrix(self.rng.poisson(rates).astype(np.float32))
        return ad.AnnData(counts, obs, pd.DataFrame(index=[f"g{number}" for number in range(N_GENES)]))

    def active_cells(self, n_cells=800, **options):
        return self.cells(n_cells, first=self.activity(n_cells), second=self.activity(n_cells), **options)


@pytest.fixture
def tissue(seed):
    return Tissue(seed)


@pytest.fixture(scope="module")
def shared(seed):
    return cms.tl.programs(Tissue(seed).active_cells(), "kind", copy=True)


@pytest.fixture
def found(shared):
    return shared.copy()


def best_r(values, truths):
    """Return the correlation of each true column with its best match."""
    return np.corrcoef(np.transpose(truths), np.transpose(values))[: truths.shape[1], truths.shape[1] :].max(axis=1)


def assert_finds_both(adata):
    assert adata.obsm["X_programs"].shape == (adata.n_obs, 2)
    assert best_r(adata.obsm["X_programs"], adata.obs[["first", "second"]]).min() > 0.9


def test_planted_activities_are_found_with_their_genes(found):
    assert_finds_both(found)
    assert best_r(found.varm["programs"], np.eye(10, 2).repeat(40, axis=0)).min() > 0.9
    assert found.obsm["X_programs"].min() == found.varm["programs"].min() == 0
    np.testing.assert_allclose(np.quantile(found.obsm["X_programs"], 0.99, axis=0), 1, rtol=1e-4)
    assert list(found.uns["programs"]["stability"]) == [1, 1]


def test_another_seed_gives_the_same(found, seed):
    again = cms.tl.programs(found, "kind", rng=seed + 1, copy=True)
    assert best_r(again.obsm["X_programs"], found.obsm["X_programs"]).min() > 0.99


@pytest.mark.parametrize("nuisance", ["none", "shallow", "reads", "ambient", "doublets", "wrong labels"])
def test_noise_depth_and_mixtures_of_types_are_no_programs(tissue, nuisance):
    options = {
        "shallow": {"depth": 150, "spread": 1},
        "reads": {"depth": 1e5, "n_cells": 150},
        "ambient": {"soup": tissue.rng.uniform(0, 0.5, 800)},
    }
    cells = tissue.cells(**options.get(nuisance, {}))
    if nuisance == "doublets":
        cells.X = sparse.vstack([cells.X[:80] + cells.X[80:160], cells.X[80:]])
    if nuisance == "wrong labels":
        cells.obs.iloc[:80, 0] = "0"
    cms.tl.programs(cells, "kind")
    assert cells.obsm["X_programs"].shape == (cells.n_obs, 0)


def test_genes_that_follow_depth_are_no_program(tissue, caplog):
    shallowness = tissue.rng.random(800)
    cells = tissue.cells(first=shallowness, depth=2000 * 0.1 ** shallowness[:, None], spread=0.05)
    cms.tl.programs(cells, "kind")
    assert cells.obsm["X_programs"].shape[1] == 0
    assert "1 that followed sequencing depth" in caplog.text


@pytest.mark.parametrize("depth", [500, 3000])
def test_a_program_is_not_taken_for_depth_where_all_cells_are_equally_deep(tissue, depth):
    cells = cms.tl.programs(tissue.active_cells(depth=depth, spread=0), "kind", copy=True)
    assert cells.obsm["X_programs"].shape[1] == 2


def test_a_few_odd_cells_are_no_program(tissue):
    cells = tissue.cells(300, first=20.0 * (np.arange(300) < 5))
    assert cms.tl.programs(cells, "kind", copy=True).obsm["X_programs"].shape[1] == 0


def test_a_type_that_is_commoner_in_one_condition_leaves_the_response_whole(tissue):
    tissue.means[1] = tissue.means[0] * np.where(np.arange(N_GENES) >= 390, 4, 1)
    kinds = np.arange(800) % 2
    cells = tissue.cells(kinds=kinds, first=1.0 * (tissue.rng.random(800) < np.where(kinds, 0.85, 0.15)))
    cms.tl.programs(cells, "kind")
    assert best_r(cells.varm["programs"][:, :1], np.eye(10, 1).repeat(40, axis=0)) > 0.9


def test_cells_without_any_of_the_genes_get_no_usage(tissue):
    cells = tissue.active_cells(1200)
    cells.X = cells.X.toarray()
    cells.X[:700, :300] = 0
    cells.obs.iloc[:700, 0] = "other"
    cms.tl.programs(cells, "kind", mask_var=np.arange(N_GENES) < 300)
    assert not cells.obsm["X_programs"][:700].any()
    assert best_r(cells.obsm["X_programs"][700:], cells.obs[["first", "second"]][700:]).min() > 0.85


def test_a_program_that_crowds_out_all_other_genes_is_not_turned_round(tissue):
    tissue.means[:, FIRST] *= 6
    cells = cms.tl.programs(tissue.cells(first=tissue.activity(800)), "kind", copy=True)
    assert cells.obsm["X_programs"].shape[1] == 1
    assert best_r(cells.obsm["X_programs"], cells.obs[["first"]]) > 0.85


def test_one_type_is_enough(tissue):
    assert_finds_both(cms.tl.programs(tissue.active_cells(kinds=np.zeros(800, int)), "kind", copy=True))


def test_a_batch_is_a_program_unless_it_is_named(tissue):
    cells = tissue.cells(first=tissue.activity(800), second=np.arange(800) % 2)
    assert_finds_both(cms.tl.programs(cells, "kind", copy=True))
    cms.tl.programs(cells, "kind", batch_key="second")
    assert cells.obsm["X_programs"].shape[1] == 1
    assert best_r(cells.obsm["X_programs"], cells.obs[["first"]]) > 0.85


def test_cells_outside_the_sample_or_without_a_type_are_scored(found, caplog):
    found.obs["kind"] = np.where(np.arange(800) < 100, "Unknown", found.obs["kind"])
    found.X = sparse.diags((np.arange(800) < 799).astype(np.float32)) @ found.X
    cms.tl.programs(found, "kind", max_cells=500)
    assert f"a sample of {found.uns['programs']['params']['n_fitted_cells']} of 699" in caplog.text
    assert found.uns["programs"]["params"]["n_fitted_cells"] <= 500
    assert best_r(found.obsm["X_programs"][:100], found.obs[["first", "second"]][:100]).min() > 0.85
    assert not found.obsm["X_programs"][-1].any()


def test_scale_storage_order_and_threads_change_nothing(found, tmp_path):
    expected = cms.get.usage(found)
    logs, on_dask, turned = found.copy(), found.copy(), found[::-1, ::-1].copy()
    logs.X = np.log1p(found.X.toarray() * 1e4 / np.asarray(found.X.sum(axis=1)))
    on_dask.X = da.from_array(found.X.toarray(), chunks=(300, -1))
    found.write_h5ad(tmp_path / "cells.h5ad")
    for other in (logs, on_dask, turned, ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")):
        cms.tl.programs(other, "kind")
        pd.testing.assert_frame_equal(cms.get.usage(other).loc[expected.index], expected, atol=2e-3)
    for n_jobs in (1, 3):
        again = cms.tl.programs(found, "kind", n_jobs=n_jobs, copy=True)
        np.testing.assert_array_equal(again.obsm["X_programs"], expected)


@pytest.mark.filterwarnings("ignore:.*(zarr|Zarr)")
@pytest.mark.parametrize("is_active", [True, False])
def test_the_tables_survive_saving_also_when_empty(found, tissue, is_active, tmp_path):
    cells = found if is_active else cms.tl.programs(tissue.cells(), "kind", copy=True)
    genes = cms.get.factor_genes(cells, key="programs", n_genes=10)
    assert len(genes) == 20 * is_active
    for name, own in genes.groupby("source"):
        assert name.split()[1:] == list(own["target"][:3])
    cells.write_h5ad(tmp_path / "cells.h5ad")
    cells.write_zarr(tmp_path / "cells.zarr")
    for again in (ad.read_h5ad(tmp_path / "cells.h5ad"), ad.read_zarr(tmp_path / "cells.zarr")):
        pd.testing.assert_frame_equal(cms.get.factor_genes(again, n_genes=10), genes)
        np.testing.assert_array_equal(cms.get.usage(again), cells.obsm["X_programs"])
        assert cms.tl.aggregate_samples(again, "kind").n_vars == 4 + 2 * is_active


def test_other_cells_are_scored_on_a_references_programs(found, refuses):
    expected = found.obsm["X_programs"]
    alone = cms.tl.programs(found[:3], "kind", reference=found, copy=True)
    np.testing.assert_allclose(alone.obsm["X_programs"], expected[:3], atol=1e-6)

    extra = ad.AnnData(found.X[:, 100:] * 3, found.obs, found.var[100:].rename(index="other {}".format))
    wider = ad.concat([found, extra], axis=1, merge="first")
    cms.tl.programs(wider, "kind", reference=found)
    np.testing.assert_allclose(wider.obsm["X_programs"], expected, atol=1e-5)
    for genes in (slice(12, None), slice(320)):
        with pytest.warns(UserWarning, match="may be offset"):
            fewer = cms.tl.programs(found[:, genes], "kind", reference=found, copy=True)
        assert best_r(fewer.obsm["X_programs"], expected).min() > 0.9
    narrow = found[:, 35:].copy()
    with refuses(narrow, "too few to score"):
        cms.tl.programs(narrow, "kind", reference=found)


def test_a_program_of_genes_that_vary_little_is_found_and_noise_gives_none(seed):
    rng, n_cells = np.random.default_rng(seed), 1000
    rates = 0.3 * np.hstack([np.ones((n_cells, 500)), rng.gamma(0.5, 2, (n_cells, 2200))])
    cells = ad.AnnData(sparse.csr_matrix(rng.poisson(rates), dtype=np.float32))
    cells.var_names = [f"g{number}" for number in range(cells.n_vars)]
    cms.tl.programs(cells)
    assert (len(cells.uns["programs"]["names"]), len(cells.uns["programs"]["genes"])) == (0, 2000)

    is_active = rng.random(n_cells) < 0.25
    rates[is_active, :60] *= 2.7
    cells.X = sparse.csr_matrix(rng.poisson(rates), dtype=np.float32)
    cms.tl.programs(cells)
    assert cells.obsm["X_programs"].shape[1] == 1
    assert roc_auc_score(is_active, cells.obsm["X_programs"][:, 0]) > 0.97
    variable = cms.tl.programs(cells, mask_var=np.arange(cells.n_vars) >= 500, copy=True)
    assert variable.obsm["X_programs"].shape[1] == 0


def test_without_labels_what_the_labels_hide_is_found(tissue):
    first = 1.0 * (np.arange(800) % 3 == 0)
    cells = tissue.cells(kinds=np.zeros(800, int), first=first)
    assert cms.tl.programs(cells, "first", copy=True).obsm["X_programs"].shape[1] == 0
    cms.tl.programs(cells)
    assert best_r(cells.obsm["X_programs"], first[:, None]) > 0.9


def test_programs_travel_in_a_file(found, tmp_path, refuses):
    path, expected = tmp_path / "programs.h5", cms.get.usage(found)
    cms.write_model(found, path)
    stored = cms.read_model(path)
    assert all(name in " ".join(repr(stored).split()) for name in expected.columns)
    pd.testing.assert_frame_equal(cms.get.factor_genes(stored), cms.get.factor_genes(found))
    for reference in (stored, path, str(path)):
        again = cms.tl.programs(ad.AnnData(found.X, var=found.var), reference=reference, copy=True)
        np.testing.assert_allclose(cms.get.usage(again), expected, atol=1e-6)
    with refuses(found, "but this is a .* programs"):
        cms.tl.apply_tree(found, stored)


def test_beside_a_model_programs_are_saved_only_by_their_key(found, islet_model, tmp_path, refuses):
    path = tmp_path / "saved.h5"
    found.uns["cellmentor"] = islet_model.uns["cellmentor"]
    cms.write_model(found, path, key="programs")
    assert cms.read_model(path).kind == "programs"
    cms.write_model(found, path)
    with refuses(found, "but this is a CellMentor model"):
        cms.tl.programs(found, reference=path)


def test_a_record_with_genes_outside_its_total_is_refused(found):
    found.uns["programs"]["genes"][0] = "other"
    with pytest.raises(ValueError, match="not among its 'total_genes'"):
        cms.get.usage(found)


def test_usage_that_cannot_be_adjusted_for_other_names_of_types_says_so(found):
    found.obs = found.obs.assign(named="type " + found.obs["kind"].astype(str), sample=np.arange(found.n_obs) % 4)
    other = cms.tl.programs(found, "named", reference=found, copy=True)
    with pytest.warns(UserWarning, match="not learned on 'type 0'.*may follow the shares"):
        cms.tl.aggregate_samples(other, "sample")


def test_genes_are_matched_under_their_other_names(found):
    found.var_names = ["RACK1", *found.var_names[1:]]
    cms.tl.programs(found, "kind", n_starts=2)
    older = found.copy()
    older.var_names = ["GNB2L1", *found.var_names[1:]]
    cms.tl.programs(older, reference=found)
    np.testing.assert_allclose(older.obsm["X_programs"], found.obsm["X_programs"], atol=1e-6)


@pytest.mark.parametrize("platform", ["same", "other"])
def test_bulk_samples_are_scored_by_their_activity(tissue, platform):
    cells, levels = cms.tl.programs(tissue.active_cells(depth=500), "kind", copy=True), tissue.rng.random((30, 2))
    sums = []
    for first, second in 0.5 * levels:
        kinds = tissue.rng.choice(4, 100, p=tissue.rng.dirichlet([10, 6, 3, 1]))
        sums.append(np.ravel(tissue.cells(100, kinds=kinds, first=first, second=second).X.sum(axis=0)))
    factors = np.ones(N_GENES)
    if platform == "other":
        factors = tissue.rng.lognormal(0, 0.5, N_GENES) * np.where(np.arange(N_GENES) < 80, 0.3, 1)
    bulk = ad.AnnData(np.array(sums * factors, dtype=np.float32), var=cells.var)
    cms.tl.programs(bulk, reference=cells)
    assert best_r(bulk.obsm["X_programs"], levels).min() > 0.85


def test_nothing_stored_depends_on_a_small_type(found):
    found.obs["kind"] = np.where(np.arange(800) < 9, "rare", found.obs["kind"])
    with_them, without = (cms.tl.programs(cells, "kind", n_starts=2, copy=True) for cells in (found, found[9:]))
    np.testing.assert_equal(with_them.uns["programs"], without.uns["programs"])
    assert with_them.obsm["X_programs"][:9].any()


def test_the_means_that_are_stored_are_too_coarse_to_solve_for_counts(found):
    record = found.uns["programs"]
    steps = record["resting_profiles"] * 2 * np.sqrt(record["type_sizes"])[:, None]
    np.testing.assert_allclose(steps, steps.round(), atol=1e-6)
    assert len(set(record["total_shares"])) < 100


def test_programs_of_release_0_2_open_and_lose_their_small_type_when_passed_on(tmp_path):
    old = ad.read_h5ad(Path(__file__).with_name("programs_0_2.h5ad"))
    expected = cms.get.usage(old)
    again = cms.tl.programs(old, "kind", reference=old, copy=True)
    pd.testing.assert_frame_equal(cms.get.usage(again), expected, atol=1e-5)
    cms.write_model(old, tmp_path / "programs.h5")
    stored = cms.read_model(tmp_path / "programs.h5")
    assert list(old.uns["programs"]["types"]) == ["0", "1", "pair"]
    assert list(stored.content["types"]) == list(again.uns["programs"]["types"]) == ["0", "1"]
    assert best_r(cms.tl.programs(old, reference=stored, copy=True).obsm["X_programs"], expected).min() > 0.99
    del old.uns["programs"]["params"]["n_fitted_cells"]
    with pytest.raises(ValueError, match="give their cells away"):
        cms.write_model(old, tmp_path / "programs.h5")


def patients(tissue, n_patients=24):
    """Every second patient has far more of type 0, which alone runs the first activity, and more of the second."""
    patient = np.arange(n_patients).repeat(100)
    is_ill, n_cells = patient % 2 == 1, len(patient)
    kinds = np.where(tissue.rng.random(n_cells) < np.where(is_ill, 0.7, 0.25), 0, tissue.rng.integers(1, 4, n_cells))
    second = tissue.rng.uniform(0.4, 1, n_cells) * (tissue.rng.random(n_cells) < np.where(is_ill, 0.6, 0.1))
    cells = tissue.cells(n_cells, kinds=kinds, first=tissue.activity(n_cells) * (kinds == 0), second=second)
    cells.obs = cells.obs.assign(patient=patient, is_ill=is_ill)
    return cells


def test_a_change_in_the_mix_of_types_is_no_change_in_a_program(tissue):
    cells = cms.tl.programs(patients(tissue), "kind", copy=True)
    samples = cms.tl.aggregate_samples(cells, "patient")
    assert list(samples.var["kind"]) == ["share"] * 4 + ["program"] * 2
    usage = cms.get.usage(cells)
    first, second = (usage.corrwith(cells.obs[name]).idxmax() for name in ("first", "second"))

    def fold_changes(table, is_ill):
        return table[is_ill].mean() / table[~is_ill].mean()

    adjusted = fold_changes(samples.to_df()[[first, second]], samples.obs["is_ill"])
    assert fold_changes(usage, cells.obs["is_ill"])[first] > 1.4
    assert adjusted[first] < 1.2
    assert adjusted[second] > 2


def test_a_tree_on_programs_is_applied_only_to_the_same_programs(tissue, refuses):
    cells, later = cms.tl.programs(patients(tissue), "kind", copy=True), patients(tissue, 10)
    samples = cms.tl.aggregate_samples(cells, "patient")
    cms.tl.vis_split(samples, mask_var=(samples.var["kind"] == "program").to_numpy())
    cms.tl.grow_tree(samples, n_leaves=2)
    cms.tl.programs(later, "kind", reference=cells)
    placed = cms.tl.apply_tree(cms.tl.aggregate_samples(later, "patient"), samples, scaling="stored", copy=True)
    assert cms.tl.compare_groups(placed, "vis_split", "is_ill").ari == 1

    other = cms.tl.aggregate_samples(cms.tl.programs(later, "kind", copy=True), "patient")
    with refuses(other, "not aggregated from"):
        cms.tl.apply_tree(other, samples)


def test_cells_are_split_on_named_programs(found, tissue, refuses):
    cms.tl.vis_split(found, use_rep="X_programs")
    assert list(cms.tl.node_pca(found, "root").loadings.index) == list(found.uns["programs"]["names"])
    cms.tl.grow_tree(found, n_leaves=2)
    other = cms.tl.programs(tissue.active_cells(600), "kind", copy=True)
    with refuses(other, "reference="):
        cms.tl.apply_tree(other, found)
    cms.tl.programs(other, "kind", reference=found)
    cms.tl.apply_tree(other, found)
    assert other.obs["vis_split"].nunique() == 2


def test_bad_calls_are_refused(found, refuses):
    found.obs["none"], found.obsm["X_pca"] = "Unknown", np.ones((800, 2))
    for options, words in [
        ({"label_key": "kinds"}, "Did you mean 'kind'"),
        ({"label_key": "none"}, "0 cells with a type"),
        ({"max_cells": 35}, "at least 40"),
        ({"reference": 5}, "result of `cms.read_model"),
        ({"n_starts": 1}, "from 2 to 200"),
        ({"max_cells": 5}, "max_cells"),
        ({"mask_var": np.arange(N_GENES) < 8}, "Only 8 genes"),
        ({"key_added": "pca"}, "no record"),
        ({"reference": ad.AnnData(found.X)}, "Run `cms.tl.programs` first"),
        ({"reference": found, "batch_key": "kind"}, "nothing is learned"),
    ]:
        with refuses(found, words):
            cms.tl.programs(found, **{"label_key": "kind", **options})


def test_a_lost_record_is_named(found):
    joined = ad.concat([found[:400], found[400:]])
    with pytest.raises(KeyError, match="concat"):
        cms.get.usage(joined, key="programs")
    with pytest.warns(UserWarning, match="concat"):
        assert cms.tl.aggregate_samples(joined, "kind", label_key="kind").n_vars == 4
    assert_finds_both(cms.tl.programs(joined, "kind", copy=True))


def test_interferon_is_found_and_no_usage_moves_against_its_genes(real_data, seed):
    studies = [ad.read_h5ad(real_data / "cells" / f"pbmc_kang_{name}.h5ad") for name in ("ctrl", "stim")]
    cells = ad.concat(studies, index_unique="-")
    cms.tl.programs(cells, "cell_type", max_cells=4000, n_starts=5, rng=seed)
    usage, is_treated = cms.get.usage(cells), cells.obs["batch"] == "stim"
    assert "ISG15" in set(cms.get.factor_genes(cells, 1, n_genes=10)["target"])
    assert roc_auc_score(is_treated, usage.iloc[:, 0]) > 0.92

    def changes(table):
        means = table.groupby([is_treated, cells.obs["cell_type"]], observed=True).mean()
        return (means.loc[True] - means.loc[False]).to_numpy()

    record = cells.uns["programs"]
    shares = cells[:, record["genes"]].X.multiply(1 / cells.X.sum(axis=1))
    of_genes = changes(pd.DataFrame(shares @ (record["weights"] * record["gene_scales"][:, None]), cells.obs_names))
    is_clear = np.abs(changes(usage)) > 0.05
    assert is_clear.sum() > 20
    assert (np.sign(of_genes) == np.sign(changes(usage)))[is_clear].all()
