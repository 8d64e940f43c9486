"""Simulated counts by the Splat model (Zappia, Phipson and Oshlack 2017)."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit

from .._arguments import Seed, one_of
from .._messages import quoted
from .._runtime import progress, row_slices, threads

Params: TypeAlias = Mapping[str, np.ndarray]

_VALUES_PER_BLOCK = 2**18
_RANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "a whole number above 0": lambda values: (values > 0) & (values == np.round(values)),
    "a number above 0": lambda values: values > 0,
    "a number of 0 or more": lambda values: values >= 0,
    "a number from 0 to 1": lambda values: (values >= 0) & (values <= 1),
    "a number": np.isfinite,
}
_COUNT, _POSITIVE, _SPREAD, _PROBABILITY, _ANY = _RANGES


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


class _Parameter(NamedTuple):
    default: Any
    allowed: str
    one_per: Literal["batch", "group"] | None = None


_PARAMETERS = {
    "nGenes": _Parameter(10_000, _COUNT),
    "batchCells": _Parameter([500, 500], _COUNT, "batch"),
    "batch.facLoc": _Parameter(0.1, _ANY, "batch"),
    "batch.facScale": _Parameter(0.1, _SPREAD, "batch"),
    "mean.shape": _Parameter(0.6, _POSITIVE),
    "mean.rate": _Parameter(0.3, _POSITIVE),
    "out.prob": _Parameter(0.05, _PROBABILITY),
    "out.facLoc": _Parameter(4, _ANY),
    "out.facScale": _Parameter(0.5, _SPREAD),
    "group.prob": _Parameter([0.25] * 4, _PROBABILITY, "group"),
    "de.prob": _Parameter(0.1, _PROBABILITY, "group"),
    "de.downProb": _Parameter(0.5, _PROBABILITY, "group"),
    "de.facLoc": _Parameter(0.1, _ANY, "group"),
    "de.facScale": _Parameter(0.4, _SPREAD, "group"),
    "lib.loc": _Parameter(11, _ANY),
    "lib.scale": _Parameter(0.2, _SPREAD),
    "bcv.common": _Parameter(0.1, _SPREAD),
    "bcv.df": _Parameter(60, _POSITIVE),
    "dropout.mid": _Parameter(None, _ANY, "batch"),
    "dropout.shape": _Parameter(-1, _ANY, "batch"),
}


def splat_scenarios() -> dict[str, dict[str, Any]]:
    """Return the parameters of the CellMentor paper's simulations, by scenario.

    Returns
    -------
    A new dictionary with the keys `"two_batch_01"` to `"two_batch_10"`, `"four_batch_01"` to `"four_batch_10"`,
    `"rare"` and `"challenge"`. Each value can be changed and passed to :func:`simulate_cells`.
    """
    return json.loads((files(__package__) / "data" / "splat_scenarios.json").read_text(encoding="utf-8"))


def resolve_scenario(scenario: str | Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return every parameter in use, checked, with one value for each batch or group where it has one."""
    named = splat_scenarios()
    given = named[one_of("scenario", scenario, named)] if isinstance(scenario, str) else scenario
    if not isinstance(given, Mapping):
        raise TypeError(f"`scenario` must be a name or a dict of parameters, not a {type(scenario).__name__}.")
    if unknown := [name for name in given if name not in _PARAMETERS]:
        raise ValueError(f"Splat has no parameter {quoted(unknown)}. It has {quoted(_PARAMETERS, len(_PARAMETERS))}.")

    chosen = {name: given.get(name, parameter.default) for name, parameter in _PARAMETERS.items()}
    if chosen["dropout.mid"] is None:
        del chosen["dropout.mid"]
    shapes = {None: (), "batch": (np.size(chosen["batchCells"]),), "group": (np.size(chosen["group.prob"]),)}
    params = {name: _checked(name, value, shapes[_PARAMETERS[name].one_per]) for name, value in chosen.items()}
    if len(params["batchCells"]) < 2:
        raise ValueError("A reference and a query need two batches or more. Pass, say, `'batchCells': [500, 500]`.")
    if not np.isclose(total := params["group.prob"].sum(), 1, atol=1e-3):
        raise ValueError(f"'group.prob' holds each group's share of the cells, so it must sum to 1, not {total:g}.")
    return params


def _checked(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    _, allowed, one_per = _PARAMETERS[name]
    each = f", or a list of {shape[0]} such numbers, one for each {one_per}" if one_per else ""
    refusal = ValueError(f"{name!r} is {value!r}, but it must be {allowed}{each}.")
    try:
        values = np.broadcast_to(np.asarray(value, dtype=float), shape)
    except (TypeError, ValueError):
        raise refusal from None
    if not (np.isfinite(values) & _RANGES[allowed](values)).all():
        raise refusal
    return values.astype(int if allowed == _COUNT else float)
