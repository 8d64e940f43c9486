import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


def grouped(a, b):
    return ad.AnnData(obs=pd.DataFrame({"a": a, "b": b}).set_axis([str(row) for row in range(len(a))]))


def test_a_worked_example():
    result = cms.tl.compare_groups(grouped(list("xxxyyy"), [1, 1, 2, 2, 3, 3]), "a", "b")
    assert result.table.to_dict("index") == {"x": {1: 2, 2: 1, 3: 0}, "y": {1: 0, 2: 1, 3: 2}}
    assert (result.table.index.name, result.table.columns.name) == ("a", "b")
    assert result.ari == pytest.approx(8 / 33)
    assert result.nmi == pytest.approx(4 / 3 * np.log(2) / np.log(6))


def test_names_do_not_matter_and_unused_categories_are_not_listed():
    adata = grouped(pd.Categorical(list("yxy"), categories=list("zyx")), ["CD4+/CD25 T Reg", "$x$", "CD4+/CD25 T Reg"])
    adata.obs.index = ["same"] * 3
    result = cms.tl.compare_groups(adata, "a", "b")
    assert (result.ari, result.nmi, list(result.table.index)) == (1, pytest.approx(1), ["y", "x"])


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_missing_values_are_left_out_and_counted(missing):
    with pytest.warns(UserWarning, match="2 rows with a missing value left out"):
        result = cms.tl.compare_groups(grouped(["x", "y", missing, "z"], ["p", "q", "q", missing]), "a", "b")
    assert (result.table.shape, result.n_left_out, result.ari) == ((2, 2), 2, 1)


@pytest.mark.parametrize("compare", [cms.tl.compare_groups, cms.pl.compare_groups])
def test_what_cannot_be_compared_is_refused(compare):
    with pytest.raises(KeyError, match="key_b='c'"):
        compare(grouped([1], [1]), "a", "c")
    with pytest.raises(ValueError, match="No row has a group in both"):
        compare(grouped(["x", None], [None, "y"]), "a", "b")
    with pytest.raises(ValueError, match="3,000 different values"):
        compare(grouped(range(3000), range(3000)), "a", "b")
