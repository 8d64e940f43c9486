import numpy as np
import pytest

import cellmentor_sc as cms


def test_spectrum_marks_the_counted_eigenvalues(reference):
    estimate = reference.uns["cellmentor_rank"]
    ax = cms.pl.rank_spectrum(reference, show=False)["components"]
    counted = next(points for points in ax.collections if points.get_label() == "Counted")
    assert estimate["rank"] > 0
    assert ax.get_title("left") == f"Rank {estimate['rank']}"
    np.testing.assert_allclose(counted.get_offsets()[:, 1], estimate["eigenvalues"][estimate["is_localised"]])


def test_pure_noise_follows_the_drawn_law(unfitted):
    unfitted.X = np.random.default_rng(0).poisson(3, unfitted.shape).astype(np.float32)
    cms.pp.estimate_rank(unfitted)
    drawn = cms.pl.rank_spectrum(unfitted, show=False)
    density, edges, _ = drawn["noise"].patches[0].get_data()
    law = np.interp((edges[1:] + edges[:-1]) / 2, *drawn["noise"].lines[0].get_data())
    assert np.abs(density - law) @ np.diff(edges) < 0.2
    assert drawn["components"].get_title("left") == "Rank 0"


def test_a_model_has_its_own_spectrum_and_all_terms(unfitted, tmp_path):
    cms.tl.cellmentor(unfitted, "$kind$", flavor="paper", alpha=1, beta=1, n_iter=5, key_added="paper")
    cms.write_model(unfitted, tmp_path / "model.h5")
    for model in (unfitted, cms.read_model(tmp_path / "model.h5")):
        title = cms.pl.rank_spectrum(model, show=False)["components"].get_title("left")
        assert title == f"Rank {unfitted.uns['paper']['rank']['rank']}"
        assert len(cms.pl.loss_terms(model, show=False)) == 6
        assert cms.pl.factor_genes(model, show=False).texts[0].get_text().startswith("F1 ")


def test_key_chooses_among_spectra(reference):
    cms.pp.estimate_rank(reference, mask_var=np.arange(160) >= 100, key_added="noise")
    assert cms.pl.rank_spectrum(reference, key="noise", show=False)["components"].get_title("left") == "Rank 0"
    with pytest.raises(KeyError, match="'cellmentor_rank', 'noise'"):
        cms.pl.rank_spectrum(reference, key="cellmentor")


def test_loss_shows_each_term_that_has_a_weight(reference):
    loss = reference.uns["cellmentor"]["loss"]
    loss["sparsity"] = 0.0
    drawn = cms.pl.loss_terms(reference, show=False)
    assert "Sparsity" not in drawn
    for title, term in {"Total": "total", "Within types": "within_class"}.items():
        np.testing.assert_array_equal(drawn[title].lines[0].get_xydata(), loss[term].reset_index())


def test_loss_of_a_query_points_to_the_reference(query):
    with pytest.raises(KeyError, match="Pass the reference"):
        cms.pl.loss_terms(query)
