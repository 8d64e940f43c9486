"""What is missing in one call is missing in all."""

import numpy as np
import pytest

import cellmentor_sc as cms
from cellmentor_sc._data.missing import MISSING_MARKS
from cellmentor_sc._data.obs import read_groups, read_labels, read_variable


@pytest.mark.parametrize("mark", [*MISSING_MARKS, " [not available] ", "nan"])
def test_a_mark_is_missing_as_a_group_a_label_and_a_variable(mark):
    cohort = cms.datasets.simulate_cohort(30)
    cohort.obs["p53"] = ["wild type", "null", mark] * 10
    is_missing = np.arange(30) % 3 == 2
    assert list(read_groups(cohort, "p53", "groupby").isna()) == list(is_missing)
    assert list(read_labels(cohort, "p53").codes < 0) == list(is_missing)
    assert list(read_variable(cohort, "p53", "keys").isna()) == list(is_missing)


def test_the_code_of_a_missing_category_is_no_type(islet_query, caplog):
    islet_query.obs["code"] = islet_query.obs["cell_type"].mask(np.arange(100) % 4 == 0).cat.codes
    assert list(read_labels(islet_query, "code").names) == list("01234")
    assert "'-1' in 25 rows, read as no label" in caplog.text
