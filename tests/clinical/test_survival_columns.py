"""What the statistics and the plot must both make of the survival columns that users bring."""

import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

KEYS = {"time_key": "os_months", "event_key": "os_event"}


def statistics_headline(adata, groupby="subtype", **keys):
    return repr(cms.tl.survival(adata, groupby, **keys)).splitlines()[0]


def plot_headline(adata, groupby="subtype", **keys):
    return cms.pl.survival(adata, groupby, show=False, **keys).get_title("left")


@pytest.fixture(params=[statistics_headline, plot_headline])
def headline(request):
    return request.param


@pytest.fixture
def cohort():
    return cms.datasets.simulate_cohort(60)


@pytest.fixture
def cells(cohort):
    obs = cohort.obs.assign(patient=cohort.obs_names).iloc[np.repeat(np.arange(60), 1 + np.arange(60) % 4)]
    return ad.AnnData(obs=obs.set_axis(np.arange(len(obs)).astype(str)))


def with_tree(adata, key="vis_split", **survival):
    adata.uns[key] = {"kind": "vis_split", "format_version": 1, "survival": survival}
    adata.obs[key] = adata.obs["subtype"]
    return adata


def test_the_events_counted_are_always_shown(headline, cohort):
    assert f"{cohort.obs['os_event'].sum()} events in 60 patients" in headline(cohort, **KEYS)


def test_status_1_2_needs_its_event_named(headline, cohort):
    expected = headline(cohort, **KEYS)
    cohort.obs["os_event"] += 1
    with pytest.raises(ValueError, match="event_value=2"):
        headline(cohort, **KEYS)
    assert headline(cohort, **KEYS, event_value=2) == expected


@pytest.mark.parametrize("event_value", [None, 2])
@pytest.mark.parametrize("status", [(0, 1), (1, 2), (False, True), ("0:LIVING", "1:DECEASED")])
def test_swapped_columns_are_refused(headline, cohort, status, event_value):
    cohort.obs["os_event"] = np.array(status)[cohort.obs["os_event"]]
    with pytest.raises(ValueError, match="swapped"):
        headline(cohort, time_key="os_event", event_key="os_months", event_value=event_value)


def test_a_patient_counts_once(headline, cohort, cells):
    assert headline(cells, **KEYS, patient_key="patient") == headline(cohort, **KEYS)


def test_patients_are_not_inferred_from_equal_times(headline, cells):
    del cells.obs["patient"]
    assert f"in {cells.n_obs} patients" in headline(cells, **KEYS)


@pytest.mark.parametrize("name", ["PATIENT_ID", "patient", "donorId", "Case.ID", "bcr_patient_barcode", "sample_id"])
def test_a_column_of_ids_is_found_and_reported(cohort, cells, name):
    cells.obs = cells.obs.rename(columns={"patient": name})
    cells.obs.loc[cells.obs[name].isin(["SIM-0001", "SIM-0005"]), name] = "[Not Available]"
    with pytest.warns(UserWarning, match=f"150 rows are taken as 60 patients.*{name}"):
        assert statistics_headline(cells, **KEYS) == statistics_headline(cohort, **KEYS)


@pytest.mark.parametrize("spelling", ["{}", "TCGA-AB-{}-0{}"])
def test_row_names_can_tell_of_a_repeated_patient(cohort, cells, spelling):
    cells.obs.index = [spelling.format(name[-4:], row % 4) for row, name in enumerate(cells.obs.pop("patient"))]
    assert plot_headline(cells, **KEYS) == plot_headline(cohort, **KEYS)


def test_found_patients_with_two_times_are_refused_but_kinds_of_sample_are_no_patients(headline, cohort):
    cohort.obs["sample"] = ["primary", "metastasis"] * 30
    assert "60 patients" in headline(cohort, **KEYS)
    cohort.obs["donor"] = np.arange(60) // 2
    with pytest.raises(ValueError, match=r"differs.*donor.*patient_key='row'"):
        headline(cohort, **KEYS)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"time_key": "pfs_months"}, "Pass `event_key=` too"),
        ({"time_key": "dss_months"}, "Pass `event_key=` too"),
        ({"time_key": "age"}, "Pass `event_key=` too"),
        ({"event_key": "pfs_event"}, "Pass `time_key=` too"),
        ({"time_key": "pfs_months", "event_key": "os_event"}, "until progression.*marks death"),
    ],
)
def test_a_time_is_not_paired_with_another_endpoints_event(cohort, keys, message):
    obs = with_tree(cohort, **KEYS).obs
    cohort.obs = obs.assign(pfs_months=obs["os_months"], dss_months=obs["os_months"], pfs_event=obs["os_event"])
    with pytest.raises(ValueError, match=message):
        statistics_headline(cohort, **keys)


@pytest.mark.parametrize(
    ("column", "status", "n_spared", "filler", "message"),
    [
        ("os_months", 0, 0, np.nan, "censored patients"),
        ("os_months", 0, 3, np.nan, "censored patients"),
        ("os_months", 0, 0, 0, "censored patients"),
        ("os_months", 1, 0, np.nan, "patients with events"),
        ("os_event", 0, 0, np.nan, "no patient as censored"),
    ],
)
def test_values_that_are_missing_because_of_the_status_are_refused(cohort, column, status, n_spared, filler, message):
    cohort.obs[column] = cohort.obs[column].astype(float)
    cohort.obs.loc[cohort.obs_names[cohort.obs["os_event"] == status][n_spared:], column] = filler
    with pytest.raises(ValueError, match=message):
        statistics_headline(cohort, **KEYS)


def test_a_patient_in_two_groups_is_refused(headline, cells):
    cells.obs["subtype"] = np.arange(cells.n_obs) % 2
    with pytest.raises(ValueError, match=r"45 patients.*'SIM-0002'.*aggregate_samples\(adata, 'patient'\)"):
        headline(cells, **KEYS, patient_key="patient")


def test_a_patient_with_two_times_is_refused(headline, cells):
    cells.obs.loc["1", "os_months"] = 1234
    with pytest.raises(ValueError, match=r"os_months.*differs.*'SIM-0002'"):
        headline(cells, **KEYS, patient_key="patient")


@pytest.mark.parametrize(
    ("key", "uns"),
    [("cellmentor", {}), ("mine", {"mine_projection": {"model_id": "a"}}), ("mine", {"mine": {"id": "a"}})],
)
def test_cells_with_factors_need_their_patients_named(headline, cells, key, uns):
    cells.obsm[f"X_{key}"] = np.ones((cells.n_obs, 2))
    cells.uns.update(uns)
    with pytest.raises(ValueError, match="patient_key="):
        headline(cells, **KEYS)
    assert "60 patients" in headline(cells, **KEYS, patient_key="patient")


def test_other_embeddings_do_not_make_rows_cells(headline, cohort):
    cohort.obsm["X_pca"] = cohort.X[:, :2]
    assert "60 patients" in headline(cohort, **KEYS)


def test_the_keys_default_to_the_trees(headline, cohort, cells):
    expected = headline(cohort, **KEYS)
    cells.obs["coded"] = 1 - cells.obs["os_event"]
    with_tree(cells, time_key="os_months", event_key="coded", event_value=0, patient_key="patient")
    assert headline(cells, "vis_split") == expected
    assert headline(cells, "subtype") == expected
    assert headline(cells, event_key="os_event") == expected


def test_among_several_trees_groupby_or_key_chooses(headline, cohort):
    expected = headline(cohort, **KEYS)
    with_tree(with_tree(cohort, "first", time_key="age", event_key="os_event"), "second", **KEYS)
    assert headline(cohort, "second") == headline(cohort, key="second") == expected != headline(cohort, "first")
    with pytest.raises(ValueError, match="`time_key=` and `event_key=`"):
        headline(cohort)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"time_key": "os_month"}, KeyError, "Did you mean 'os_months'"),
        ({"event_key": None}, ValueError, "needs both"),
        ({"event_key": "os_months"}, ValueError, "are both"),
        ({"groupby": "os_months"}, ValueError, "holds measurements"),
        ({"groupby": "empty"}, ValueError, "is empty"),
        ({"time_key": "empty"}, ValueError, "No row has"),
    ],
)
def test_unusable_columns_are_named(headline, cohort, options, error, message):
    cohort.obs["empty"] = np.nan
    with pytest.raises(error, match=message):
        headline(cohort, **KEYS | options)


def test_integer_groups_unused_categories_and_repeated_names_change_nothing(headline, cohort):
    expected = headline(cohort, **KEYS)
    cohort.obs["subtype"] = pd.Categorical(cohort.obs["subtype"].cat.codes, categories=[9, 3, 2, 1, 0])
    cohort.obs.index = ["same"] * 60
    assert headline(cohort, **KEYS) == expected


def test_a_view_and_its_parent_are_left_as_they_were(headline, cohort):
    view = cohort[:40]
    assert "40 patients" in headline(view, **KEYS)
    assert view.is_view
    assert list(cohort.uns) == ["source"]


@pytest.mark.parametrize("read", [lambda path: ad.read_h5ad(path, backed="r"), ad.experimental.read_lazy])
def test_a_cohort_on_disk_gives_the_same(headline, cohort, read, tmp_path):
    with_tree(cohort, **KEYS).write_h5ad(tmp_path / "cohort.h5ad")
    assert headline(read(tmp_path / "cohort.h5ad")) == headline(cohort)


def test_reading_the_columns_does_not_import_lifelines():
    code = (
        "import sys, cellmentor_sc as cms; from cellmentor_sc._clinical.adata.survival_columns import read_survival;"
        "read_survival(cms.datasets.simulate_cohort(), 'os_months', 'os_event'); sys.exit('lifelines' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
