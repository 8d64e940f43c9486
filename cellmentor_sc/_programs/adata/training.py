"""From the cells of an AnnData to their programs."""

import hashlib

import numpy as np

from ..._data.classes import Classes
from ..._data.csr import row_totals
from ..._data.matrix.sample import Sample
from ..._data.obs import Labels
from ..._messages import counted, inform, quoted
from ..._runtime import threads
from ..fit import covarying_genes, find_programs
from ..residuals import gene_dispersions, most_variable, per_total
from ..scoring import FEWEST_OF_A_TYPE, rounded_shares
from .format import NamedPrograms

FEWEST_CELLS = 30

_SPARE_DIMENSIONS = 10
_GENES_IN_A_NAME = 3


def _large_types(sample: Sample, labels: Labels, max_cells: int | None) -> Labels:
    """Take the labels off cells without counts, and off types so small that their profile would give cells away."""
    labels = labels.only(np.isin(np.arange(len(labels.codes)), sample.rows))
    is_small = np.bincount(labels.codes[labels.codes >= 0]) < FEWEST_OF_A_TYPE
    large = labels.only(np.append(~is_small, False)[labels.codes])
    if (n_cells := int((large.codes >= 0).sum())) < FEWEST_CELLS:
        raise ValueError(
            f"There are {counted(n_cells, 'cell')} with a type and any counts to learn from, and it takes "
            f"{FEWEST_CELLS}, in types of {FEWEST_OF_A_TYPE} or more. Check `label_key`, or leave it out."
        )
    if max_cells is not None and max_cells < (fewest := FEWEST_OF_A_TYPE * len(large.names)):
        raise ValueError(f"`max_cells={max_cells}` is too few for so many types. Pass at least {fewest}.")
    if len(small := labels.names[is_small]):
        inform(f"Types of fewer than {FEWEST_OF_A_TYPE} cells are scored, but not learned from: {quoted(small)}.")
    return large


def learn_programs(
    sample: Sample,
    labels: Labels,
    batches: Labels | None,
    chosen: np.ndarray | None,
    max_cells: int | None,
    n_starts: int,
    rng: np.random.Generator,
) -> NamedPrograms:
    """Read some labelled cells into memory, choose the genes unless they are `chosen`, and find the programs."""
    labels, all_genes = _large_types(sample, labels, max_cells), sample.cells.genes
    sample, classes = sample.by_label(labels.codes, max_cells)
    groups = classes if batches is None else Classes.of(batches.codes[sample.rows] * classes.count + classes.codes)
    cells = sample.read()
    # Deeper cells are less noisy, and weigh more.
    cells, n_detected = per_total(cells, row_totals(cells)), np.diff(cells.indptr).astype(np.float64)
    sums, dispersions = cells.T @ n_detected, gene_dispersions(cells, classes, n_detected)
    is_used = (dispersions > 0) & (True if chosen is None else chosen)
    if is_used.sum() < classes.count + _SPARE_DIMENSIONS:
        raise ValueError(
            f"Only {counted(is_used.sum(), 'gene')} vary within types, and {counted(classes.count, 'type')} take at "
            f"least {classes.count + _SPARE_DIMENSIONS}. Pass coarser labels, or more genes."
        )
    cells, genes, is_variable = cells[:, is_used], all_genes[is_used], most_variable(dispersions)[is_used]
    with threads(sample.cells.n_jobs) as pool:
        if chosen is None and not is_variable.all():
            is_kept = is_variable | covarying_genes(cells, is_variable, classes, groups, pool)
            cells, genes = cells[:, is_kept], genes[is_kept]
        programs, stability, left_out = find_programs(cells, classes, groups, n_detected, n_starts, rng, pool)
        usage = programs.usage(cells).astype(np.float64)

    weights = programs.weights
    tops = np.argsort(-weights, axis=0, kind="stable")[:_GENES_IN_A_NAME].T
    names = np.array([" ".join([f"P{number}", *genes[top]]) for number, top in enumerate(tops, start=1)], dtype=object)
    inform(_summary(names, len(sample.rows), int((labels.codes >= 0).sum()), left_out))
    return NamedPrograms(
        programs=programs,
        id=hashlib.sha256("\0".join(genes).encode() + weights.astype("<f4").tobytes()).hexdigest()[:16],
        names=names,
        stability=stability,
        genes=genes,
        detection=round(float(np.quantile(cells.getnnz(axis=1), 0.99)) / len(genes), 2),
        total_genes=all_genes[sums > 0],
        total_shares=rounded_shares(sums[sums > 0]),
        types=labels.names,
        type_sizes=classes.sizes,
        type_usage=classes.means(usage),
        mean_usage=usage.mean(axis=0),
    )


def _summary(names: np.ndarray, n_cells: int, n_available: int, left_out: dict[str, int]) -> str:
    cells = f"{n_cells:,}" if n_cells == n_available else f"a sample of {n_cells:,} of {n_available:,}"
    found = f"Found {counted(len(names), 'program')} in {cells} cells"
    found += f": {quoted(names, 3)}." if len(names) else "."
    others = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
    return found + (f" Factors left out: {others}." if others else "")
