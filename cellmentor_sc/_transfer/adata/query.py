"""Reading a query: what is learned of it as a whole, and then the result of each block of its cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from ..._data.classes import Classes
from ..._data.matrix.cells import Cells
from ..._data.matrix.gene_names import current_symbols
from ..._data.matrix.sample import Sample
from ..._data.obs import Labels
from ..._messages import counted, inform
from ..._runtime import kernel, threads
from ..embedding import without_batches
from ..labels import PerCell
from ..lineage import MARKER_NAMES, LineageScorer
from ..novelty import UNKNOWN_ABOVE
from ..predict import Predictor, joined
from ..sampling import priority_sample, uniform_draws
from ..unmeasured import padding_groups
from .format import NamedModel

# Applies a function to each block of linear values and their batches, and also returns the cells that it read.
FirstPass = Callable[[Callable], tuple[Cells, list]]


@dataclass(frozen=True)
class Labeller:
    """A function of a block and its batches. `finish` makes the results that are kept.

    Batches that lack the same genes share a predictor. The last of `groups` is for a batch that was not seen.
    `measured` marks those of the profiles' genes that every cell has.
    """

    predictors: list[Predictor]
    groups: np.ndarray
    measured: np.ndarray
    finish: Callable[[PerCell], PerCell]

    def __call__(self, linear: sparse.csr_matrix, batches: np.ndarray) -> PerCell:
        if len(self.predictors) == 1:
            return self.finish(self.predictors[0](linear, batches))
        members = Classes(self.groups[batches], len(self.predictors)).members()
        parts = (
            own(linear[rows], batches[rows]) for own, rows in zip(self.predictors, members, strict=True) if len(rows)
        )
        order = np.argsort(np.concatenate(members))
        return self.finish({name: values[order] for name, values in joined(parts, len(order)).items()})


def predict_query(
    named: NamedModel,
    genes: np.ndarray,
    measured: np.ndarray,
    first_pass: FirstPass,
    batches: np.ndarray,
    *,
    adapt: bool,
    factors: bool = True,
    lineages: bool = True,
    finish: Callable[[PerCell], PerCell] = dict,
) -> tuple[PerCell, Labeller, Cells]:
    """Predict every cell. `genes` name the columns: those of the profiles, some of them `measured`, and then others.

    Without `adapt`, the first pass is the only one, unless some genes prove to be padding.
    """
    markers = pd.Index(MARKER_NAMES).get_indexer(current_symbols(genes)) if lineages else np.full(len(genes), -1)
    of_model = LineageScorer(markers[: len(measured)])

    def predictor(is_measured: np.ndarray) -> Predictor:
        scorer = LineageScorer(
            np.where(np.pad(is_measured, (0, len(genes) - len(measured)), constant_values=True), markers, -1)
        )
        with threads(1):
            return Predictor(named.model, is_measured, scorer, of_model, factors=factors)

    labeller = Labeller([predictor(measured)], np.zeros(batches.max() + 2, dtype=int), measured, finish)
    gene_hashes = (pd.util.hash_array(genes, categorize=False) >> np.uint64(32)).astype(np.uint32) if adapt else None
    cells, parts = first_pass(partial(_survey_block, labeller, gene_hashes))
    is_seen = np.zeros((batches.max() + 1, len(measured)), dtype=bool)
    found = joined(_taken(parts, is_seen), len(batches))

    n_detected = np.bincount(batches, found["n_genes"])
    groups = padding_groups(named.model.profiles.detection[:, measured], is_seen[:, measured], n_detected)
    if is_padded := any(is_padding.any() for _, is_padding in groups):
        labeller = _without_padding(labeller, groups, np.bincount(batches), predictor)
    for group, own in enumerate(labeller.predictors if adapt else []):
        if len(rows := np.flatnonzero((labeller.groups[batches] == group) & ~found["is_empty"])):
            drawn, ties, kinds, n_values = (found[name][rows] for name in ("draws", "novelty", "kinds", "n_values"))
            taken, weights, anchors = priority_sample(drawn, ties, kinds, n_values, batches[rows])
            sample = Sample(cells, rows[taken]).read()
            with threads(1):
                own.adapt(sample, batches[rows[taken]], weights, anchors)
            del sample
    if adapt or is_padded:
        del found
        found = joined(cells.map(labeller, batches, task="Labelling"), len(batches))
    return found, labeller, cells


def predict_cells(
    named: NamedModel, cells: Cells, measured: np.ndarray, batches: Labels | None, *, adapt: bool
) -> tuple[PerCell, np.ndarray]:
    """Predict cells that have been checked, and whose first genes are the profiles'. Also mark those that all have.

    Without `adapt`, which is for a fit's own cells, only the embedding heeds the batches, and no lineage is scored.
    """
    codes = np.zeros(cells.source.matrix.shape[0], dtype=np.int8) if batches is None else batches.codes

    def first_pass(function: Callable) -> tuple[Cells, list]:
        return cells, list(cells.map(function, codes, task="Projecting"))

    found, labeller, _ = predict_query(named, cells.genes, measured, first_pass, codes, adapt=adapt, lineages=adapt)
    if batches is not None and not adapt:
        with threads(1):
            found["embedding"] = without_batches(found["embedding"], found["probabilities"], found["novelty"], codes)
    return found, labeller.measured


def _survey_block(
    labeller: Labeller, gene_hashes: np.ndarray | None, linear: sparse.csr_matrix, batches: np.ndarray
) -> tuple[PerCell, np.ndarray, np.ndarray]:
    """Return a block's results or, given `gene_hashes`, what a sample is drawn by; and the genes of its batches."""
    if gene_hashes is None:
        found = labeller(linear, batches)
    else:
        n_genes, match, novelty = labeller.predictors[0].judge(linear)
        found = {
            "draws": uniform_draws(linear, gene_hashes),
            "novelty": novelty.astype(np.float32),
            "kinds": (2 * match.best + (novelty > UNKNOWN_ABOVE)).astype(np.int32),
            "n_values": np.diff(linear.indptr),
            "n_genes": n_genes,
            "is_empty": match.n_markers == 0,
        }
    return found, *shown_genes(linear, batches)


def shown_genes(linear: sparse.csr_matrix, batches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the batches that a block has, and in bits the genes that each one shows."""
    present, codes = np.unique(batches, return_inverse=True)
    is_shown = np.zeros((len(present), linear.shape[1]), dtype=bool)
    _mark(linear.indptr, linear.indices, codes, is_shown)
    return present, np.packbits(is_shown, axis=1)


@kernel
def _mark(pointers: np.ndarray, columns: np.ndarray, codes: np.ndarray, is_shown: np.ndarray) -> None:
    for row in range(len(codes)):
        own = is_shown[codes[row]]
        for gene in columns[pointers[row] : pointers[row + 1]]:
            own[np.uint32(gene)] = True


def _taken(parts: list, is_seen: np.ndarray) -> Iterator[PerCell]:
    """Empty the results of the first pass, and mark batches x genes by what they show."""
    parts.reverse()
    while parts:
        found, present, bits = parts.pop()
        is_seen[present] |= np.unpackbits(bits, axis=1, count=is_seen.shape[1]).view(bool)
        yield found


def _without_padding(
    labeller: Labeller, groups: list[tuple[np.ndarray, np.ndarray]], sizes: np.ndarray, predictor: Callable
) -> Labeller:
    predictors, codes, everywhere = [], labeller.groups.copy(), labeller.measured.copy()
    for group, (members, is_padding) in enumerate(groups):
        if is_padding.any():
            where = f"all {sizes[members].sum():,} cells of {counted(len(members), 'batch')}"
            where = "every cell" if len(groups) == 1 else where
            inform(f"{is_padding.sum():,} genes are zero in {where}, too many to be silent, and count as unmeasured.")
        measured = labeller.measured.copy()
        measured[measured] = ~is_padding
        predictors.append(predictor(measured))
        codes[members], everywhere = group, everywhere & measured
    codes[-1] = codes[sizes.argmax()]
    return replace(labeller, predictors=predictors, groups=codes, measured=everywhere)
