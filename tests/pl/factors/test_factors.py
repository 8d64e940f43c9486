import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


def names(labels):
    return [label.get_text() for label in labels]


def test_top_genes_are_those_of_the_table(reference):
    table = cms.get.factor_genes(reference, [2, 1], n_genes=3).groupby("source", sort=False)["target"]
    shown = names(cms.pl.factor_genes(reference, [2, 1], n_genes=3, show=False).texts)
    assert shown == [word for factor, genes in table for word in (factor, *genes)]


def test_spare_factors_are_shown_only_on_request_and_marked(query):
    known = ["F1 a", "F2 b", "F3 c", "F4 d", "F5 e (spare)", "F6 (spare)", "F7 (spare)"]
    query.uns["cellmentor_projection"]["factor_names"] = np.array(known, dtype=object)
    shown = names(cms.pl.factor_genes(query, show=False).texts)
    assert [name for name in shown if name in known] == known[:5]
    assert shown[-1] == "Not shown: 2 spare factors"
    ax = cms.pl.factors_by_type(query, show=False)
    assert sorted(names(ax.get_yticklabels())) == known[:5]
    assert ax.get_title("right") == "Not shown: 2 spare factors"

    shown = names(cms.pl.factor_genes(query, 6, show=False).texts)
    assert (shown[0], shown[-1]) == ("F6 (spare)", "Spare factors change with the seed")
    assert list(cms.get.factor_genes(query)["source"].unique()) == list(cms.get.usage(query)) == known
    kinds = cms.tl.aggregate_samples(query, "$kind$").var["kind"]
    assert list(kinds[known]) == ["factor"] * 5 + ["spare"] * 2


def test_a_query_shows_the_genes_that_it_has_by_their_symbols(reference, unfitted):
    first, second = cms.get.factor_genes(reference, 1, n_genes=2)["target"]
    query = unfitted[:, unfitted.var_names != first].copy()
    query.var = pd.DataFrame({"symbol": query.var_names}, index=[f"ENSG{at}" for at in range(query.n_vars)])
    cms.tl.project(query, reference, gene_symbols="symbol")
    shown = names(cms.pl.factor_genes(query, 1, show=False).texts)
    assert second in shown
    assert first not in shown


def test_factors_are_chosen_by_number_or_name(reference):
    known = reference.uns["cellmentor"]["factor_names"]
    ax = cms.pl.factors_by_type(reference, factors=[np.int64(3), "F1", known[6]], show=False)
    assert names(ax.get_yticklabels()) == list(known[[2, 0, 6]])


@pytest.mark.parametrize("factors", [0, 8, "F0", [1, "INS"], []])
def test_other_factors_are_refused(reference, factors):
    with pytest.raises(ValueError, match="from 1 to 7"):
        cms.pl.factor_genes(reference, factors)


def test_usage_is_each_groups_mean_over_the_highest(query):
    query.obs["group"] = pd.Categorical(["b", "Unknown", None, "a"] * 25, ["unused", "b", "a", "Unknown"])
    query.obs.iloc[:30, -1] = "a"
    ax = cms.pl.factors_by_type(query, "group", show=False)
    usage = pd.DataFrame(query.obsm["X_cellmentor"], columns=query.uns["cellmentor_projection"]["factor_names"])
    means = usage.groupby(query.obs["group"].array, observed=True).mean()
    shown = ax.images[0].get_array()
    assert names(ax.get_xticklabels()) == ["b", "a", "Unknown"]
    np.testing.assert_allclose(shown, (means / means.max())[names(ax.get_yticklabels())].T, rtol=1e-4)
    assert (np.diff(shown.argmax(axis=1)) >= 0).all()


def test_one_factor_a_type_is_its_markers(reference):
    ax = cms.pl.factors_by_type(reference, n_per_type=1, show=False)
    genes = cms.get.factor_genes(reference, names(ax.get_yticklabels()), n_genes=1)["target"]
    assert list(genes.str[:3]) == [f"$m{kind}" for kind in range(5)]
    with pytest.raises(ValueError, match="only one"):
        cms.pl.factors_by_type(reference, factors=1, n_per_type=1)


def test_after_concat_factors_keep_their_numbers(query):
    joined = ad.concat([query[:50], query[50:]])
    assert names(cms.pl.factors_by_type(joined, factors=2, show=False).get_yticklabels()) == ["F2"]
    with pytest.raises(KeyError, match="gone"):
        cms.pl.factor_genes(joined)
