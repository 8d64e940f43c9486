"""What is shown beside a tree's scaled features: the user's own values, and the genes that the tree does not use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from ..._arguments import Matrix
from ..._data.access import in_memory
from ..._data.matrix.blocks import stack
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import choose_source
from ..._data.matrix.source import Source, resolve_source
from ..._messages import quoted
from .columns import find_columns
from .open import OpenTree
from .reader import Reading

_TOTAL = 1e4


def known_names(opened: OpenTree) -> list[str]:
    """Return the tree's features, and then the other genes of the data."""
    names = np.concatenate([opened.space.features, *(source.genes for source in _sources(opened))])
    return pd.unique(names[names != ""]).tolist()


def own_values(opened: OpenTree, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return rows x `names` as they are stored, the rows in the AnnData's order. A repeated gene gives its mean."""
    values = pd.DataFrame(np.nan, index=np.sort(rows), columns=pd.Index(names, dtype=object))
    for columns in _find(opened, names):
        block = columns.source.matrix[values.index.to_numpy()]
        for position, name in enumerate(columns.genes):
            part = in_memory(block[:, np.flatnonzero(columns.positions == position)])
            values[name] = (part.toarray() if sparse.issparse(part) else part).mean(axis=1, dtype=float)
    return values.to_numpy()


def summed_z_scores(opened: OpenTree, names: Sequence[str]) -> np.ndarray:
    """Return each row's sum over some genes of their z-scores. Counts are normalised and logged first."""
    total, found = np.zeros(opened.adata.n_obs), list(_find(opened, names))
    if absent := set(names).difference(*(columns.genes for columns in found)):
        raise KeyError(f"The data has no feature {quoted(sorted(absent))}.")
    for columns in found:
        question = ("z-scores", id(columns.source.matrix), *columns.genes)
        total += opened.loaded.remember(question, partial(_summed_z_scores, opened, columns))
    return total


def _summed_z_scores(opened: OpenTree, wanted: Columns) -> np.ndarray:
    source, limit = wanted.source, opened.space.scaling.limit
    columns = Columns.named(source, pd.unique(np.concatenate([wanted.genes, source.genes[source.genes != ""]])))
    reading = Reading.of(opened.adata, columns, columns.statistics(None), None)
    is_normalised = reading.scale.is_counts and opened.space.params.normalize is not False
    to_logs = replace(reading, total=_TOTAL if is_normalised else None, n_features=len(wanted.genes)).to_logs
    logs = sparse.csr_matrix(stack(list(columns.map_stored(to_logs, n_jobs=None, task="Reading"))).T)
    genes = (pd.Series(gene.toarray().ravel()) for gene in logs)
    # A missing value, and a gene that never varies, count as the mean.
    return np.asarray(sum(((gene - gene.mean()) / (gene.std() or 1)).fillna(0).clip(-limit, limit) for gene in genes))


def _sources(opened: OpenTree) -> list[Source]:
    """Return the tree's own matrix, and then the one that has the genes which it lacks."""
    adata, params = opened.adata, opened.params
    own = find_columns(adata, opened.space, params).source
    if params.use_rep is not None and adata.X is not None and adata.n_vars:
        return [own, choose_source(adata, None, Matrix())]
    if adata.raw is not None and own.slot != "raw":
        return [own, resolve_source(adata, Matrix(None, True, params.gene_symbols))]
    return [own]


def _find(opened: OpenTree, names: Sequence[str]) -> Iterator[Columns]:
    """Yield the columns of each name, from the first matrix that has it."""
    wanted = np.array(names, dtype=object)
    for source in _sources(opened) if len(names) else []:
        columns = Columns.named(source, wanted)
        is_here = columns.copies > 0
        wanted = wanted[~is_here]
        if is_here.any():
            yield columns.on_genes(is_here)
