"""`tl.programs`."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from .._arguments import whole_number
from .._data import entries, slots
from .._data.access import check_adata, check_writable, recorded
from .._data.classes import Classes
from .._data.fingerprints import fingerprint_column
from .._data.matrix.cells import Cells
from .._data.matrix.sample import Sample, Seed, masked_genes, shuffled_cells
from .._data.matrix.scale import Values
from .._data.matrix.source import var_positions
from .._data.obs import Labels, read_batches, read_labels
from .._data.ownership import check_free, commit_ours
from .._docs import shared_parameters
from .._messages import counted, inform, quoted, warn
from .._programs.adata.factors import programs_key
from .._programs.adata.format import PROGRAMS_FORMAT, NamedPrograms, read_programs
from .._programs.fit import find_programs
from .._programs.genes import GeneMoments, per_total
from .._programs.scoring import Programs
from .._runtime import threads
from .._transfer.adata.training import MAX_CELLS

_MOST_GENES = 5000
_MOST_STARTS = 200
_FEWEST_CELLS = 30
_SPARE_DIMENSIONS = 10
_GENES_IN_A_NAME = 3
_LEFT_OUT = {
    "unstable": "that too few starts found",
    "weak": "too weak to score a cell on",
    "narrow": "on very few genes or cells",
    "depth": "that followed sequencing depth",
    "redundant": "that echoed a stronger one",
}


@shared_parameters
def programs(
    adata: AnnData,
    label_key: str,
    *,
    batch_key: str | None = None,
    reference: AnnData | None = None,
    n_starts: int = 50,
    mask_var: str | ArrayLike | None = None,
    max_cells: int | None = MAX_CELLS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key_added: str = slots.PROGRAMS,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Find what cells are doing apart from what they are, such as an interferon response or the cell cycle.

    A program is a set of genes that rise together among the cells of a type. Only those that stand above the noise and
    come back from other random starts are reported, so there may be none. See :doc:`/programs`.

    Parameters
    ----------
    adata
        The cells of all conditions together: in memory, backed, lazy or on Dask.
    label_key
        The column of `obs` with the cell types, given or projected. What differs between types is no program. Cells
        with a missing value or `"Unknown"` there are scored, but not learned from.
    batch_key
        The column of `obs` with each cell's donor or study. Programs are then learned only from what varies within
        these. Do not pass the condition, or samples that each have one condition: that hides the response to it.
    reference
        An AnnData that this function has run on. The cells are scored on its programs, and none are learned.
    n_starts
        The number of random starts, from 2 to 200. Up to ten times as many are made while a program's stability is
        too near the bar to call.
    mask_var
        The genes to use in place of the 2,000 most variable: a boolean array, or the name of such a column of `var`.
        At most 5,000.
    max_cells
        The most cells to learn from. More are sampled, with rare types whole. `None` uses every cell.
    {matrix}
    key_added
        The name to use for `programs` in every slot. Earlier programs of that name are replaced.
    {n_jobs}
    {rng}
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["X_programs"]` (cells x programs)
        Each cell's usage: 0 at the resting level of its type, and 1 at the 99th percentile of the cells learned from.
    `varm["programs"]` (genes x programs)
        Each gene's non-negative weight.
    `uns["programs"]`
        The programs' `names` and `stability`, the `params`, and what is needed to score other cells.
    """
    check_writable(adata, copy=copy)
    check_free(adata, key_added, entries.PROGRAMS, obsm=[slots.factors(key_added)], varm=[key_added])
    whole_number("n_starts", n_starts, least=2, most=_MOST_STARTS)
    if max_cells is not None:
        whole_number("max_cells", max_cells, least=_FEWEST_CELLS)
    labels = read_labels(adata, label_key)
    batches = np.zeros(adata.n_obs, dtype=int) if batch_key is None else read_batches(adata, batch_key).codes
    if reference is not None:
        check_adata(reference, "reference")
        if batch_key is not None or mask_var is not None:
            raise ValueError("With `reference=` nothing is learned, so leave `batch_key=` and `mask_var=` out.")
        # Of several sets, the one with the name that this one is to have.
        named = read_programs(reference, programs_key(reference, key_added if key_added in reference.uns else None))

    generator = np.random.default_rng(rng)
    sample = shuffled_cells(
        adata, generator, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, values=values, n_jobs=n_jobs
    )
    params: dict[str, Any] = {"label_key": label_key, "gene_symbols": gene_symbols, **sample.cells.params()}
    if reference is None:
        chosen = None if mask_var is None else masked_genes(adata, sample.cells, mask_var)
        training = _Training.of(sample, labels, batches, max_cells)
        params |= {"mask_var": mask_var, "max_cells": max_cells, "rng": rng}
        named, left_out = _learn(training, chosen, n_starts, generator, n_jobs)
        params |= {"batch_key": batch_key, "n_starts": n_starts, "n_fitted_cells": len(training.sample.rows)}
    else:
        sample.cells.source.check_names(named.genes)
    usage = np.concatenate(list(sample.cells.map(_scorer(named, sample.cells), n_jobs=n_jobs, description="Scoring")))

    if reference is None:
        named = _with_mean_usage(named, usage[sample.rows], training.labels.codes[sample.rows])
        inform(_summary(named, training, left_out))
    else:
        inform(f"Scored {counted(adata.n_obs, 'cell')} on the reference's {counted(len(named.names), 'program')}.")
    weights = np.vstack([named.programs.weights, np.zeros(len(named.names))]).astype(np.float32)
    return commit_ours(
        adata,
        copy=copy,
        obs=fingerprint_column(key_added, "programs", named.id, adata.n_obs),
        obsm={slots.factors(key_added): usage},
        varm={key_added: weights[var_positions(adata, named.genes, gene_symbols)]},
        uns={key_added: {**PROGRAMS_FORMAT.encode(named), "params": recorded(**params)}},
    )


@dataclass(frozen=True)
class _Training:
    """The cells to learn from, with the labels of all cells."""

    sample: Sample
    labels: Labels
    batches: np.ndarray
    n_labelled: int

    @classmethod
    def of(cls, sample: Sample, labels: Labels, batches: np.ndarray, max_cells: int | None) -> _Training:
        labels = labels.only(np.isin(np.arange(len(labels.codes)), sample.rows))
        labelled = sample.subset(labels.codes[sample.rows] >= 0)
        classes = Classes(labels.codes[labelled.rows], len(labels.names))
        if len(labelled.rows) and max_cells is not None:
            labelled = labelled.subset(classes.first(max_cells))
        if len(labelled.rows) < max(_FEWEST_CELLS, 3 * classes.count):
            raise ValueError(
                f"There are {counted(len(labelled.rows), 'cell')} with a type and any counts to learn from, in "
                f"{counted(classes.count, 'type')}. It takes {_FEWEST_CELLS}, and three times as many as types. "
                "Check `label_key` and `max_cells`."
            )
        return cls(labelled, labels, batches[labelled.rows], len(classes.codes))

    @property
    def classes(self) -> Classes:
        return Classes(self.labels.codes[self.sample.rows], len(self.labels.names))


def _learn(
    training: _Training, chosen: np.ndarray | None, n_starts: int, rng: np.random.Generator, n_jobs: int | None
) -> tuple[NamedPrograms, dict[str, int]]:
    """Choose the genes, read them into memory, and find the programs."""
    if chosen is not None and chosen.sum() > _MOST_GENES:
        raise ValueError(f"`mask_var` selects {chosen.sum():,} genes, and the limit is {_MOST_GENES:,}. Select fewer.")
    sample, classes = training.sample, training.classes
    moments = GeneMoments(len(sample.cells.genes), classes)
    for linear, places in sample.map(sparse.csr_matrix.sorted_indices, n_jobs):
        moments.add(linear, places)
    is_used = moments.variable_genes(chosen)
    if is_used.sum() < classes.count + _SPARE_DIMENSIONS:
        raise ValueError(
            f"Only {counted(is_used.sum(), 'gene')} vary within types, and {counted(classes.count, 'type')} take at "
            f"least {classes.count + _SPARE_DIMENSIONS}. Pass coarser labels, or more genes."
        )
    cells = per_total(sample.read(is_used, n_jobs), moments.totals)
    with threads(n_jobs) as pool:
        fit = find_programs(cells, classes, training.batches, moments.n_detected, n_starts, rng, pool)

    genes, weights, is_seen = sample.cells.genes[is_used], fit.programs.weights, moments.shares > 0
    tops = np.argsort(-weights, axis=0, kind="stable")[:_GENES_IN_A_NAME].T
    named = NamedPrograms(
        fit.programs,
        hashlib.sha256("\0".join(genes).encode() + weights.astype("<f4").tobytes()).hexdigest()[:16],
        np.array([" ".join([f"P{number}", *genes[top]]) for number, top in enumerate(tops, start=1)], dtype=object),
        fit.stability,
        genes,
        sample.cells.genes[is_seen],
        moments.shares[is_seen],
        training.labels.names,
        np.zeros((classes.count, len(tops))),
        np.zeros(len(tops)),
    )
    return named, fit.left_out


def _with_mean_usage(named: NamedPrograms, usage: np.ndarray, codes: np.ndarray) -> NamedPrograms:
    by_type = Classes(codes[codes >= 0], len(named.types)).means(usage[codes >= 0].astype(np.float64))
    return replace(named, type_usage=by_type, mean_usage=usage.mean(axis=0, dtype=np.float64))


def _scorer(named: NamedPrograms, cells: Cells) -> Callable[[sparse.csr_matrix], np.ndarray]:
    """Match the programs to the genes of some cells, and return a function from their linear values to usage."""
    genes = pd.Index(cells.genes)
    columns, in_total = genes.get_indexer(pd.Index(named.genes)), genes.get_indexer(pd.Index(named.total_genes))
    cover, share = named.programs.cover(columns >= 0), named.total_shares[in_total >= 0].sum()
    if share < 0.5 or (cover < 0.5).any():
        raise ValueError(
            f"These cells have only {(columns >= 0).sum():,} of the {len(columns):,} genes of the programs, "
            f"which is too few to score {quoted(named.names[(cover < 0.5) | (share < 0.5)])}. "
            + (cells.source.mismatch_advice(named.genes) or "Learn the programs on the genes that both have.")
        )
    if share < 0.95 or (cover < 0.9).any():
        warn(
            f"These cells lack genes that hold {1 - share:.0%} of the reference's counts, and up to "
            f"{1 - cover.min(initial=1):.0%} of a program's weight, so their usage may be offset from the reference's. "
            "To compare the two, learn the programs on the genes that both have."
        )
    # A cell's total is over the reference's genes, and those that are missing count with their usual share.
    counted_as = np.isin(np.arange(len(genes)), in_total) / share
    return partial(_score, named.programs.on_genes(columns >= 0), columns[columns >= 0], counted_as)


def _score(found: Programs, columns: np.ndarray, counted_as: np.ndarray, linear: sparse.csr_matrix) -> np.ndarray:
    return found.usage(per_total(linear[:, columns].sorted_indices(), linear @ counted_as))


def _summary(named: NamedPrograms, training: _Training, left_out: dict[str, int]) -> str:
    n_cells = len(training.sample.rows)
    cells = f"{n_cells:,}" if n_cells == training.n_labelled else f"a sample of {n_cells:,} of {training.n_labelled:,}"
    found = f"Found {counted(len(named.names), 'program')} in {cells} labelled cells"
    names = f": {quoted(named.names, 3)}." if len(named.names) else "."
    others = ", ".join(f"{count} {_LEFT_OUT[reason]}" for reason, count in left_out.items())
    return found + names + (f" Factors left out: {others}." if others else "")
