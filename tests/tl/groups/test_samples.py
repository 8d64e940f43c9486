import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

TYPES = ["CD4+/CD25 T Reg", "γδ T", "absent", "Unknown"]
FACTORS = ["F1 INS", "F2 GCG", "F3 SST"]


@pytest.fixture
def cells():
    """Cells as a projection leaves them, in more than one block of rows."""
    rng = np.random.default_rng(0)
    patients = cms.datasets.simulate_cohort(12).obs.rename_axis("patient").reset_index()
    obs = patients.iloc[rng.integers(12, size=2500)].set_axis(np.arange(2500).astype(str))
    obs = obs.astype({"patient": "category"}).assign(
        cellmentor_label=pd.Categorical.from_codes(rng.choice([0, 1, 3], 2500), TYPES), depth=rng.random(2500)
    )
    return ad.AnnData(
        np.ones((2500, 2), dtype=np.float32),
        obs=obs,
        obsm={"X_cellmentor": rng.random((2500, 3), dtype=np.float32)},
        uns={"cellmentor_projection": {"model_id": "abc", "factor_names": np.array(FACTORS, dtype=object)}},
    )


def assert_same(samples, expected):
    pd.testing.assert_frame_equal(samples.to_df(), expected.to_df(), check_index_type=False, check_column_type=False)
    assert samples.obs.to_dict() == expected.obs.to_dict()
    assert samples.uns == expected.uns


def test_shares_and_mean_usage(cells):
    samples = cms.tl.aggregate_samples(cells, "patient")
    assert list(samples.var_names) == TYPES + FACTORS
    assert list(samples.var["kind"]) == ["share"] * 4 + ["factor"] * 3
    assert samples.uns["aggregate_samples"]["model_id"] == "abc"
    for name in samples.obs_names:
        own = cells[cells.obs["patient"] == name]
        shares = [np.mean(own.obs["cellmentor_label"] == label) for label in TYPES]
        np.testing.assert_allclose(samples[name].X[0], [*shares, *own.obsm["X_cellmentor"].mean(axis=0)], rtol=1e-5)
        assert samples.obs.loc[name, "n_cells"] == own.n_obs


def test_the_balanced_layer_depends_neither_on_the_unit_of_usage_nor_on_other_samples(cells):
    balanced = cms.tl.aggregate_samples(cells, "patient").to_df("balanced")
    np.testing.assert_allclose([balanced[TYPES].sum(axis=1), balanced[FACTORS].sum(axis=1)], 1)
    cells.obsm["X_cellmentor"] *= 32
    alone = cms.tl.aggregate_samples(cells[cells.obs["patient"] == "SIM-0003"], "patient").to_df("balanced")
    np.testing.assert_allclose(alone, balanced.loc[alone.index, alone.columns])


def test_only_constant_columns_are_kept_and_survival_runs_on_them(cells):
    cells.obs["flag"] = np.where(np.arange(2500) == 0, "doublet", None)
    samples = cms.tl.aggregate_samples(cells, "patient")
    assert list(samples.obs) == ["patient", "subtype", "os_months", "os_event", "age", "n_cells"]
    keys = {"time_key": "os_months", "event_key": "os_event"}
    expected = cms.tl.survival(cms.datasets.simulate_cohort(12), "subtype", **keys)
    assert cms.tl.survival(samples, "subtype", **keys).p_value == expected.p_value


def test_every_storage_and_order_gives_the_same(cells, tmp_path):
    expected = cms.tl.aggregate_samples(cells, "patient", n_jobs=1)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    on_dask, repeated = cells.copy(), cells.copy()
    on_dask.obsm["X_cellmentor"] = da.from_array(cells.obsm["X_cellmentor"], chunks=(333, 2))
    repeated.obs.index = ["same"] * 2500
    backed, lazy = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r"), ad.experimental.read_lazy(tmp_path / "cells.h5ad")
    reversed_rows = ad.AnnData(
        obs=cells.obs[::-1], obsm={"X_cellmentor": cells.obsm["X_cellmentor"][::-1]}, uns=cells.uns
    )
    for other in (on_dask, repeated, backed, lazy, reversed_rows):
        assert_same(cms.tl.aggregate_samples(other, "patient", n_jobs=2), expected)


def test_the_result_survives_saving(cells, tmp_path):
    samples = cms.tl.aggregate_samples(cells, "patient")
    samples.write_h5ad(tmp_path / "samples.h5ad")
    assert_same(ad.read_h5ad(tmp_path / "samples.h5ad"), samples)


def test_a_reference_uses_its_given_labels_with_gaps_as_unknown(cells):
    del cells.obs["cellmentor_label"]
    cells.obs["cluster"] = pd.array([1, 2, None, 2] * 625, dtype="Int64")
    cells.uns = {
        "cellmentor": {"kind": "cellmentor", "format_version": 1, "id": "abc", "params": {"label_key": "cluster"}}
    }
    samples = cms.tl.aggregate_samples(cells, "patient")
    assert list(samples.var_names) == ["1", "2", "Unknown", "F1", "F2", "F3"]
    np.testing.assert_allclose(samples.obs["n_cells"] @ samples.X[:, :3], [625, 1250, 625])


def test_work_goes_on_after_concat_has_dropped_the_record(cells):
    joined = ad.concat([cells[:1000], cells[1000:]])
    assert cms.tl.aggregate_samples(joined, "patient").obs["n_cells"].sum() == 2500


def test_cells_without_a_sample_and_small_samples_are_counted(cells):
    cells.obs["sample"] = [None] * 5 + [7] * 3 + [8] * 2492
    with pytest.warns(UserWarning, match="left out") as caught:
        samples = cms.tl.aggregate_samples(cells, "sample", min_cells=10)
    assert [str(warning.message).split(": ")[1][0] for warning in caught] == ["5", "1"]
    assert list(samples.obs["n_cells"]) == [2492]
    np.testing.assert_allclose(samples.X[0, 4:], cells.obsm["X_cellmentor"][8:].mean(axis=0), rtol=1e-5)


def test_what_is_missing_is_named(cells):
    with pytest.raises(KeyError, match="Did you mean 'patient'"):
        cms.tl.aggregate_samples(cells, "patients")
    with pytest.raises(KeyError, match=r"'other'.*'cellmentor'"):
        cms.tl.aggregate_samples(cells, "patient", key="other")
    with pytest.raises(ValueError, match="lower `min_cells`"):
        cms.tl.aggregate_samples(cells, "patient", min_cells=9999)
    with pytest.raises(KeyError, match=r"cms\.tl\.project"):
        cms.tl.aggregate_samples(cms.datasets.simulate_cohort(5), "subtype")


def test_labels_alone_give_the_shares(cells):
    expected = cms.tl.aggregate_samples(cells, "patient").to_df()[TYPES]
    bare = ad.AnnData(obs=cells.obs.rename(columns={"cellmentor_label": "kind"}))
    samples = cms.tl.aggregate_samples(bare, "patient", label_key="kind")
    pd.testing.assert_frame_equal(samples.to_df(), expected)
    assert samples.uns["aggregate_samples"] == {"params": {"sample_key": "patient", "label_key": "kind"}}
