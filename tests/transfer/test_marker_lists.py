"""Labels from lists of marker genes."""

import logging

import anndata as ad
import numpy as np
import pytest

import cellmentor_sc as cms
from cellmentor_sc._transfer.adata import markers as edge

MARKERS = {
    "alpha": ["GCG", "TTR", "IRX2"],
    "beta": ["INS", "IAPP", "HADH"],
    "ductal": ["KRT19", "KRT7", "TACSTD2"],
    "acinar": ["PRSS1", "CPA1", "CTRB1"],
}
ABSENT = {"mast": ["TPSAB1", "CPA3", "KIT"], "macrophage": ["C1QA", "C1QB", "TYROBP"]}


@pytest.fixture(scope="module")
def donor():
    """Sixty cells of each listed type, and as many endothelial cells, which have no list."""
    cells = cms.datasets.pancreas()[0]
    obs = cells.obs[cells.obs["cell_type"].isin([*MARKERS, "endothelial"])]
    return cells[obs.groupby("cell_type", observed=True).head(60).index].copy()


@pytest.fixture
def cells(donor):
    return donor.copy()


def agreement(cells, listed):
    """Return the share of right labels in the worst type, where Unknown is right for a type with no list."""
    truth = cells.obs["cell_type"].astype(str)
    is_right = cells.obs["cellmentor_label"].astype(str) == truth.where(truth.isin(listed), "Unknown")
    return is_right.groupby(truth).mean().min()


def test_absent_types_take_no_cells_and_an_unlisted_one_is_unknown(cells, seed, caplog, tmp_path):
    with caplog.at_level(logging.INFO, "cellmentor_sc"):
        cms.tl.label_from_markers(cells, MARKERS | ABSENT, rng=seed)
    assert agreement(cells, MARKERS) > 0.85
    assert "'mast', 'macrophage'" in caplog.text
    assert set(cells.uns["cellmentor_projection"]["classes"]) == set(MARKERS)
    unlisted = cells.obs[cells.obs["cell_type"] == "endothelial"]
    assert (unlisted["cellmentor_reason"] == "novel").mean() > 0.85
    assert (cells.obs["cellmentor_novelty"][cells.obs["cellmentor_reason"] == "novel"] > 1).all()

    cells.write_h5ad(tmp_path / "cells.h5ad")
    other = cms.datasets.pancreas()[1]
    other = cms.tl.project(
        other[other.obs["cell_type"].isin(MARKERS)], ad.read_h5ad(tmp_path / "cells.h5ad"), copy=True
    )
    assert (other.obs["cellmentor_best_match"].astype(str) == other.obs["cell_type"].astype(str)).mean() > 0.9


def test_one_list_is_enough_and_a_second_run_replaces_the_first(cells, seed):
    for name in ("alpha", "acinar"):
        cms.tl.label_from_markers(cells, {name: MARKERS[name]}, rng=seed)
        assert agreement(cells, [name]) > 0.85


def test_cells_beyond_the_sample_are_scored_by_their_neighbours(cells, monkeypatch, seed):
    monkeypatch.setattr(edge, "MAX_CELLS", 200)
    fits, withhold = [], edge._withhold
    monkeypatch.setattr(edge, "_withhold", lambda *given: (fits.append(given[-1]), withhold(*given)))
    cms.tl.label_from_markers(cells, MARKERS, rng=seed)
    assert cells.uns["cellmentor"]["params"]["n_fitted_cells"] < 100
    assert np.mean((fits[0] < 0.5) == (cells.obs["cell_type"] == "endothelial")) > 0.95
    assert agreement(cells, MARKERS) > 0.85


def test_batches_reach_the_fit_and_the_projection_and_the_matrix_is_reported_once(cells, seed, caplog):
    cells.obs["lane"] = np.random.default_rng(seed).choice(["a", "b"], cells.n_obs)
    with caplog.at_level(logging.INFO, "cellmentor_sc"):
        cms.tl.label_from_markers(cells, MARKERS, batch_key="lane", rng=seed)
    assert agreement(cells, MARKERS) > 0.85
    assert {cells.uns[key]["params"]["batch_key"] for key in ("cellmentor", "cellmentor_projection")} == {"lane"}
    assert sum(line.startswith("Read ") for line in caplog.messages) == 1


def test_absent_genes_are_named(cells):
    with pytest.warns(UserWarning, match="'INSULIN', 'NOSUCH'.*No gene is left of 'ghost'"):
        cms.tl.label_from_markers(cells, MARKERS | {"beta": ["INSULIN", *MARKERS["beta"]], "ghost": "NOSUCH"})
    assert agreement(cells, MARKERS) > 0.85


@pytest.mark.parametrize(
    ("markers", "words"),
    [
        (["INS"], "must be a dict"),
        ({}, "must be a dict"),
        ({"beta": []}, "one or more gene names"),
        ({"beta": ["INS", None]}, "one or more gene names"),
        ({"Unknown": ["INS"]}, "cannot name a type"),
        ({"a": ["INS", "GCG"], "b": ["GCG", "INS"]}, "'a' and 'b' have the same markers"),
        ({"alpha": ["Gcg", "Ttr"], "beta": ["Iapp"]}, "'Gcg'.*another species"),
        (ABSENT, "No list's genes are expressed together"),
    ],
)
def test_bad_lists_are_refused(cells, markers, words, refuses):
    with refuses(cells, words):
        cms.tl.label_from_markers(cells, markers)


def test_too_few_cells_are_refused(cells, refuses):
    with refuses(few := cells[:20].copy(), "20 cells"):
        cms.tl.label_from_markers(few, MARKERS)
