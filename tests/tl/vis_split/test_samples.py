"""From cells to patients to a tree, and on to a second cohort."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms

SURVIVAL = {"time_key": "months", "event_key": "died"}


def patients_cells(cells, model, seed):
    """Draw 60 cells for each of 40 patients. Every second one is rich in type z, and dies sooner."""
    rng = np.random.default_rng(seed)
    is_rich = np.arange(40) % 2 == 1
    patients = pd.DataFrame({"is_rich": is_rich, "months": rng.exponential(np.where(is_rich, 10, 60)), "died": True})
    odds = [np.where(cells.obs["kind"] == "z", 12 if rich else 0.4, 1) for rich in is_rich]
    rows = np.concatenate([rng.choice(cells.n_obs, 60, p=chances / chances.sum()) for chances in odds])
    obs = patients.rename_axis("patient").reset_index().iloc[np.arange(2400) // 60]
    obs = obs.assign(patient=[f"{seed}-{number}" for number in obs["patient"]]).set_axis(np.arange(2400).astype(str))
    return cms.tl.project(ad.AnnData(cells.X[rows], obs, cells.var[[]]), model, copy=True)


def patients(cells, model, seed):
    return cms.tl.aggregate_samples(patients_cells(cells, model, seed), "patient")


@pytest.fixture
def model(cells):
    return cms.tl.cellmentor(cells, "kind", n_factors=4, copy=True)


@pytest.fixture
def first(cells, model):
    samples = patients(cells, model, 0)
    cms.tl.vis_split(samples, **SURVIVAL)
    cms.tl.grow_tree(samples, n_leaves=2)
    return samples


def test_a_tree_on_patients_finds_their_risk_in_a_second_cohort(cells, model, first, tmp_path):
    cms.write_model(first, tmp_path / "tree.h5")
    second = cms.tl.apply_tree(patients(cells, model, 1), cms.read_model(tmp_path / "tree.h5"), copy=True)
    for cohort in (first, second):
        assert adjusted_rand_score(cohort.obs["vis_split"], cohort.obs["is_rich"]) == 1
        assert cms.tl.survival(cohort, "vis_split", **SURVIVAL).p_value < 0.01
    alone = [cms.tl.apply_tree(second[row], first, scaling="stored", copy=True).obs for row in range(10)]
    np.testing.assert_allclose(pd.concat(alone)["vis_split_certainty"], second.obs["vis_split_certainty"][:10])


@pytest.mark.parametrize(("options", "layer"), [({}, "balanced"), ({"use_raw": False}, None)])
def test_the_balanced_layer_is_read_as_it_is_unless_x_is_asked_for(first, options, layer):
    for samples in (first, ad.concat([first[:20], first[20:]])):
        cms.tl.vis_split(samples, clip=None, **options)
        np.testing.assert_allclose(samples.uns["vis_split"]["scaling"]["centre"], samples.to_df(layer).mean())


def test_the_code_replays_it(first):
    again = first.copy()
    exec(cms.tl.tree_code(first), {"adata": again})
    np.testing.assert_equal(again.uns["vis_split"], first.uns["vis_split"])


def test_samples_of_another_model_are_refused_unless_only_shares_are_split(cells, model, first, refused):
    second = patients(cells, cms.tl.cellmentor(cells[100:], "kind", n_factors=4, copy=True), 1)
    refused(cms.tl.apply_tree, second, first, match="not aggregated from the CellMentor model")
    refused(cms.tl.apply_tree, ad.concat([first[:20], first[20:]]), first, match="uns_merge='same'")
    refused(cms.tl.apply_tree, cells, first, match="Pass the result of `cms.tl.aggregate_samples`")

    cms.tl.vis_split(first, mask_var=(first.var["kind"] == "share").to_numpy())
    cms.tl.grow_tree(first, n_leaves=2)
    cms.tl.apply_tree(second, first)
    assert adjusted_rand_score(second.obs["vis_split"], second.obs["is_rich"]) == 1
