import numpy as np
import pandas as pd
import pytest

from cellmentor_sc._widget.search import find_features

GENES = ["KRT5", "KRT14", "HLA-DRA", "Mt1", "MT1"]
FACTORS = ["F1 INS IAPP", "F3 GCG TTR", "F10 SST TTR"]
WANTED = ["KRT5", "HLA-DRA"]


@pytest.mark.parametrize(
    "text",
    [
        "krt5 hla-dra",
        " KRT5,HLA-DRA; ",
        "KRT5\tHLA-DRA\n",
        "[KRT5, HLA-DRA]",
        'c("KRT5", "HLA-DRA")',
        f"genes = {WANTED}",
        *(repr(form(WANTED)) for form in (list, tuple, pd.Index, np.array)),
    ],
)
def test_a_list_is_read_however_it_was_written(text):
    found = find_features(text, GENES, GENES)
    assert (found.names, found.complaint) == (WANTED, "")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("F1", FACTORS[:1]),
        ("f3", FACTORS[1:2]),
        ("iapp", FACTORS[:1]),
        ("SST TTR", FACTORS[2:]),
        ("F1 F10", FACTORS[::2]),
        ("F3 GCG TTR, F1 INS IAPP", FACTORS[1::-1]),
        ("INS", ["INS"]),
    ],
)
def test_part_of_a_factors_name_finds_it(text, meant):
    assert find_features(text, FACTORS, [*FACTORS, "F3", "INS"]).names == meant


def test_nothing_is_guessed():
    found = find_features("KRT1, TTR, mt1, Mt1", GENES + FACTORS, GENES + FACTORS)
    assert (found.names, list(found.rest)) == (["Mt1"], ["KRT1", "TTR", "mt1"])
    assert found.complaint.startswith("The data has no feature named KRT1. 'TTR' could mean 'F3 GCG TTR'")
