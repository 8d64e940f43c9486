import numpy as np
import pytest

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def wide():
    """More genes than can all be markers."""
    reference, _ = cms.datasets.pancreas()
    return reference[reference.obs["cell_type"].isin(["alpha", "beta", "delta"])][:240].copy()


def markers(adata, **options):
    marked = cms.pp.marker_genes(adata, "cell_type", copy=True, **options)
    return set(marked.var_names[marked.var["cellmentor_gene"]])


@pytest.mark.parametrize("flavor", ["default", "paper"])
def test_the_hormones_are_found_and_the_fit_chooses_the_same_genes(wide, flavor):
    found = markers(wide, flavor=flavor)
    assert {"INS", "GCG", "SST"} <= found
    assert len(found) < wide.n_vars / 3
    fitted = cms.tl.cellmentor(wide, "cell_type", flavor=flavor, n_factors=4, n_iter=2, copy=True)
    assert set(fitted.uns["cellmentor"]["genes"]) == found


@pytest.mark.parametrize("as_given", [str, lambda gene: [gene], lambda gene: np.array([gene, gene])])
def test_include_adds_genes(wide, as_given):
    chosen = markers(wide)
    own = min(set(wide.var_names) - chosen)
    assert markers(wide, include=as_given(own)) == chosen | {own}


@pytest.mark.parametrize(("gene", "words"), [("INSS", "Check their spelling"), ("Ins", "Upper-casing")])
def test_include_refuses_a_gene_that_is_not_there(islet_reference, refuses, gene, words):
    with refuses(islet_reference, f"`include` names genes that are not in `X`: '{gene}'.*{words}"):
        cms.pp.marker_genes(islet_reference, "cell_type", include=[gene])


def test_mask_var_bounds_the_choice(wide):
    adata = wide.copy()
    adata.var["allowed"] = np.arange(adata.n_vars) % 2 == 0
    found = markers(adata, mask_var="allowed")
    assert set() < found <= set(adata.var_names[::2])
    assert markers(adata, mask_var=adata.var["allowed"].to_numpy()) == found


def test_batch_key_keeps_a_donors_gene_from_passing_for_a_marker(wide):
    adata = wide[wide.obs["cell_type"] != "delta"].copy()
    is_second = np.random.default_rng(0).random(adata.n_obs) < np.where(adata.obs["cell_type"] == "alpha", 0.8, 0.2)
    adata.obs["donor"] = np.where(is_second, "second", "first")
    values = adata.X.toarray()
    gene = np.flatnonzero(~values.any(axis=0))[0]
    values[is_second, gene] = 1
    adata.X = values
    assert adata.var_names[gene] in markers(adata) - markers(adata, batch_key="donor")


def test_key_added_and_copy(islet_reference, unchanged):
    with unchanged(islet_reference):
        marked = cms.pp.marker_genes(islet_reference, "cell_type", key_added="mine", copy=True)
    assert list(marked.var.columns) == ["mine"]
    assert cms.pp.marker_genes(islet_reference, "cell_type") is None
    assert list(islet_reference.var["cellmentor_gene"]) == list(marked.var["mine"])
