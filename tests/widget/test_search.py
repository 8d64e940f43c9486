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
        'genes <- c("KRT5",\n  "HLA-DRA")',
        '[1] "KRT5"   \n[2] "HLA-DRA"',
        "[1] KRT5 [2] HLA-DRA",
        "KRT5, 'HLA-DRA'",
        "\u201cKRT5\u201d \u2018HLA-DRA\u2019",
        repr(pd.Index(WANTED, name="gene")),
        repr(list(np.array(WANTED))),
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
        ("F3 GCG TTR F1 INS IAPP", FACTORS[1::-1]),
        ("INS", ["INS"]),
        ("INS, F3", ["INS", "F3"]),
    ],
)
def test_part_of_a_factors_name_finds_it(text, meant):
    assert find_features(text, FACTORS, [*FACTORS, "F3", "INS"]).names == meant


def test_nothing_is_guessed():
    found = find_features("KRT1, IAPP, F1, mt1, Mt1", GENES + FACTORS, GENES + FACTORS)
    assert (found.names, list(found.rest)) == (["Mt1"], ["KRT1", "IAPP", "F1", "mt1"])
    assert found.complaint.startswith("The data has no feature named KRT1, IAPP, F1. 'mt1' could mean 'Mt1'")
    assert find_features("TTR", FACTORS, FACTORS).rest == {"TTR": FACTORS[1:]}
    assert find_features("IAP", FACTORS, FACTORS).rest == {"IAP": []}


@pytest.mark.parametrize("write", [repr, ", ".join, "\n".join, "\t".join, lambda names: repr(pd.Index(names))])
def test_each_name_of_a_list_is_selected_or_reported_whole(seed, write):
    types = ["CD4 T", "CD4 T, naive", "T (cycling)", "Peyer's patch B", "CD14 Mono"]
    genes, absent = ["CD4", "T", "CD14", "l(2)gl", "c", "2099"], ["CD8 T", "CD4 T memory", "Mono", "Hofbauer's", "7"]
    names = np.random.default_rng(seed).permutation(types + genes + absent).tolist()
    found = find_features(write(names), types, types + genes)
    assert found.names == [name for name in names if name not in absent]
    assert list(found.rest) == [name for name in names if name in absent]


def test_what_is_no_list_of_names_is_reported():
    assert list(find_features("[]", GENES, GENES).rest) == ["[]"]
    assert list(find_features("c(KRT5=1, KRT14=2)", GENES, GENES).rest) == ["KRT5=1", "KRT14=2"]
    assert "..." in find_features(repr(pd.Index(GENES * 100)), GENES, GENES).rest
