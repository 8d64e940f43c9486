import numpy as np
import pytest
import scanpy as sc

import cellmentor_sc as cms


def leaves_by_rules(result, table):
    met = np.array([table.eval(rule) for rule in result.rules["rule"]])
    assert (met.sum(axis=0) == 1).all()
    return result.rules["leaf"].to_numpy()[met.argmax(axis=0)]


@pytest.mark.parametrize("unlogged", [False, True])
def test_the_rules_as_printed_give_the_leaves(cohort, unlogged):
    if unlogged:
        cohort.X = 2 ** (cohort.X + 5)
    cms.tl.vis_split(cohort)
    cms.tl.grow_tree(cohort, n_leaves=4)
    result = cms.tl.tree_rules(cohort)
    in_sample = np.mean(leaves_by_rules(result, cohort.to_df()) == cohort.obs["vis_split"])
    assert len(result.rules) <= 8
    assert 0.85 < result.agreement < in_sample
    assert in_sample == pytest.approx(np.average(result.rules["precision"], weights=result.rules["n_rows"]), abs=0.01)
    assert "held-out" in repr(result)


def test_thresholds_on_counts_are_in_the_stated_unit(cells):
    cms.tl.vis_split(cells)
    cms.tl.grow_tree(cells)
    result = cms.tl.tree_rules(cells, max_rules=3)
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    assert result.unit == "log1p of counts per 10,000"
    assert np.mean(leaves_by_rules(result, cells.to_df()) == cells.obs["vis_split"]) > 0.8


def test_a_tree_without_splits_has_no_rules(cohort, refused):
    refused(cms.tl.tree_rules, cohort, match="no split")


def test_max_rules_has_a_limit(grown, refused):
    refused(cms.tl.tree_rules, grown, max_rules=401, match="from 2 to 400")
