import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


@pytest.mark.parametrize("make_axes", [lambda: None, plt.subplot])
def test_agreement_is_a_diagonal_with_counts_and_names_as_typed(make_axes):
    cohort = cms.datasets.simulate_cohort(80)
    names = [r"$\x$", "γδ T", "CD4+/CD25 T Reg", "<b>"]
    cohort.obs["renamed"] = np.array(names)[cohort.obs["subtype"].cat.codes]
    ax = cms.pl.compare_groups(cohort, "subtype", "renamed", ax=make_axes(), show=False)
    ax.figure.canvas.draw()
    np.testing.assert_array_equal(ax.images[0].get_array(), np.eye(4))
    assert [label.get_text() for label in ax.get_xticklabels()] == names
    assert [int(text.get_text()) for text in ax.texts] == list(cohort.obs["subtype"].value_counts(sort=False))
    assert ax.get_title("left") == "ARI 1.00, NMI 1.00; n = 80"
    swatches = [tick.tick1line.get_markeredgecolor() for tick in ax.yaxis.get_major_ticks()]
    assert swatches == list(cohort.uns["subtype_colors"])


def test_gaps_are_counted_in_the_users_axes():
    cohort = cms.datasets.simulate_cohort(80)
    cohort.obs.loc[["SIM-0001", "SIM-0002"], "subtype"] = np.nan
    ax = plt.subplot()
    assert cms.pl.compare_groups(cohort, "subtype", "os_event", ax=ax, show=False) is ax
    assert "2 rows with a missing value left out" in ax.get_title("left")


@pytest.mark.parametrize("keys", [("stage", "leaf"), ("leaf", "stage")])
def test_ordered_categories_keep_their_order(keys):
    stage = pd.Categorical(["low", "middle", "high"], ["low", "middle", "high"], ordered=True)
    adata = ad.AnnData(obs=pd.DataFrame({"stage": stage, "leaf": list("bab")}, index=list("xyz")))
    ax = cms.pl.compare_groups(adata, *keys, show=False)
    labels = ax.get_yticklabels() if keys[0] == "stage" else ax.get_xticklabels()
    assert [label.get_text() for label in labels] == ["low", "middle", "high"]
