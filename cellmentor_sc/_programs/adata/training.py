"""From the cells of an AnnData to their programs."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from ..._data.classes import Classes
from ..._data.matrix.sample import Sample
from ..._data.obs import Labels
from ..._messages import counted, inform, quoted
from ..._nmf.normalisation import row_totals
from ..._runtime import threads
from ..fit import covarying_genes, find_programs
from ..genes import gene_dispersions, most_variable, per_total
from ..privacy import FEWEST_OF_A_TYPE, rounded_shares
from .format import NamedPrograms

FEWEST_CELLS = 30

_SPARE_DIMENSIONS = 10
_GENES_IN_A_NAME = 3
_LEFT_OUT = {
    "unstable": "that too few starts found",
    "weak": "too weak to score a cell on",
    "narrow": "on very few genes or cells",
    "depth": "that followed sequencing depth",
    "redundant": "that echoed a stronger one",
}


@dataclass(frozen=True)
class Training:
    """The cells to learn from, their types, and their types within each batch."""

    sample: Sample
    types: np.ndarray
    classes: Classes
    groups: Classes
    n_available: int

    @classmethod
    def of(cls, sample: Sample, labels: Labels, batches: Labels | None, max_cells: int | None) -> Training:
        """Take the labelled cells, without the types that are so small that their profile would give cells away."""
        sizes = np.bincount(labels.codes[sample.rows] + 1, minlength=len(labels.names) + 1)[1:]
        is_small = sizes < FEWEST_OF_A_TYPE
        large, n_available = labels.only(np.append(~is_small, False)[labels.codes]), int(sizes[~is_small].sum())
        if n_available < FEWEST_CELLS:
            raise ValueError(
                f"There are {counted(n_available, 'cell')} with a type and any counts to learn from, and it takes "
                f"{FEWEST_CELLS}, in types of {FEWEST_OF_A_TYPE} or more. Check `label_key`, or leave it out."
            )
        if max_cells is not None and max_cells < (fewest := FEWEST_OF_A_TYPE * len(large.names)):
            raise ValueError(f"`max_cells={max_cells}` is too few for so many types. Pass at least {fewest}.")
        if is_small.any():
            inform(
                f"Types of fewer than {FEWEST_OF_A_TYPE} cells are scored, but not learned from: "
                f"{quoted(labels.names[is_small])}."
            )
        sample, classes = sample.by_label(large.codes, max_cells)
        groups = classes if batches is None else Classes.of(batches.codes[sample.rows] * classes.count + classes.codes)
        return cls(sample, large.names, classes, groups, n_available)


def learn_programs(
    training: Training, chosen: np.ndarray | None, n_starts: int, rng: np.random.Generator, n_jobs: int | None
) -> NamedPrograms:
    """Read the cells into memory, choose the genes unless they are `chosen`, and find the programs."""
    classes, groups, all_genes = training.classes, training.groups, training.sample.cells.genes
    cells = training.sample.read(np.ones(len(all_genes), dtype=bool), n_jobs)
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
    with threads(n_jobs) as pool:
        if chosen is None and not is_variable.all():
            is_kept = is_variable | covarying_genes(cells, is_variable, classes, groups, pool)
            cells, genes = cells[:, is_kept], genes[is_kept]
        fit = find_programs(cells, classes, groups, n_detected, n_starts, rng, pool)
        usage = fit.programs.usage(cells).astype(np.float64)

    weights = fit.programs.weights
    tops = np.argsort(-weights, axis=0, kind="stable")[:_GENES_IN_A_NAME].T
    names = np.array([" ".join([f"P{number}", *genes[top]]) for number, top in enumerate(tops, start=1)], dtype=object)
    inform(_summary(names, training, fit.left_out))
    return NamedPrograms(
        programs=fit.programs,
        id=hashlib.sha256("\0".join(genes).encode() + weights.astype("<f4").tobytes()).hexdigest()[:16],
        names=names,
        stability=fit.stability,
        genes=genes,
        detection=round(float(np.quantile(cells.getnnz(axis=1), 0.99)) / len(genes), 2),
        total_genes=all_genes[sums > 0],
        total_shares=rounded_shares(sums[sums > 0]),
        types=training.types,
        type_sizes=classes.sizes,
        type_usage=classes.means(usage),
        mean_usage=usage.mean(axis=0),
    )


def _summary(names: np.ndarray, training: Training, left_out: dict[str, int]) -> str:
    n_cells, n_available = len(training.sample.rows), training.n_available
    cells = f"{n_cells:,}" if n_cells == n_available else f"a sample of {n_cells:,} of {n_available:,}"
    found = f"Found {counted(len(names), 'program')} in {cells} cells"
    found += f": {quoted(names, 3)}." if len(names) else "."
    others = ", ".join(f"{count} {_LEFT_OUT[reason]}" for reason, count in left_out.items())
    return found + (f" Factors left out: {others}." if others else "")
