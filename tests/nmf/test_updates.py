from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from cellmentor_sc._data.classes import Classes
from cellmentor_sc._nmf import products
from cellmentor_sc._nmf.factorise import Factors, RunawayError, Schedule, factorise
from cellmentor_sc._nmf.init import init_factors, matched_to
from cellmentor_sc._nmf.nnls import Projector
from cellmentor_sc._nmf.objective import Penalties, PenaltyWeights, per_cell_penalties, published_penalties
from cellmentor_sc._runtime import SERIAL, threads

# A made-up problem of 90 cells and 60 genes, and what the authors' R package 1.1.2 gives for it.
R = dict(np.load(Path(__file__).parent / "r_package_updates.npz"))
CELLS = sparse.csr_matrix(R["X"])
CLASSES = Classes(R["labels"], R["labels"].max() + 1)
START = Factors(np.ascontiguousarray(R["W0"]), np.ascontiguousarray(R["H0"]))
PUBLISHED = published_penalties(PenaltyWeights(*(float(R[name]) for name in PenaltyWeights._fields)), CLASSES)


def run(penalties, n_iter, *, unit_length=False, momentum=0.0, cells=CELLS, classes=CLASSES, start=START, pool=SERIAL):
    return factorise(
        products.tiles(cells, start.basis.shape[1]),
        start,
        classes,
        penalties,
        Schedule(n_iter, unit_length, momentum),
        pool,
    )


def per_cell(alpha=2.0, beta=0.02, gamma=0.0, delta=0.0, classes=CLASSES):
    return per_cell_penalties(PenaltyWeights(alpha, beta, gamma, delta), classes, *START.basis.shape)


@pytest.fixture(params=[0.0, np.inf], ids=["dense", "sparse"])
def _both_products(request, monkeypatch):
    monkeypatch.setattr(products, "_DENSE_ABOVE", request.param)
    monkeypatch.setattr(products, "_BLOCK_ROWS", 32)


@pytest.mark.usefixtures("_both_products")
@pytest.mark.parametrize("n_iter", [1, 25])
def test_equals_the_r_package(n_iter):
    factors = run(PUBLISHED, n_iter)
    np.testing.assert_allclose(factors.basis, R[f"W_after_{n_iter}"], rtol=1e-8)
    np.testing.assert_allclose(factors.usage, R[f"H_after_{n_iter}"], rtol=1e-8)
    np.testing.assert_allclose(factors.loss[-1], R[f"terms_after_{n_iter}"], rtol=1e-8)
    np.testing.assert_allclose([terms.total for terms in factors.loss], R["loss"][1 : n_iter + 1], rtol=1e-8)


def test_projection_equals_the_r_package():
    np.testing.assert_allclose(Projector(R["W_after_25"])(sparse.csr_matrix(R["X_query"])), R["H_query"], rtol=1e-8)


def test_terms_equal_their_definitions_with_uneven_weights():
    rng = np.random.default_rng(0)
    pairs = 0.1 * rng.random((CLASSES.count, CLASSES.count)) * (1 - np.eye(CLASSES.count))
    penalties = Penalties(rng.random(90), pairs, 0.3, 0.7)
    factors = run(penalties, 3)
    w, h = factors.basis, factors.usage
    means = np.array([h[R["labels"] == code].mean(axis=0) for code in range(CLASSES.count)])
    expected = [
        0.5 * np.square(R["X"] - h @ w.T).sum(),
        0.5 * penalties.cells @ np.square(h - means[R["labels"]]).sum(axis=1),
        0.5 * (pairs * np.square(means[:, None] - means).sum(axis=2)).sum(),
        0.3 * h.sum(),
        0.5 * 0.7 * (w.T @ w * (1 - np.eye(6))).sum(),
    ]
    np.testing.assert_allclose(factors.loss[-1], expected, rtol=1e-10)


@pytest.mark.parametrize("penalty_weights", [{}, {"gamma": 0.01, "delta": 0.1}])
def test_loss_falls_with_unit_length_factors(penalty_weights):
    factors = run(per_cell(**penalty_weights), 60, unit_length=True, start=matched_to(START, CELLS))
    assert (np.diff([terms.total for terms in factors.loss]) < 0).all()
    np.testing.assert_allclose(np.linalg.norm(factors.basis, axis=0), 1)


def test_momentum_reaches_a_loss_in_fewer_iterations():
    def loss(n_iter, momentum):
        return run(per_cell(), n_iter, unit_length=True, momentum=momentum).loss[-1].total

    assert loss(30, 0.9) < loss(40, 0.0)


def test_per_cell_weights_give_the_same_basis_for_four_times_the_cells():
    classes = Classes(np.tile(CLASSES.codes, 4), CLASSES.count)
    many = {
        "cells": sparse.vstack([CELLS] * 4, format="csr"),
        "start": Factors(START.basis, np.tile(START.usage, (4, 1))),
    }
    once = run(per_cell(2, 0.05, 0.01, 0.1), 20, unit_length=True)
    four_times = run(per_cell(2, 0.05, 0.01, 0.1, classes), 20, unit_length=True, classes=classes, **many)
    np.testing.assert_allclose(four_times.basis, once.basis, rtol=1e-8)


def test_alpha_tightens_classes_and_beta_parts_them():
    def scatter(alpha, beta):
        usage = run(per_cell(alpha, beta), 60, unit_length=True).usage
        means = CLASSES.means(usage)
        return np.square(usage - means[CLASSES.codes]).sum(), means.var(axis=0).sum()

    assert scatter(2, 0)[0] < 0.5 * scatter(0, 0)[0]
    assert scatter(2, 0.1)[1] > 1.1 * scatter(2, 0)[1]


def test_a_fit_that_runs_away_is_stopped():
    with pytest.raises(RunawayError):
        run(per_cell(beta=100), 200, unit_length=True)


def test_planted_factors_come_back():
    rng = np.random.default_rng(0)
    planted = rng.random((80, 4)) * (rng.random((80, 4)) < 0.3)
    classes = Classes(np.arange(200) % 4, 4)
    usage = np.eye(4)[classes.codes] + rng.random((200, 4)) * (rng.random((200, 4)) < 0.2)
    cells = sparse.csr_matrix(usage @ planted.T)
    start = matched_to(init_factors("regulated", cells, classes, 4, rng), cells)
    options = {"cells": cells, "classes": classes, "start": start, "unit_length": True, "momentum": 0.9}
    basis = run(per_cell(0, 0, classes=classes), 200, **options).basis
    assert (np.einsum("gk,gk->k", basis, planted / np.linalg.norm(planted, axis=0)) > 0.999).all()


@pytest.mark.usefixtures("_both_products")
def test_float32_follows_float64_has_no_denormals_and_ignores_the_threads():
    options = {
        "cells": CELLS.astype(np.float32),
        "start": Factors(*(R[name].astype("f4", "C") for name in ("W0", "H0"))),
    }
    np.testing.assert_allclose(run(PUBLISHED, 25, **options).basis, R["W_after_25"], atol=1e-3)

    alone = run(per_cell(gamma=0.1), 500, unit_length=True, **options)
    with threads(2) as pool:
        shared = run(per_cell(gamma=0.1), 500, unit_length=True, pool=pool, **options)
    np.testing.assert_array_equal(alone.basis, shared.basis)
    assert alone.usage.dtype == np.float32
    assert min(alone.basis.min(), alone.usage.min()) ** 2 > np.finfo(np.float32).tiny
