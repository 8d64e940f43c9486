import anndata as ad
import numpy as np
import pytest

import cellmentor_sc as cms

KEY = "cellmentor_shares"


def test_a_bar_is_a_group_s_mean(deconvolved):
    deconvolved.obs["arm"] = ["_a"] * 10 + ["$b$"] * 13 + [None]
    ax = cms.pl.shares(deconvolved, "arm", types=["beta", "alpha"], show=False)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["$b$ (13)", "_a (10)"]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["alpha", "beta"]
    means = deconvolved.obsm[KEY].groupby(deconvolved.obs["arm"]).mean()
    spans = [(path.vertices[:, 1].min(), path.vertices[:, 1].max()) for path in ax.collections[1].get_paths()]
    np.testing.assert_allclose(spans, np.column_stack([means["beta"], means["beta"] + means["alpha"]]))


def test_a_view_shows_its_own_samples(deconvolved):
    ax = cms.pl.shares(deconvolved[:3], key=f"{KEY}_merged", show=False)
    assert [text.get_text() for text in ax.get_xticklabels()] == list(deconvolved.obs_names[:3])


def test_the_only_shares_need_no_key(bulk, islet_model):
    cms.tl.deconvolve(bulk, islet_model, key_added="first")
    assert len(cms.pl.shares(bulk, show=False).collections) == 5
    cms.tl.deconvolve(bulk, islet_model, key_added="second")
    with pytest.raises(KeyError, match="'first', 'second'"):
        cms.pl.shares(bulk)


def test_a_map_has_each_spot_s_share_in_its_place(deconvolved):
    deconvolved.obsm["spatial"] = np.column_stack(np.divmod(np.arange(24), 4))
    maps, percent = cms.pl.shares(deconvolved, show=False), 100 * deconvolved.obsm[KEY]
    assert set(maps) == set(percent)
    pixels, (left, right, bottom, top) = maps["beta"].images[0].get_array(), maps["beta"].images[0].get_extent()
    x, y = ((deconvolved.obsm["spatial"] - [left, top]) / [right - left, bottom - top] * len(pixels)).astype(int).T
    np.testing.assert_allclose(pixels[y, x], percent["beta"])
    smooth = cms.pl.shares(deconvolved, types="beta", smooth=24, show=False)["beta"].images[0].get_array()
    np.testing.assert_allclose(smooth.compressed(), percent["beta"].mean())


def test_what_cannot_be_drawn_is_refused(bulk, deconvolved):
    with pytest.raises(KeyError, match="no shares"):
        cms.pl.shares(bulk)
    with pytest.raises(KeyError, match="'gamma', but the shares are of 'acinar'"):
        cms.pl.shares(deconvolved, types="gamma")
    cms.tl.deconvolve(bulk, "pancreas")
    with pytest.raises(ValueError, match="more than one model"):
        cms.pl.shares(ad.concat([bulk, deconvolved], index_unique="-"))
