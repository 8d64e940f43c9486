import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


def with_genes(*genes, **columns):
    return ad.AnnData(np.ones((2, len(genes))), var=pd.DataFrame(columns, index=list(genes)))


def named(var, key="ortholog"):
    return var[key].dropna().to_dict()


def test_mouse_to_human_and_back(tmp_path):
    mouse = with_genes("Trp53", "mt-Co1", "Gm12345678", "Gcg")
    cms.pp.orthologs(mouse, to="human")
    mouse.write_h5ad(tmp_path / "mouse.h5ad")
    assert named(ad.read_h5ad(tmp_path / "mouse.h5ad").var) == {"Trp53": "TP53", "mt-Co1": "MT-CO1", "Gcg": "GCG"}
    back = cms.pp.orthologs(mouse, "mouse", gene_symbols="ortholog", key_added="back", copy=True)
    assert named(back.var, "back") == {gene: gene for gene in ("Trp53", "mt-Co1", "Gcg")}
    assert "back" not in mouse.var


def test_the_users_table_may_have_shared_ambiguous_and_blank_entries():
    pairs = [("Ins1", 3630), ("Ins2 ", 3630), ("Two", 1), ("Two", 2), ("Gcg", 2641), ("Gcg", 2641), ("Lone", None)]
    table = pd.DataFrame([*pairs, ("", 5), (None, 6)], columns=["rat", "entrez"]).assign(pig="other")
    cells = with_genes(*"abcdefg", symbol=["Ins1", "Ins2", "Two", "Gcg", "Lone", "", None])
    cms.pp.orthologs(cells, "entrez", table=table, gene_symbols="symbol")
    assert named(cells.var) == {"a": "3630", "b": "3630", "d": "2641"}


@pytest.mark.parametrize("in_raw", [False, True])
def test_mouse_cells_take_a_human_models_labels(islet_model, islet_query, in_raw):
    cms.pp.orthologs(islet_query, "mouse")
    human = islet_query[:, islet_query.var["ortholog"].notna()].copy()
    mouse = ad.AnnData(islet_query.X, islet_query.obs)
    mouse.var_names = [
        name if isinstance(name, str) else f"Gm{at}x" for at, name in enumerate(islet_query.var["ortholog"])
    ]
    with pytest.raises(ValueError, match=r"another species.*`cms\.pp\.orthologs\(adata, to='human'\)`"):
        cms.tl.project(mouse, islet_model)
    if in_raw:
        mouse.raw = mouse
        mouse = mouse[:, :50].copy()
    cms.pp.orthologs(mouse)
    cms.tl.project(mouse, islet_model, gene_symbols="ortholog", use_raw=in_raw)
    cms.tl.project(human, islet_model)
    np.testing.assert_allclose(mouse.obsm["X_cellmentor"], human.obsm["X_cellmentor"], atol=1e-3)


def test_the_parent_of_a_view_or_a_copy_is_left_alone():
    cells = with_genes("Trp53", "Gcg")
    cells.raw = cells
    view = cells[:1, :1]
    cms.pp.orthologs(view)
    for result in (view, cms.pp.orthologs(cells, copy=True)):
        assert named(result.raw.var) == {"Trp53": "TP53", "Gcg": "GCG"}
    assert (list(cells.var), list(cells.raw.var)) == ([], [])


def test_raw_takes_its_symbols_from_var():
    cells = with_genes("id1", "id2")
    cells.raw = cells
    cells.var["symbol"] = pd.Categorical(["Trp53", "Gcg"])
    cms.pp.orthologs(cells, gene_symbols="symbol")
    assert named(cells.raw.var) == {"id1": "TP53", "id2": "GCG"}


@pytest.mark.parametrize(
    ("genes", "options", "message"),
    [
        (["TP53", "GCG", "C3"], {}, "already have human names.*`to='mouse'`"),
        (["ENSDARG00000035559"], {}, "None of the genes.*`gene_symbols=`"),
        (["Gcg"], {"to": "rat"}, "one of 'mouse', 'human'"),
        (["Gcg"], {"gene_symbols": "symbol"}, "not a column of `var`"),
        (["Gcg"], {"table": {"Gcg": "GCG"}}, "must be a DataFrame"),
    ],
)
def test_what_cannot_be_mapped_is_refused(genes, options, message, refuses):
    cells = with_genes(*genes)
    with refuses(cells, message):
        cms.pp.orthologs(cells, **options)


def test_a_column_of_the_users_own_is_not_overwritten(refuses):
    cells = with_genes("Trp53", "Gcg", ortholog=["mine", "mine too"])
    with refuses(cells, "no record of writing it"):
        cms.pp.orthologs(cells)
    del cells.var["ortholog"]
    for _ in range(2):
        cms.pp.orthologs(cells)
    assert named(cells.var) == {"Trp53": "TP53", "Gcg": "GCG"}
