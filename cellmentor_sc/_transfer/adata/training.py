"""From a labelled AnnData to what is learned of its types: their nested labels, cells, profiles and markers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._arguments import Seed, whole_number
from ..._data.matrix.sample import Sample
from ..._data.obs import MOST_TYPES, Labels, read_batches, read_labels
from ..._messages import inform, quoted
from ..._nmf.markers import median_markers
from ..._nmf.settings import Flavor, Settings
from ..._runtime import threads
from ..calibration import FEWEST_TO_HOLD_OUT
from ..labels import LabelTree
from ..profiles import GeneChoice, ProfileFitter
from ..train import Reference, Types, fit_types, with_coarse_cells

MOST_LEVELS = 8
MAX_CELLS = 20_000
_FEWEST_GENES = 5


@dataclass(frozen=True)
class Hierarchy:
    """The finest labels that any cell has, each as a row of a label tree.

    `codes` gives each cell's row, or -1. A row is a type unless another goes on below it.
    """

    levels: np.ndarray
    label_tree: LabelTree
    codes: np.ndarray

    @classmethod
    def flat(cls, level: str, labels: Labels) -> Hierarchy:
        """Return one level of labels that stand in no column."""
        return cls(np.array([level], dtype=object), LabelTree(labels.names[:, None]), labels.codes)

    @property
    def names(self) -> np.ndarray:
        return self.label_tree.finest

    @property
    def is_type(self) -> np.ndarray:
        return self.label_tree.below.sum(axis=1) == 1

    def only(self, cells: np.ndarray) -> Hierarchy:
        """Take the labels off all other cells, and drop the rows that are then unused."""
        kept = Labels(np.arange(len(self.label_tree.paths)), self.codes).only(cells)
        return Hierarchy(self.levels, self.label_tree.subset(kept.names), kept.codes)


def read_hierarchy(adata: AnnData, label_key: str | Sequence[str]) -> Hierarchy:
    """Read the columns, and refuse them unless each label lies within one label of the column before it."""
    keys = list(label_key) if isinstance(label_key, list | tuple) else [label_key]
    if not 1 <= len(keys) <= MOST_LEVELS or len(set(map(str, keys))) < len(keys):
        raise ValueError(f"`label_key={label_key!r}` must name 1 to {MOST_LEVELS} different columns, coarse to fine.")
    columns = [read_labels(adata, key) for key in keys]  # type: ignore[arg-type]
    codes = np.column_stack([column.codes for column in columns])
    for level in reversed(range(1, len(keys))):
        parents = _parents(codes[:, level], codes[:, level - 1], columns[level], columns[level - 1], keys[level - 1 :])
        has_finer = codes[:, level] >= 0
        codes[has_finer, level - 1] = parents[codes[has_finer, level]]
    is_labelled = codes[:, 0] >= 0
    paths, rows = np.arange(len(columns[0].names))[:, None], codes[is_labelled]
    if len(keys) > 1:
        paths, rows = np.unique(codes[is_labelled], axis=0, return_inverse=True)
    names = np.column_stack([np.append(column.names, "")[own] for column, own in zip(columns, paths.T, strict=True)])
    cell_rows = np.full(adata.n_obs, -1)
    cell_rows[is_labelled] = rows.ravel()
    hierarchy = Hierarchy(np.array(keys, dtype=object), LabelTree(names), cell_rows)
    names, counts = np.unique(hierarchy.names[hierarchy.is_type], return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"{quoted(names[counts > 1])} would name two types, at different levels. Rename one of them.")
    if len(names) > MOST_TYPES:
        raise ValueError(f"{quoted(keys)} make {len(names):,} types, and the limit is {MOST_TYPES}. Merge some.")
    return hierarchy


def _parents(fine: np.ndarray, coarse: np.ndarray, finer: Labels, coarser: Labels, keys: list) -> np.ndarray:
    """Return the one coarse label of each fine one."""
    table, has_both = np.zeros((len(finer.names), len(coarser.names)), dtype=bool), (fine >= 0) & (coarse >= 0)
    table[fine[has_both], coarse[has_both]] = True
    if len(strays := np.flatnonzero(table.sum(axis=1) != 1)):
        found = "; ".join(f"{finer.names[at]!r} is under {quoted(coarser.names[table[at]])}" for at in strays[:5])
        raise ValueError(
            f"The labels of `obs[{keys[1]!r}]` are not nested in those of `obs[{keys[0]!r}]`: {found}"
            f"{f'; and {len(strays) - 5:,} more' if len(strays) > 5 else ''}. "
            "Give the columns from coarse to fine, with each fine label under one coarse label."
        )
    return table.argmax(axis=1) if len(table) else np.empty(0, dtype=int)


@dataclass(frozen=True)
class FitOptions:
    """The user's choice of the cells and the genes to learn from, under the names that `params` record."""

    label_key: Any
    batch_key: str | None
    max_cells: int | None
    rng: Seed
    mask_var: str | ArrayLike | None = None
    include: str | Sequence[str] = ()
    flavor: Flavor = "default"


@dataclass(frozen=True)
class ReferenceColumns:
    """The labels and, if there are any, the batch of every cell."""

    hierarchy: Hierarchy
    batches: Labels | None


@dataclass(frozen=True)
class Training:
    """A sample of the labelled cells, as the rows of the AnnData and in memory, and the types' labels."""

    rows: np.ndarray
    reference: Reference
    names: np.ndarray
    levels: np.ndarray
    label_tree: LabelTree
    n_labelled: int


def read_reference_columns(adata: AnnData, label_key: str | Sequence[str], batch_key: str | None) -> ReferenceColumns:
    """Read and check the columns of `obs`, before any long work."""
    hierarchy = _two_or_more(read_hierarchy(adata, label_key), f"`obs[{label_key!r}]` names")
    if isinstance(batch_key, str) and batch_key in hierarchy.levels:
        raise ValueError(f"`batch_key` and `label_key` are both {batch_key!r}. Pass the donor or study as `batch_key`.")
    return ReferenceColumns(hierarchy, None if batch_key is None else read_batches(adata, batch_key))


def read_training(sample: Sample, columns: ReferenceColumns, max_cells: int | None) -> Training:
    """Read at most `max_cells` labelled cells, equally many of each label as far as it has them."""
    has_counts = np.isin(np.arange(len(columns.hierarchy.codes)), sample.rows)
    hierarchy = _two_or_more(columns.hierarchy.only(has_counts), "Among the cells that have any counts, there is")
    check_max_cells(max_cells, hierarchy.codes, FEWEST_TO_HOLD_OUT)
    sizes = np.bincount(hierarchy.codes[hierarchy.codes >= 0])
    n_labelled = int(sizes.sum())
    sample, labels = sample.by_label(hierarchy.codes, max_cells)
    if len(sample.rows) < n_labelled:
        whole = hierarchy.names[labels.sizes == sizes]
        rare = f", and every cell of {quoted(whole)}" if len(whole) else ""
        inform(
            f"Learning from a sample of {len(sample.rows):,} of the {n_labelled:,} labelled cells: "
            f"{labels.sizes.max():,} of each common type{rare}. `max_cells=None` uses them all."
        )
    is_type = hierarchy.is_type
    if len(tiny := hierarchy.names[is_type & (labels.sizes < FEWEST_TO_HOLD_OUT)]) and len(tiny) < is_type.sum():
        inform(f"These types have only one or two cells, too few to learn well: {quoted(tiny, 20)}.")
    batches = np.zeros(len(sample.rows), dtype=int) if columns.batches is None else columns.batches.codes[sample.rows]
    linear = sample.read()
    with threads(1):
        reference = with_coarse_cells(linear, hierarchy.label_tree.below[:, is_type], labels.codes, batches)
    label_tree = hierarchy.label_tree.subset(is_type)
    return Training(sample.rows, reference, label_tree.finest, hierarchy.levels, label_tree, n_labelled)


def check_max_cells(max_cells: int | None, codes: np.ndarray, per_type: int) -> None:
    """Refuse a sample that would leave a type fewer than `per_type` of its cells."""
    labelled = codes[codes >= 0]
    n_types = int(np.count_nonzero(np.bincount(labelled)))
    if max_cells is not None and whole_number("max_cells", max_cells) < min(len(labelled), per_type * n_types):
        raise ValueError(
            f"`max_cells={max_cells}` is too few for {n_types} types. "
            f"Pass at least {per_type * n_types}, or None for every cell."
        )


def learn_types(training: Training, genes: GeneChoice, settings: Settings, n_jobs: int | None) -> Types:
    with threads(n_jobs) as pool:
        return fit_types(training.reference, genes, pool, reweigh=settings.weights != "fixed")


def marker_mask(fitter: ProfileFitter, settings: Settings) -> np.ndarray:
    genes = fitter.genes
    if settings.markers == "contrast" or (genes.chosen == genes.allowed).all():
        return np.asarray(fitter.profiles.priority >= 1)
    markers = genes.chosen.copy()
    markers[genes.allowed] |= median_markers(fitter.logs[:, genes.allowed], fitter.reference.classes)
    return markers


def check_markers(training: Training, markers: np.ndarray, *, are_given: bool) -> None:
    """Refuse too few genes, and genes on which a type has nothing."""
    if markers.sum() < _FEWEST_GENES:
        advice = "Widen `mask_var`." if are_given else "Check the labels, or pass genes by `mask_var=`."
        raise ValueError(f"There are only {markers.sum()} genes to learn from, and it takes {_FEWEST_GENES}. {advice}")
    reference = training.reference
    totals = np.bincount(reference.classes.codes, reference.linear @ markers.astype(np.float32))
    if not totals.all():
        raise ValueError(
            f"No cell of {quoted(training.names[totals == 0])} has a count on the {markers.sum():,} genes in use. "
            "Add markers by `include=`, or take those labels off."
        )


def _two_or_more(hierarchy: Hierarchy, subject: str) -> Hierarchy:
    if len(names := hierarchy.names[hierarchy.is_type]) < 2:
        found = f"one type, {quoted(names)}" if len(names) else "no type"
        raise ValueError(f"{subject} {found}. It takes at least two to learn what tells them apart.")
    return hierarchy
