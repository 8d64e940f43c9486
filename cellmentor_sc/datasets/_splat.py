"""Simulated counts by the Splat model (Zappia, Phipson and Oshlack 2017)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit

from .._arguments import Seed
from .._runtime import progress, row_slices, threads
from ._splat_parameters import resolve_scenario

Params: TypeAlias = Mapping[str, np.ndarray]

_VALUES_PER_BLOCK = 2**18


def simulate_cells(
    scenario: str | Mapping[str, Any], *, n_jobs: int | None = None, rng: Seed = 0
) -> tuple[AnnData, AnnData]:
    """Simulate a reference and a query with known cell types and batch effects.

    Parameters
    ----------
    scenario
        The name of one of :func:`splat_scenarios`, or a dict of parameters under Splatter's names, such as
        `{"nGenes": 2000, "batchCells": [300, 300], "group.prob": [0.7, 0.3]}`. :doc:`/datasets` lists them.
    n_jobs
        Threads; by default one a core. The counts do not depend on it.
    rng
        Seed or generator.

    Returns
    -------
    `(reference, query)`: the first half of the batches (rounded down), and the rest. Each has:

    `X` (cells x genes)
        Raw counts, as a dense float32 array, since few counts are zero in the paper's scenarios.
    `obs["cell_type"]`, `obs["batch"]` (cells)
        `"Group1"`, `"Group2"`, … and `"Batch1"`, `"Batch2"`, …
    `uns["source"]`
        A note that the cells are simulated.
    """
    params = resolve_scenario(scenario)
    generator = np.random.default_rng(rng)
    model = _Splat(params, generator)
    shares = params["group.prob"] / params["group.prob"].sum()
    batches = np.repeat(np.arange(len(params["batchCells"])), params["batchCells"])
    groups = generator.choice(len(shares), size=len(batches), p=shares)

    obs = pd.DataFrame(
        {"cell_type": _numbered("Group", groups), "batch": _numbered("Batch", batches)},
        index=[f"Cell{number + 1}" for number in range(len(batches))],
    )
    var = pd.DataFrame(index=[f"Gene{number + 1}" for number in range(params["nGenes"])])
    in_reference = batches < len(params["batchCells"]) // 2
    reference, query = (
        AnnData(
            model.counts(batches[cells], groups[cells], generator, n_jobs),
            obs=obs[cells].apply(lambda labels: labels.cat.remove_unused_categories()),
            var=var.copy(),
            uns={"source": "Simulated by cellmentor_sc.datasets.simulate_cells. These are not real cells."},
        )
        for cells in (in_reference, ~in_reference)
    )
    return reference, query


class _Splat:
    """What is drawn once for each gene, and so is shared by the reference and the query."""

    def __init__(self, params: Params, rng: np.random.Generator) -> None:
        self.params = params
        self.n_genes = n_genes = int(params["nGenes"])
        means = rng.gamma(params["mean.shape"], 1 / params["mean.rate"], n_genes)
        outliers = np.median(means) * _factors(rng, n_genes, params["out.facLoc"], params["out.facScale"], down=0)
        means = np.where(rng.random(n_genes) < params["out.prob"], outliers, means)
        self.batch_means = means * _factors(rng, n_genes, params["batch.facLoc"], params["batch.facScale"], down=0.5)
        changes = _factors(rng, n_genes, params["de.facLoc"], params["de.facScale"], down=params["de.downProb"])
        self.group_factors = np.where(rng.random(changes.shape) < params["de.prob"][:, None], changes, 1)
        self.variation = np.sqrt(params["bcv.df"] / rng.chisquare(params["bcv.df"], n_genes))

    def counts(
        self, batches: np.ndarray, groups: np.ndarray, rng: np.random.Generator, n_jobs: int | None
    ) -> np.ndarray:
        """Draw cells x genes, in blocks that each have their own random stream."""
        counts = np.empty((len(batches), self.n_genes), dtype=np.float32)
        blocks = row_slices(len(batches), _VALUES_PER_BLOCK // self.n_genes + 1)
        work = zip(blocks, rng.spawn(len(blocks)), strict=True)
        with threads(n_jobs) as pool:
            drawn = pool.imap(lambda item: self._block(batches[item[0]], groups[item[0]], item[1]), work)
            for rows, block in zip(progress(blocks, "Simulating"), drawn, strict=True):
                counts[rows] = block
        return counts

    def _block(self, batches: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        params = self.params
        means = self.batch_means[batches] * self.group_factors[groups]
        library_sizes = rng.lognormal(params["lib.loc"], params["lib.scale"], len(batches))
        means *= (library_sizes / means.sum(axis=1))[:, None]
        # A mean or a rate can underflow to zero, and the count is then zero too.
        tiny = np.finfo(np.float32).tiny
        dispersion = np.square((params["bcv.common"] + 1 / np.sqrt(means + tiny)) * self.variation)
        rates = rng.standard_gamma(1 / dispersion) * means * dispersion
        counts = rng.poisson(rates)
        if "dropout.mid" in params:
            shape, mid = params["dropout.shape"][batches, None], params["dropout.mid"][batches, None]
            counts *= rng.random(rates.shape) >= expit(shape * (np.log(rates + tiny) - mid))
        return counts


def _factors(
    rng: np.random.Generator, n_genes: int, loc: np.ndarray, scale: np.ndarray, down: float | np.ndarray
) -> np.ndarray:
    """Draw a log-normal fold change for each gene, and each entry of `loc`; it is below 1 with chance `down`."""
    shape = (*loc.shape, n_genes)
    sizes = np.abs(rng.normal(loc[..., None], scale[..., None], shape))
    return np.exp(np.where(rng.random(shape) < np.asarray(down)[..., None], -sizes, sizes))


def _numbered(prefix: str, codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, [f"{prefix}{number + 1}" for number in range(codes.max() + 1)])
