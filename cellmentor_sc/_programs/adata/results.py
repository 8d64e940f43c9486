"""The steps of `tl.programs`: learning programs or taking stored ones, scoring every row, and writing the result."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import Matrix, whole_number
from ..._data import entries, slots
from ..._data.access import Slots, recorded
from ..._data.entries import fingerprint_column
from ..._data.matrix.cells import Cells, read_cells
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import choose_source
from ..._data.matrix.sample import masked_genes, shuffled_cells
from ..._data.matrix.source import var_positions
from ..._data.obs import Labels, read_batches, read_labels
from ..._data.ownership import check_free
from ..._messages import counted, inform, quoted, warn
from ..._transfer.adata.training import FitOptions
from ..residuals import per_total
from ..scoring import Programs
from .factors import programs_entry
from .format import PROGRAMS_FORMAT, NamedPrograms, without_cells
from .training import FEWEST_CELLS, learn_programs

# Each row's usage, and the share of the programs' genes that it shows.
Scores: TypeAlias = tuple[np.ndarray, np.ndarray]

_MOST_STARTS = 200


def program_slots(
    adata: AnnData, options: FitOptions, reference: Any, n_starts: int, matrix: Matrix, key: str, n_jobs: int | None
) -> Slots:
    label_key, batch_key = options.label_key, options.batch_key
    max_cells, mask_var = options.max_cells, options.mask_var
    check_free(adata, key, entries.PROGRAMS, obsm=[slots.factors(key)], varm=[key])
    whole_number("n_starts", n_starts, least=2, most=_MOST_STARTS)
    if max_cells is not None:
        whole_number("max_cells", max_cells, least=FEWEST_CELLS)
    one_group = Labels(np.array(["all cells"], dtype=object), np.zeros(adata.n_obs, dtype=int))
    labels = one_group if label_key is None else read_labels(adata, label_key)
    params: dict[str, Any] = {"label_key": label_key, "gene_symbols": matrix.gene_symbols}

    if reference is None:
        batches = None if batch_key is None else read_batches(adata, batch_key)
        generator = np.random.default_rng(options.rng)
        sample = shuffled_cells(adata, generator, matrix, batches, n_jobs)
        chosen = None if mask_var is None else masked_genes(adata, sample.cells, mask_var)
        named = learn_programs(sample, labels, batches, chosen, max_cells, n_starts, generator)
        cells = sample.cells.on_genes(pd.Index(sample.cells.genes).isin(named.total_genes))
        parts = list(cells.map(_scorer(named, cells), task="Scoring"))
        params |= {"batch_key": batch_key, "mask_var": mask_var, "max_cells": max_cells, "n_starts": n_starts}
        params |= {"rng": options.rng, "n_fitted_cells": int(np.asarray(named.type_sizes).sum())}
    elif batch_key is not None or mask_var is not None:
        raise ValueError("With `reference=` nothing is learned, so leave `batch_key=` and `mask_var=` out.")
    else:
        # Of several sets, the one with the name that this one is to have.
        entry = programs_entry(reference, key if isinstance(reference, AnnData) and key in reference.uns else None)
        cells, parts = _score_rows(adata, PROGRAMS_FORMAT.decode(entry), matrix, n_jobs)
        named = without_cells(entry)

    weights = np.vstack([named.programs.weights, np.zeros(len(named.names))]).astype(np.float32)
    return {
        "obs": fingerprint_column(key, "programs", named.id, adata.n_obs),
        "obsm": {slots.factors(key): np.concatenate([usage for usage, _ in parts])},
        "varm": {key: weights[var_positions(adata, named.genes, matrix.gene_symbols)]},
        "uns": {key: {**PROGRAMS_FORMAT.encode(named), "params": recorded(**params, **cells.params())}},
    }


def _score_rows(adata: AnnData, named: NamedPrograms, matrix: Matrix, n_jobs: int | None) -> tuple[Cells, list[Scores]]:
    """Score cells or samples that the programs were not learned on."""
    source = choose_source(adata, named.total_genes, matrix)
    source.check_names(named.total_genes)
    columns = Columns.named(source, named.total_genes)
    score = _scorer(named, columns)
    cells, parts = read_cells(adata, columns, score, values=matrix.values, n_jobs=n_jobs, task="Scoring")
    if are_bulk := np.median(np.concatenate([detection for _, detection in parts])) > named.bulk_detection:
        parts = list(cells.map(partial(score, are_bulk=True), task="Scoring"))
    inform(
        f"Scored {counted(adata.n_obs, 'bulk sample' if are_bulk else 'cell')} on the reference's "
        f"{counted(len(named.names), 'program')}."
        + (" Compare the samples with each other: the platform shifts them all, also below 0." if are_bulk else "")
    )
    return cells, parts


def _scorer(named: NamedPrograms, columns: Columns) -> partial[Scores]:
    """Return a function from linear values on `total_genes` to usage, unless the matrix has too few of those."""
    is_measured, places = columns.copies > 0, named.places
    is_kept = is_measured[places]
    cover, share = named.programs.cover(is_kept), named.total_shares[is_measured].sum()
    if share < 0.5 or (cover < 0.5).any():
        raise ValueError(
            f"`{columns.source.slot}` has only {is_kept.sum():,} of the {len(is_kept):,} genes of the programs, "
            f"which is too few to score {quoted(named.names[(cover < 0.5) | (share < 0.5)])}. "
            + (columns.source.mismatch_advice(named.genes) or "Learn the programs on the genes that both have.")
        )
    if share < 0.95 or (cover < 0.9).any():
        warn(
            f"`{columns.source.slot}` lacks genes that hold {1 - share:.0%} of the reference's counts, and up to "
            f"{1 - cover.min(initial=1):.0%} of a program's weight, so usage may be offset from the reference's. "
            "To compare the two, learn the programs on the genes that both have."
        )
    return partial(_score, named.programs.on_genes(is_kept), places[is_kept], share)


def _score(
    found: Programs, places: np.ndarray, share: float, linear: sparse.csr_matrix, *, are_bulk: bool = False
) -> Scores:
    # The genes that are missing count towards the total with their usual share.
    totals = linear @ np.full(linear.shape[1], 1 / share)
    rows = per_total(linear[:, places].sorted_indices(), totals)
    return found.usage(rows, are_bulk=are_bulk), rows.getnnz(axis=1) / len(places)
