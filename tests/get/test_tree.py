import numpy as np
import pytest

import cellmentor_sc as cms


def test_effect_sizes_are_those_of_the_rows_at_hand(seed):
    first, second = (cms.datasets.simulate_cohort(300, rng=seed + number) for number in (0, 1))
    cms.tl.vis_split(first, clip=None)
    cms.tl.grow_tree(first, n_leaves=2)
    cms.tl.apply_tree(second, first)
    for adata in (first, second):
        table = cms.get.important_features(adata)
        assert list(table["feature"]) == cms.tl.tree_nodes(first).loc["root", "important_features"]
        for row in table.itertuples():
            values, is_higher = adata.to_df()[row.feature], adata.obs["vis_split"] == row.higher_in
            difference = values[is_higher].mean() - values[~is_higher].mean()
            spread = np.sqrt(np.sum((values - values.groupby(is_higher).transform("mean")) ** 2) / 298)
            assert difference > 0
            np.testing.assert_allclose([row.difference, row.cohens_d], [difference, difference / spread], rtol=1e-4)
    with pytest.raises(ValueError, match="is a leaf"):
        cms.get.important_features(first, "A")
