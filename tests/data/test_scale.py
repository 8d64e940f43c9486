"""The bulk of the values decides their scale, for CellMentor and for trees alike."""

import numpy as np
import pytest
from anndata import AnnData

import cellmentor_sc as cms


@pytest.fixture
def tpm(seed):
    """60 libraries of two kinds, on 1,500 genes."""
    rng = np.random.default_rng(seed)
    logs = (
        rng.normal(0, 2, 1500) + rng.normal(0, 0.3, (60, 1500)) + np.outer(np.arange(60) % 2, rng.normal(0, 0.3, 1500))
    )
    return 1e6 * np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)


def cohort(values):
    names = [f"g{number}" for number in range(values.shape[1])]
    return AnnData(values.astype("float32"), {"cell_type": np.resize(["a", "b"], len(values))}, {"var_names": names})


def first_component(matrix, **options):
    adata = cms.tl.vis_split(cohort(matrix), copy=True, **options)
    return adata, cms.tl.node_pca(adata, "root").scores[:, 0]


def correlation(first, second):
    return abs(np.corrcoef(first, second)[0, 1])


@pytest.mark.parametrize("mean_depth", [3e3, 2e7])
def test_estimated_counts_are_normalised_like_whole_ones(tpm, seed, mean_depth, caplog):
    rng = np.random.default_rng(seed)
    whole = rng.poisson(tpm / 1e6 * mean_depth * rng.lognormal(0, 0.6, (60, 1)))
    estimated = whole * rng.uniform(0.9, 1.1, whole.shape)
    assert correlation(first_component(estimated)[1], first_component(whole)[1]) > 0.98
    assert caplog.text.count("normalised for depth") == 2


def test_values_that_do_not_show_their_depth_are_only_logged(tpm, seed, caplog):
    """A few genes that take over some libraries move their totals, and nothing else."""
    first_component(tpm)
    tpm[:, :3] *= np.random.default_rng(seed).lognormal(5, 1, (60, 1))
    first_component(tpm)
    assert caplog.text.count("as linear values. They were logged.") == 2


@pytest.mark.parametrize("odd", [22.3, 35, 999, -0.5])
def test_one_odd_value_leaves_logs_as_they_are(tpm, odd):
    logs = np.log2(tpm + 1)
    expected = first_component(logs)[1]
    logs[0, 0] = odd
    adata, found = first_component(logs)
    assert adata.uns["vis_split"]["params"]["values"] == "log"
    assert correlation(found, expected) > 0.99


def test_one_gene_above_22_in_every_row_is_still_a_log(tpm):
    logs = np.log2(tpm + 1)
    logs[:, 0] = 23 + logs[:, 0] / 10
    assert first_component(logs)[0].uns["vis_split"]["params"]["values"] == "log"


def test_low_linear_values_with_a_tail_are_no_logs(seed):
    rng = np.random.default_rng(seed)
    linear = rng.lognormal(0, 0.5, (200, 100)) * rng.lognormal(0.7, 0.6, (200, 1))
    assert 0 < np.mean(linear.max(axis=1) > 22) < 0.2
    assert first_component(linear)[0].uns["vis_split"]["params"]["values"] == "linear"


def test_one_negative_tpm_counts_as_zero(reader, tpm):
    tpm[3, 7] = 0
    expected = reader(cohort(tpm)), first_component(tpm)[1]
    tpm[3, 7] = -2.5
    with pytest.warns(UserWarning, match="a few negative values, in 1 of 60 rows .such as '3'"):
        reader.assert_same(reader(cohort(tpm)), expected[0])
    with pytest.warns(UserWarning, match="a few negative values"):
        np.testing.assert_allclose(first_component(tpm)[1], expected[1])


@pytest.mark.parametrize("values", [None, "log"])
def test_one_odd_log_spoils_only_its_own_cell(islet_query, islet_model, islet_projected, values):
    islet_query.X = islet_query.X.log1p()
    islet_query.X[0, islet_query.var_names.get_loc("INS")] = 1e4
    with pytest.warns(UserWarning, match="far too high for one in 1 of 100 rows"):
        cms.tl.project(islet_query, islet_model, values=values)
    assert np.isfinite(islet_query.obsm["X_cellmentor"]).all()
    assert islet_query.obs["cellmentor_label"][1:].equals(islet_projected.obs["cellmentor_label"][1:])


def test_a_whole_row_on_another_scale_is_no_odd_value(reader, tpm, refuses):
    mixed, centred = cohort(np.log2(tpm + 1)), cohort(tpm)
    mixed.X[5], centred.X[5] = tpm[5], tpm[5] - np.median(tpm[5])
    for call in (reader, cms.tl.vis_split):
        with refuses(mixed, "linear values in 1 of 60 rows .such as '5'"):
            call(mixed)
        with refuses(centred, "negative values in 1 of 60 rows .such as '5'"):
            call(centred)


@pytest.mark.parametrize("values", ["linear", "scaled"])
def test_a_statement_holds_in_the_later_calls_of_a_tree(tpm, values):
    """Only the first rows have negative values, so the others alone would be judged otherwise."""
    logs = np.log2(tpm + 1)
    logs[:10] -= 12 * (values == "scaled") * (np.arange(1500) % 2)
    adata, _ = first_component(logs, values=values)
    cms.tl.grow_tree(adata, n_leaves=2)
    later = cms.tl.apply_tree(cohort(logs[10:]), adata, copy=True)
    assert later.uns["vis_split_application"]["values"] == values
    np.testing.assert_allclose(later.obs["vis_split_certainty"], adata.obs["vis_split_certainty"][10:], atol=1e-5)


def test_a_statement_holds_in_the_audit_of_a_fit(tpm, caplog):
    adata = cohort(np.log2(tpm + 1))
    cms.tl.cellmentor(adata, "cell_type", values="log2", n_factors=4)
    cms.tl.audit_labels(adata, "cell_type")
    assert caplog.text.count("as log2 values.") == 2


@pytest.mark.parametrize("total", [1e3, 1e4, 1e6])
def test_logs_that_were_normalised_again_are_called_a_guess(reader, tpm, total, caplog):
    for call in (reader, cms.tl.vis_split):
        call(cohort(tpm))
    assert "guess" not in caplog.text
    logs = np.log1p(tpm)
    for call in (reader, cms.tl.vis_split):
        call(cohort(total * logs / logs.sum(axis=1, keepdims=True)))
    assert caplog.text.count("as linear values (a guess") == 2


def test_a_few_rows_that_are_surely_linear_settle_those_just_below_them(seed, caplog):
    values = np.random.default_rng(seed).uniform(1, 15, (40, 60))
    values[:, :3] = np.linspace(24, 42, 40)[:, None] * [1, 0.99, 0.98]
    cms.tl.vis_split(AnnData(values))
    assert "as linear values" in caplog.text
