"""From lists of marker genes to a model of an AnnData's own cells, and their labels."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse
from sklearn.preprocessing import normalize

from ..._arguments import Matrix, Seed
from ..._data import entries, slots
from ..._data.access import Slots
from ..._data.matrix.cells import Cells
from ..._data.matrix.gene_names import positions_among
from ..._data.matrix.sample import shuffled_cells
from ..._data.obs import MOST_TYPES, Labels, group_name, read_batches
from ..._data.ownership import check_free
from ..._messages import inform, listed, quoted, transcribed, warn
from ..._nmf.normalisation import log_normalise
from ..._nmf.settings import FLAVORS
from ..._runtime import threads
from ..labels import Limits
from ..neighbours import Neighbours, QuerySpace
from ..profiles import GeneChoice
from ..seeds import FEWEST_SEEDS, LISTED_ABOVE, find_seeds
from .fit import fit_named
from .project import projection_slots
from .training import MAX_CELLS, Hierarchy, ReferenceColumns, read_training

_FEWEST_CELLS = 50
_OTHERS = "(no list)"
# Above that of a projection, since the model has seen only the clearest cells, and the lists add to the novelty.
_LIMITS = Limits(novelty_threshold=1.4)


def label_by_lists(
    adata: AnnData, markers: Mapping, matrix: Matrix, batch_key: str | None, key: str, n_jobs: int | None, rng: Seed
) -> Slots:
    check_free(adata, key, entries.MODEL, obs=[slots.label(key)], obsm=[slots.factors(key)])
    given, generator = _checked(markers), np.random.default_rng(rng)
    batches = None if batch_key is None else read_batches(adata, batch_key)
    # The projection says how the matrix was read.
    with transcribed(quiet=True):
        everyone = shuffled_cells(adata, generator, matrix, batches, n_jobs)
    if len(everyone.rows) < _FEWEST_CELLS:
        raise ValueError(f"There are {len(everyone.rows)} cells with counts, and markers need {_FEWEST_CELLS}.")
    cells, sample = everyone.cells, everyone.subset(np.arange(len(everyone.rows)) < MAX_CELLS)
    lists = _columns(given, cells)
    is_listed = np.isin(np.arange(len(cells.genes)), np.concatenate(list(lists.values())))
    linear = sample.read()
    with threads(1):
        space = QuerySpace(linear)
        neighbours = Neighbours(space(linear), np.ones(len(sample.rows)))
        logs, columns = log_normalise(linear)[:, is_listed].toarray(), np.cumsum(is_listed) - 1
        seeds = find_seeds(logs, [columns[own] for own in lists.values()], normalize(neighbours.of_anchors, "l1"))
    del linear, logs

    names, codes = np.array([*lists, _OTHERS], dtype=object), np.full(adata.n_obs, -1)
    codes[sample.rows] = seeds.lists
    present = names[np.unique(seeds.lists[seeds.lists >= 0])]
    if len(present) == 1:
        # A model needs something to tell its one type from.
        codes[sample.rows[seeds.fits < LISTED_ABOVE]] = len(lists)
    if (np.bincount(codes + 1)[1:] >= FEWEST_SEEDS).sum() < 2:
        found = f"All cells fit {quoted(present)}" if len(present) else "No list's genes are expressed together"
        raise ValueError(f"{found}, so there is nothing to tell apart. Check the lists against the tissue.")
    if absent := [name for name in lists if name not in present]:
        inform(f"No group of cells stands out by these lists, which get none: {quoted(absent, 30)}.")
    if len(seeds.doubtful):
        inform(
            f"These lists hardly beat another in their own cells: {quoted(names[seeds.doubtful], 30)}. If such a type "
            "is absent, its list has taken a relative's cells. Add genes that only this type has."
        )
    hierarchy = Hierarchy.flat("markers", Labels(names, codes))
    training = read_training(sample, ReferenceColumns(hierarchy, batches), None)
    genes = GeneChoice(is_listed, np.ones_like(is_listed))
    fitted = fit_named(sample, training, FLAVORS["default"], generator, genes, {})
    del training

    fits = np.ones(adata.n_obs)
    if len(sample.rows) < len(everyone.rows):
        work = partial(_nearby_fits, space, neighbours, seeds.fits)
        fits = np.concatenate(list(cells.map(work, task="Scoring markers")))
    fits[sample.rows] = seeds.fits
    written, _ = projection_slots(
        adata, fitted.named, key, batch_key=batch_key, limits=_LIMITS, matrix=matrix, n_jobs=n_jobs
    )
    _withhold(written["obs"], key, fits)
    written["uns"][key] = fitted.entry(
        label_key=slots.label(key), batch_key=batch_key, absent_types=absent, **vars(matrix), rng=rng
    )
    return written


def _checked(markers: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    if not isinstance(markers, Mapping) or not 1 <= len(markers) <= MOST_TYPES:
        raise TypeError(f"`markers` must be a dict of 1 to {MOST_TYPES} lists, as in `{{'B': ['MS4A1', 'CD79A']}}`.")
    lists: dict[str, list[str]] = {}
    for given, genes in markers.items():
        if (name := group_name(given)) is None or name.lower() == slots.UNKNOWN.lower() or name in {*lists, _OTHERS}:
            raise ValueError(f"{given!r} cannot name a type in `markers`: it means no label, or is taken. Rename it.")
        genes = [genes] if isinstance(genes, str) or not isinstance(genes, Iterable) else list(genes)
        if not genes or not all(isinstance(gene, str) for gene in genes):
            raise TypeError(f"`markers[{given!r}]` must be a list of one or more gene names, each a text.")
        if twins := [other for other, own in lists.items() if set(own) == set(genes)]:
            raise ValueError(f"{twins[0]!r} and {name!r} have the same markers. Add genes that tell them apart.")
        lists[name] = list(dict.fromkeys(genes))
    return lists


def _columns(lists: dict[str, list[str]], cells: Cells) -> dict[str, np.ndarray]:
    """Return the columns of each list that has any, and name the genes that are not there."""
    wanted = np.array(list(dict.fromkeys(gene for genes in lists.values() for gene in genes)), dtype=object)
    found = {wanted[at]: column for column, at in enumerate(positions_among(cells.genes, wanted)) if at >= 0}
    columns = {name: np.array([found[gene] for gene in genes if gene in found]) for name, genes in lists.items()}
    if missing := [gene for gene in wanted if gene not in found]:
        message = f"Markers that are not in `{cells.source.slot}`, {listed(missing, 100)}."
        advice = cells.source.mismatch_advice(wanted) or "Check their spelling, or leave them out."
        if not found:
            raise KeyError(f"{message} {advice}")
        empty = [name for name, own in columns.items() if not len(own)]
        warn(f"{message}{f' No gene is left of {quoted(empty, 30)}, which get no cells.' * bool(empty)} {advice}")
    return {name: own for name, own in columns.items() if len(own)}


def _nearby_fits(space: QuerySpace, neighbours: Neighbours, fits: np.ndarray, linear: sparse.csr_matrix) -> np.ndarray:
    return np.asarray(normalize(neighbours(space(linear)), "l1") @ fits)


def _withhold(obs: dict[str, Any], key: str, fits: np.ndarray) -> None:
    """Add to each cell's novelty what it lacks of its best list, and make it Unknown if that is too much."""
    labels, novelty = obs[slots.label(key)], obs[slots.novelty(key)]
    novelty += np.maximum(1 - fits, 0)
    is_unlisted = ((novelty > _LIMITS.novelty_threshold) & (labels != slots.UNKNOWN)) | (labels == _OTHERS)
    labels[is_unlisted], obs[slots.reason(key)][is_unlisted] = slots.UNKNOWN, "novel"
    if is_unlisted.any():
        inform(f"Further cells that fit no list, and are Unknown: {is_unlisted.sum():,}.")
