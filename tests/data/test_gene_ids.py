"""A gene is the same gene under its ids and its earlier symbols, and under nothing else."""

import anndata
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms
from cellmentor_sc._data.matrix.gene_names import is_rna, positions_among


def names(text):
    return np.array(text.split(), dtype=object)


@pytest.mark.parametrize(
    ("genes", "wanted", "positions"),
    [
        ("IGJ KNTC2 ESR1", "NDC80 JCHAIN", [1, 0, -1]),
        ("JCHAIN NDC80", "KNTC2 IGJ", [1, 0]),
        ("ENSG00000091831.22 ENSG00000132465", "IGJ ESR1", [1, 0]),
        ("ESR1 IGJ", "ENSG00000132465.11 ENSG00000091831", [1, 0]),
        ("2099 10403 3512", "JCHAIN ESR1 NDC80", [1, 2, 0]),
        ("ENSMUSG00000059552 Igj", "Jchain Trp53", [1, 0]),
        # A gene that is there under the wanted name is not joined by another.
        ("IGJ JCHAIN", "JCHAIN", [-1, 0]),
        # Two candidates on either side are no match.
        ("IGJ ENSG00000132465", "JCHAIN", [-1, -1]),
        ("ENSG00000132465", "IGJ JCHAIN", [-1]),
        ("Esr1 ENSMUSG00000059552", "ESR1 TP53", [-1, -1]),
        # 1 and 2 are the Entrez ids of these.
        ("1 2 3", "A1BG A2M", [-1, -1, -1]),
    ],
)
def test_what_matches(genes, wanted, positions):
    assert list(positions_among(names(genes), names(wanted))) == positions


def test_row_numbers_that_a_filter_left_are_no_entrez_ids(seed):
    numbers = np.random.default_rng(seed).choice(30_000, 300, replace=False).astype(str).astype(object)
    assert (positions_among(numbers, cms.datasets.pancreas()[0].var_names.to_numpy(dtype=object)) < 0).all()


def test_todays_symbols_give_the_labels_of_the_old_ones(islet_query, islet_model, islet_projected, caplog):
    cms.pp.map_genes(islet_query)
    symbols = islet_query.var["symbol"].astype(object)
    n_renamed = (symbols.notna() & (symbols != islet_query.var_names)).sum()
    islet_query.var_names = symbols.fillna(islet_query.var_names.to_series()).to_numpy()
    cms.tl.project(islet_query, islet_model)
    assert n_renamed > 10
    assert f"matched by an id or another symbol: {n_renamed}." in caplog.text
    np.testing.assert_allclose(*(cells.obsm["X_cellmentor"] for cells in (islet_query, islet_projected)), atol=1e-5)


def test_map_genes(refuses):
    cells = anndata.AnnData(np.ones((2, 4)), var=pd.DataFrame(index=names("IGJ ENSG00000091831.5 Igj nothing")))
    cells.raw = cells
    cms.pp.map_genes(cells)
    assert list(cells.raw.var["symbol"].astype(object).fillna("")) == ["JCHAIN", "ESR1", "Jchain", ""]
    numbered = anndata.AnnData(np.ones((2, 4)))
    with refuses(numbered, "None of the genes"):
        cms.pp.map_genes(numbered)


def test_orthologues_are_found_by_id():
    cells = anndata.AnnData(np.ones((2, 1)), var=pd.DataFrame(index=["ENSMUSG00000059552"]))
    assert list(cms.pp.orthologs(cells, copy=True).var["ortholog"]) == ["TP53"]


def test_peaks_are_no_genes():
    genes, peaks = names("IGHV3-30-5 RP11-34P13.3 CHRM1 KRTAP5-1"), names("chr1:1-6 chrX-1-6 chr2_1_6 1:1-6")
    assert list(is_rna(pd.DataFrame(index=[*genes, *peaks]))) == [True] * 4 + [False] * 4
