"""Adding a study or a type to a model."""

import logging

import anndata as ad
import numpy as np
import pytest

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def old(islets):
    """A model that lacks delta cells."""
    return cms.tl.cellmentor(islets[0][islets[0].obs["cell_type"] != "delta"], "cell_type", copy=True)


@pytest.fixture(scope="module")
def shifted(islets, seed):
    """Two sets of cells from a platform that catches each gene at a rate of its own. Only delta cells have a label."""
    query, rng = cms.datasets.pancreas()[1], np.random.default_rng(seed)
    types = query.obs["cell_type"].astype(str)
    query = query[types.isin(islets[0].obs["cell_type"]) & (types.groupby(types).cumcount() < 80), islets[0].var_names]
    query = ad.AnnData(
        rng.binomial(query.X.toarray().astype(int), rng.uniform(0.1, 1, query.n_vars)), query.obs, query.var
    )
    query.obs["found"] = query.obs["cell_type"].astype(object).where(query.obs["cell_type"] == "delta")
    return query[::2].copy(), query[1::2].copy()


def recalls(cells, model):
    obs = cms.tl.project(cells, model, copy=True).obs
    truth = obs["cell_type"].astype(str)
    return (obs["cellmentor_best_match"].astype(str) == truth).groupby(truth).mean()


def test_a_new_type_is_found_and_takes_no_others(old, shifted, unchanged, tmp_path, caplog):
    study, test = shifted
    cms.write_model(old, tmp_path / "old.h5")
    with unchanged(study), unchanged(old), caplog.at_level(logging.INFO, "cellmentor_sc"):
        grown = cms.tl.extend_model(old, study, "found")
    assert "New types, with their cells: 'delta'" in caplog.text
    assert "gained: 'acinar'" in caplog.text
    cms.write_model(grown, tmp_path / "new.h5")
    after = recalls(test, cms.read_model(tmp_path / "new.h5"))
    assert after["delta"] > 0.85
    assert after.drop("delta").mean() > recalls(test, old).drop("delta").mean() - 0.03
    assert grown.content["id"] == cms.tl.extend_model(tmp_path / "old.h5", study, "found").content["id"]
    assert grown.content["id"] != old.uns["cellmentor"]["id"] == grown.content["params"]["extends"]
    assert cms.get.validation(grown).loc["delta", "recall"] > 0.8


def test_the_summaries_are_those_of_a_fit_on_both(islet_model, islets, shifted):
    both = ad.concat([islets[0], shifted[0]], label="study")
    whole = cms.tl.cellmentor(both, "cell_type", batch_key="study", n_iter=1, copy=True).uns["cellmentor"]
    grown = cms.tl.extend_model(islet_model, shifted[0], "cell_type").content
    order = [list(whole["classes"]).index(name) for name in grown["classes"]]
    for name in ("sizes", "means", "variances", "detection", "shares"):
        merged, fitted = grown["profiles"][name], whole["profiles"][name][order]
        assert np.linalg.norm(merged - fitted) < 0.05 * np.linalg.norm(fitted)


def test_unlabelled_cells_of_the_new_type_stay_out_of_the_old_ones(old, shifted):
    study = shifted[0].copy()
    hidden = study.obs_names[study.obs["found"].notna()][15:]
    study.obs.loc[hidden, "found"] = None

    def most_somatostatin_in_an_old_type(cells):
        content = cms.tl.extend_model(old, cells, "found").content
        return content["profiles"]["shares"][:-1, content["profile_genes"] == "SST"].max()

    without_them = most_somatostatin_in_an_old_type(study[~study.obs_names.isin(hidden)])
    assert most_somatostatin_in_an_old_type(study) < 1.3 * without_them


def test_another_name_for_an_old_type_is_pointed_out(islet_model, islet_query):
    islet_query.obs["cell_type"] = islet_query.obs["cell_type"].cat.rename_categories({"alpha": "A cell"})
    with pytest.warns(UserWarning, match="takes 'A cell' for 'alpha'"):
        cms.tl.extend_model(islet_model, islet_query, "cell_type")


def test_a_type_with_nothing_to_bridge_it_is_refused(old, islets, shifted, refuses):
    alone = shifted[0][shifted[0].obs["found"].notna()].copy()
    with refuses(alone, "0 cells of the model's types.*'delta'.*whole study"):
        cms.tl.extend_model(old, alone, "found")
    sorted_apart = shifted[0].copy()
    sorted_apart.obs["sample"] = sorted_apart.obs["found"].isna()
    with refuses(sorted_apart, "'delta' share no type"):
        cms.tl.extend_model(old, sorted_apart, "found", batch_key="sample")
    with pytest.raises(ValueError, match="only one type, 'alpha'"):
        cms.tl.extend_model(old, shifted[0][shifted[0].obs["cell_type"] == "alpha"], "cell_type")
    both = ad.concat([islets[0][islets[0].obs["cell_type"] != "delta"], alone], label="study")
    with refuses(both, "'delta' share no type.*extend_model"):
        cms.tl.cellmentor(both, "cell_type", batch_key="study")


def test_a_marker_that_the_model_lacks_is_taken_up_and_genes_that_the_study_lacks_are_kept(islets, shifted):
    reference = cms.datasets.pancreas()[0]
    is_endothelial = reference.obs["cell_type"] == "endothelial"
    study = reference[np.r_[np.flatnonzero(is_endothelial)[:30], np.flatnonzero(~is_endothelial)[::15]]].copy()
    study = study[:, ~study.var_names.isin(islets[0].var_names[::4])].copy()
    study.obs["found"] = study.obs["cell_type"].astype(object).where(study.obs["cell_type"] == "endothelial")
    known = islets[0][:, islets[0].var_names != "PLVAP"]
    grown = cms.tl.extend_model(cms.tl.cellmentor(known, "cell_type", copy=True), study, "found")
    assert "PLVAP" in grown.content["genes"]
    assert set(known.var_names) <= set(grown.content["profile_genes"])
    assert recalls(cms.datasets.pancreas()[1], grown)[["endothelial", "alpha", "beta", "delta"]].min() > 0.9


def test_nested_columns_place_a_new_type(islets, shifted, refuses):
    lineages = {
        "alpha": "endocrine",
        "beta": "endocrine",
        "delta": "endocrine",
        "acinar": "exocrine",
        "ductal": "exocrine",
    }
    reference, study = islets[0][islets[0].obs["cell_type"] != "delta"].copy(), shifted[0].copy()
    for cells in (reference, study):
        cells.obs["lineage"] = cells.obs["cell_type"].astype(str).map(lineages)
    cms.tl.cellmentor(reference, ["lineage", "cell_type"], n_iter=1)
    assert list(cms.tl.extend_model(reference, study, ["lineage", "found"]).content["lineages"][-1]) == [
        "endocrine",
        "delta",
    ]
    assert list(cms.tl.extend_model(reference, study, "found").content["lineages"][-1]) == ["delta", ""]
    study.obs["lineage"] = study.obs["lineage"].mask(study.obs["found"].notna(), "beta")
    with refuses(study, "'beta' in another place"):
        cms.tl.extend_model(reference, study, ["lineage", "found"])
    with refuses(study, "3 columns, and the model has 2 levels"):
        cms.tl.extend_model(
            reference, ad.AnnData(study.X, study.obs.assign(all="cell"), study.var), ["all", "lineage", "found"]
        )


def test_a_cell_with_none_of_the_models_genes_is_left_out(islets, shifted):
    panel = cms.tl.cellmentor(islets[0][:, ::4].copy(), "cell_type", n_iter=1, copy=True)
    study = shifted[0].copy()
    study.X[0, ::4] = 0
    with_it, without = (cms.tl.extend_model(panel, cells, "cell_type").content for cells in (study, study[1:]))
    assert with_it["profiles"]["sizes"].sum() == pytest.approx(without["profiles"]["sizes"].sum(), abs=0.5)
    np.testing.assert_allclose(with_it["profiles"]["shares"], without["profiles"]["shares"], rtol=0.05, atol=1e-4)


def test_a_batch_of_new_types_alone_is_refused_however_many_it_has(islets, shifted, refuses):
    known = ["acinar", "ductal"]
    exocrine = cms.tl.cellmentor(islets[0][islets[0].obs["cell_type"].isin(known)], "cell_type", n_iter=1, copy=True)
    study = shifted[0].copy()
    study.obs["sample"] = study.obs["cell_type"].isin(known)
    with refuses(study, "'alpha', 'beta'.*'delta' share no type"):
        cms.tl.extend_model(exocrine, study, "cell_type", batch_key="sample")


def test_one_name_for_several_old_types_is_pointed_out(islet_model, shifted):
    study = shifted[0].copy()
    study.obs["broad"] = study.obs["cell_type"].astype(str).replace(dict.fromkeys(["alpha", "beta", "delta"], "islet"))
    with pytest.warns(UserWarning, match="takes 'islet' for 'alpha', 'beta'.*'delta'"):
        cms.tl.extend_model(islet_model, study, "broad")


def test_too_small_a_sample_is_not_blamed_on_the_study(islet_model, shifted, refuses):
    with refuses(shifted[0], "`max_cells=20` is too few for 5 types. Pass at least 100"):
        cms.tl.extend_model(islet_model, shifted[0], "cell_type", max_cells=20)


def test_a_fit_says_if_it_was_the_sample_that_lost_the_bridge(islets, refuses):
    reference = islets[0].copy()
    types = reference.obs["cell_type"].astype(str)
    reference.obs["study"] = types.groupby(types).cumcount() < types.map({"delta": np.inf, "alpha": 5, "beta": 1})
    with refuses(reference, "'delta' share no type with the others in the sample.*max_cells=None"):
        cms.tl.cellmentor(reference, "cell_type", batch_key="study", max_cells=15)
    cms.tl.cellmentor(reference, "cell_type", batch_key="study", max_cells=None, n_iter=1)
