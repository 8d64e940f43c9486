"""The names of a matrix's columns: reading them from `var`, matching them, and telling them from row numbers."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from ..access import column, table

_ENSEMBL_ID = re.compile(r"ENS[A-Z]*\d{6,}(\.\d+)?$")
# No annotation has more genes than this, while the Entrez ids of any larger set of genes go far beyond it.
_MOST_GENES = 70_000
_STRICTEST_FILTER = 50


def gene_names(var: Any, gene_symbols: str | None, other: Any = None) -> np.ndarray:
    """Name each row of `var`, or give it an empty text. A column that only the `other` table has is carried over."""
    if gene_symbols is None:
        return _as_text(var.index)
    if other is None or gene_symbols in list(var.columns) or gene_symbols not in list(other.columns):
        return _as_text(column(var, gene_symbols, "var", "gene_symbols"))
    theirs = pd.Series(gene_names(other, gene_symbols), other.index)
    return _as_text(theirs[~theirs.index.duplicated()].reindex(var.index))


def spellings(var: Any, other: Any = None) -> dict[str | None, np.ndarray]:
    """Return the names that each possible `gene_symbols=` would give."""
    frames = [table(frame) for frame in (var, other) if frame is not None]
    keys = [key for frame in frames for key, values in frame.items() if isinstance(key, str) and _may_name(values)]
    return {key: gene_names(frames[0], key, frames[-1]) for key in [None, *keys]}


def is_rna(var: Any) -> np.ndarray:
    """Mark the genes among the antibodies, guides and peaks that 10x files list beside them."""
    if "feature_types" not in var.columns:
        return np.ones(len(var.index), dtype=bool)
    marked = np.asarray(column(var, "feature_types", "var", "var").isin(["Gene Expression", "GEX"]))
    return np.asarray(marked | ~marked.any())


def are_row_numbers(genes: np.ndarray) -> bool:
    """Tell the numbers that pandas and R give to unnamed rows, also after a filter, from Entrez ids."""
    names = genes[genes != ""]
    if not len(names) or not all(name.isdecimal() for name in names):
        return False
    numbers = [int(name) for name in names]
    return min(numbers) == 0 or max(numbers) <= max(len(names), min(_MOST_GENES, _STRICTEST_FILTER * len(names)))


def positions_among(genes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return each gene's position among the unique names `wanted`, or -1."""
    positions = pd.Index(wanted, dtype=object).get_indexer(pd.Index(genes, dtype=object))
    # An Ensembl id means the same gene in every version.
    missing = np.flatnonzero(positions < 0)
    if any(map(_ENSEMBL_ID.match, genes[missing])):
        stable = {_without_version(name): at for at, name in enumerate(wanted) if _ENSEMBL_ID.match(name)}
        positions[missing] = [stable.get(_without_version(name), -1) for name in genes[missing]]
    return positions


def n_found(genes: np.ndarray, wanted: np.ndarray) -> int:
    """Count the unique names `wanted` that are among the genes."""
    positions = positions_among(genes, wanted)
    return len(np.unique(positions[positions >= 0]))


def _may_name(values: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(values) or "entrez" in str(values.name).lower()


def _as_text(values: pd.Series | pd.Index) -> np.ndarray:
    # One missing value turns a column of Entrez ids into floats.
    if pd.api.types.is_float_dtype(values) and (values.dropna() % 1 == 0).all():
        values = values.astype("Int64")
    return np.where(pd.isna(values), "", np.asarray(values.astype(str), dtype=object))


def _without_version(name: str) -> str:
    return name.partition(".")[0] if _ENSEMBL_ID.match(name) else name
