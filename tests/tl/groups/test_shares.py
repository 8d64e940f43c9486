"""Shares of cell types in tests: those of cells whose labels may be unsure, and those measured in bulk samples."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms
from cellmentor_sc._data.entries import fingerprint_column

KEYS = {"time_key": "os_months", "event_key": "os_event"}
TYPES = ["CD14", "CD16", "B"]
# Each kind of cell: its label, level, reason, and the probabilities of the types.
KINDS = {
    "CD14": ("CD14", "fine", None, [0.98, 0.02, 0]),
    "CD16": ("CD16", "fine", None, [0.02, 0.98, 0]),
    "B": ("B", "fine", None, [0, 0, 1]),
    "blurred": ("Monocyte", "coarse", None, [0.4, 0.6, 0]),
    "shallow": ("Unknown", None, "shallow", [0.1, 0.1, 0.8]),
    "novel": ("Unknown", None, "novel", [0, 0, 1]),
}


def cells_of(*arms):
    """Six samples an arm, as a model of nested labels leaves them, from the number of cells of each kind."""
    rows = [
        (f"{arm}{sample}", f"arm {arm}", *KINDS[kind])
        for arm, counts in enumerate(arms)
        for sample in range(6)
        for kind, count in counts.items()
        for _ in range(count + sample * (kind == "B"))
    ]
    columns = ["sample", "arm", "cellmentor_label", "cellmentor_level", "cellmentor_reason", "probabilities"]
    obs = pd.DataFrame(rows, columns=columns).rename(str)
    probabilities = np.array(list(obs.pop("probabilities")))
    obs = obs.astype("category").assign(cellmentor_best_match=pd.Categorical.from_codes(probabilities.argmax(1), TYPES))
    paths = np.array([["Monocyte", "CD14"], ["Monocyte", "CD16"], ["B", "B"]], dtype=object)
    record = {"classes": paths[:, 1], "levels": np.array(["coarse", "fine"], dtype=object), "lineages": paths}
    obsm = {"X_cellmentor": np.ones((len(obs), 1)), "cellmentor_probabilities": probabilities}
    return ad.AnnData(obs=obs, obsm=obsm, uns={"cellmentor_projection": record})


def shares_of(cells, **options):
    samples = cms.tl.aggregate_samples(cells, "sample", **options)
    return samples[:, samples.var["kind"] == "share"].copy()


def test_unsure_cells_count_for_their_likeliest_type_and_novel_ones_do_not(tmp_path):
    cells = cells_of({"CD14": 40, "CD16": 10, "B": 20, "blurred": 15, "shallow": 10, "novel": 5})
    cells.obs["copied"] = cells.obs["cellmentor_label"].astype(str)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    expected = {"CD14": 0.4, "CD16": 0.25, "B": 0.3, "Unknown": 0.05}
    for same in (cells, ad.concat([cells[:50], cells[50:]]), ad.experimental.read_lazy(tmp_path / "cells.h5ad")):
        for label_key in (None, "copied"):
            samples = shares_of(same, label_key=label_key)
            assert samples.to_df().iloc[0].to_dict() == pytest.approx(expected)
            assert samples.to_df("unsure").iloc[0][TYPES].tolist() == pytest.approx([0.08, 0.08, 0.07])
    assert shares_of(ad.AnnData(obs=cells.obs)).to_df().iloc[0].to_dict() == pytest.approx(expected)
    coarse = shares_of(cells, level="coarse").to_df().iloc[0].to_dict()
    assert coarse == pytest.approx({"Monocyte": 0.65, "B": 0.3, "Unknown": 0.05})
    with pytest.raises(ValueError, match="'coarse', 'fine'"):
        shares_of(cells, level="lineage")


def test_names_that_the_user_gave_are_kept():
    cells = cells_of({"CD14": 50, "CD16": 10, "B": 20, "blurred": 10, "novel": 10})
    names = {"Unknown": "tumour", "B": "B cell"}
    cells.obs["cellmentor_label"] = cells.obs["cellmentor_label"].cat.rename_categories(names)
    shares = shares_of(cells).to_df().iloc[0]
    assert shares[shares > 0].to_dict() == pytest.approx({"CD14": 0.5, "CD16": 0.2, "B cell": 0.2, "tumour": 0.1})


def test_unsure_cells_follow_their_type_to_its_new_name():
    cells = cells_of({"CD14": 50, "CD16": 10, "B": 20, "blurred": 10, "shallow": 10})
    names = {"B": "B cell", "CD16": "non-classical"}
    cells.obs["cellmentor_label"] = cells.obs["cellmentor_label"].cat.rename_categories(names)
    expected = {"CD14": 0.5, "non-classical": 0.2, "B cell": 0.3, "Unknown": 0}
    assert shares_of(cells).to_df().iloc[0].to_dict() == pytest.approx(expected)


def test_a_shift_that_comes_with_unsure_labels_is_not_tested_but_a_sure_one_is():
    sure = {"CD14": 60, "CD16": 20, "B": 20}
    blurred = cells_of(sure, {"CD14": 30, "blurred": 30, "CD16": 20, "B": 5})
    with pytest.warns(UserWarning, match="No test for the shares of 'CD14', 'CD16': labels are less sure"):
        table = cms.tl.describe_groups(shares_of(blurred), "arm")
    assert (table["p_adjusted"] < 0.05).to_dict() == {"B": True, "CD14": False, "CD16": False}
    assert cms.tl.describe_groups(shares_of(blurred, level="coarse"), "arm")["p_value"].notna().all()
    moved = shares_of(cells_of(sure, {"CD14": 30, "CD16": 50, "B": 20}))
    assert (cms.tl.describe_groups(moved, "arm", ["CD14", "CD16"])["p_adjusted"] < 0.05).all()


def test_other_labels_with_more_gaps_in_one_group_are_not_read_as_abundance():
    cells = cells_of({"CD14": 60, "B": 40}, {"CD14": 42, "B": 28, "novel": 30})
    bare = ad.AnnData(obs=cells.obs[["sample", "arm"]].assign(kind=cells.obs["cellmentor_label"]))
    with pytest.warns(UserWarning, match="labels are less sure"):
        assert cms.tl.describe_groups(shares_of(bare, label_key="kind"), "arm")["p_value"].isna().all()


@pytest.fixture
def bulk(seed):
    bulk = cms.datasets.simulate_cohort(150)
    shares = np.random.default_rng(seed).dirichlet([20, 30, 0.3], 150).astype(np.float32)
    bulk.obsm["cellmentor_shares"] = pd.DataFrame(shares, bulk.obs_names, ["T", "B", "rare"])
    bulk.obs = bulk.obs.assign(**fingerprint_column("cellmentor_shares", "shares", "abc", 150))
    return bulk


def test_deconvolved_shares_are_described_by_default_and_by_name(bulk):
    as_columns = ad.AnnData(obs=bulk.obs.join(bulk.obsm["cellmentor_shares"]))
    expected = cms.tl.describe_groups(as_columns, "subtype", ["T", "B", "rare"])
    for keys in (None, "cellmentor_shares", ["T", "B", "rare"]):
        pd.testing.assert_frame_equal(cms.tl.describe_groups(bulk, "subtype", keys), expected)
    bulk.obs["T"] = "a stage"
    assert list(cms.tl.describe_groups(bulk, "subtype").index) == ["cellmentor_shares/T", "B", "rare"]
    drawn = cms.pl.describe_groups(bulk, "subtype", ["B", "age", "NOISE1"], show=False)
    assert [ax.get_ylabel() for ax in drawn.values()] == ["Share of cells", "age", "Expression"]


def test_a_shares_hazard_ratio_is_for_some_percentage_points(bulk):
    shares = bulk.obsm["cellmentor_shares"]
    shares["rare"] = shares["rare"].clip(upper=0.05)
    found = cms.tl.survival(bulk, "subtype", covariates=["T", "rare"], **KEYS).covariates
    bulk.obs = bulk.obs.assign(tens=10 * shares["T"], ones=100 * shares["rare"])
    expected = cms.tl.survival(bulk, "subtype", covariates=["tens", "ones"], **KEYS).covariates
    np.testing.assert_allclose(found["hazard_ratio"], expected["hazard_ratio"], rtol=1e-4)
    assert list(found["level"]) == ["per 10 percentage points", "per 1 percentage point"]


def test_all_shares_as_covariates_and_shares_of_two_models_are_refused(bulk):
    with pytest.raises(ValueError, match=r"add up to 1.*Leave a common type out"):
        cms.tl.survival(bulk, "subtype", covariates="cellmentor_shares", **KEYS)
    bulk.obs["cellmentor_shares_fingerprint"] = ["shares abc", "shares def"] * 75
    with pytest.raises(ValueError, match="more than one model"):
        cms.tl.describe_groups(bulk, "subtype")
    with pytest.raises(ValueError, match="more than one model"):
        cms.tl.survival(bulk, "subtype", covariates="T", **KEYS)
