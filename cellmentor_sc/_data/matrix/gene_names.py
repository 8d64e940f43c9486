"""The names of a matrix's columns: reading them from `var`, matching them, and telling them from row numbers."""

import re
from functools import cache, lru_cache, wraps
from importlib.resources import files
from typing import Any, cast

import numpy as np
import pandas as pd

from ..._runtime import F
from ..access import column, table

_ENSEMBL_ID = re.compile(r"ENS[A-Z]*\d{6,}(\.\d+)?$")
_PEAK = re.compile(r"(?=.{5})([^:]++:|(?i:chr)[\w.]+[-_]|[A-Z]{2}\d{6}\.\d[-_])\d+[-_]\d+$")
# Four in ten numbers of that size are some gene's Entrez id, so a few matches say nothing.
_ENTREZ_SHARE = 0.8
# No annotation has more genes than this, while the Entrez ids of any larger set of genes go far beyond it.
_MOST_GENES = 70_000
_STRICTEST_FILTER = 50


def _remembered(function: F) -> F:
    """Keep the last answers for some arrays of names, which take as long to look up as thousands of cells to label."""
    cached = lru_cache(16)(lambda *names: function(*(np.array(part, dtype=object) for part in names)))
    return cast("F", wraps(function)(lambda *names: cached(*(tuple(part.tolist()) for part in names)).copy()))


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
    """Mark the genes among the antibodies, guides and peaks that are listed beside them. With no gene, mark all."""
    marked = ~_are_peaks(var.index)
    if "feature_types" in var.columns:
        typed = np.asarray(column(var, "feature_types", "var", "var").isin(["Gene Expression", "GEX"]))
        marked &= typed | ~typed.any()
    return np.asarray(marked | ~marked.any())


@_remembered
def _are_peaks(names: np.ndarray | pd.Index) -> np.ndarray:
    return np.array([bool(_PEAK.match(str(name))) for name in names], dtype=bool)


def are_row_numbers(genes: np.ndarray) -> bool:
    """Tell the numbers that pandas and R give to unnamed rows, also after a filter, from Entrez ids."""
    names = genes[genes != ""]
    if not len(names) or not all(name.isdecimal() for name in names):
        return False
    numbers = [int(name) for name in names]
    return min(numbers) == 0 or max(numbers) <= max(len(names), min(_MOST_GENES, _STRICTEST_FILTER * len(names)))


@_remembered
def positions_among(genes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return each gene's position among the unique names `wanted`, or -1.

    A wanted name that is not there is looked for under its ids and its other symbols.
    """
    positions = pd.Index(wanted, dtype=object).get_indexer(pd.Index(genes, dtype=object))
    absent = np.flatnonzero(np.bincount(positions[positions >= 0], minlength=len(wanted)) == 0)
    spare = np.flatnonzero((positions < 0) & (genes != ""))
    if len(absent) and len(spare):
        theirs = pd.Index(_identities(wanted, absent), dtype=object)
        is_single = ~theirs.duplicated(keep=False)
        found = np.append(absent[is_single], -1)[theirs[is_single].get_indexer(_identities(genes, spare))]
        spare, found = spare[found >= 0], found[found >= 0]
        # Versions of one id are one name. Two other names for a gene leave it in doubt.
        distinct = dict(zip(_without_versions(genes[spare]), found, strict=True))
        n_names = np.bincount(np.fromiter(distinct.values(), dtype=int), minlength=len(wanted))
        positions[spare] = np.where(n_names[found] == 1, found, -1)
    return positions


@_remembered
def current_symbols(genes: np.ndarray) -> np.ndarray:
    """Return today's symbol of each human or mouse gene, or an empty text."""
    symbols = _symbols_for(genes)
    return np.array([symbols.get(name, "") for name in _without_versions(genes)], dtype=object)


def _identities(genes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return today's symbol for some rows or, for a gene that has none, its own name."""
    names = _without_versions(genes[rows])
    return np.array(list(map(_symbols_for(genes).get, names, names)), dtype=object)


def _symbols_for(genes: np.ndarray) -> dict[str, str]:
    """Return the table from names to today's symbols, with Entrez ids if that is what the numbers in `genes` are."""
    numbers = np.array(list(filter(str.isdecimal, genes.tolist())), dtype=object)
    if len(numbers) and not are_row_numbers(numbers):
        with_ids = _symbol_table("ensembl_id", "entrez_id")
        if np.mean([number in with_ids for number in numbers]) >= _ENTREZ_SHARE:
            return with_ids
    return _symbol_table("ensembl_id")


@cache
def _symbol_table(*ids: str) -> dict[str, str]:
    with (files("cellmentor_sc") / "datasets" / "data" / "genes.csv.gz").open("rb") as file:
        genes = pd.read_csv(file, dtype=object, na_filter=False, compression="gzip")
    symbols = genes["symbol"].tolist()
    pairs = zip(genes["earlier"].tolist(), symbols, strict=True)
    known = {name: symbol for names, symbol in pairs if names for name in names.split("|")}
    for key in ("symbol", *ids):
        known.update(zip(genes[key].tolist(), symbols, strict=True))
    return known | {"": ""}


def n_found(genes: np.ndarray, wanted: np.ndarray) -> int:
    """Count the unique names `wanted` that are among the genes."""
    positions = positions_among(genes, wanted)
    return len(np.unique(positions[positions >= 0]))


def _may_name(values: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(values) or "entrez" in str(values.name).lower()


def _as_text(values: pd.Series | pd.Index) -> np.ndarray:
    if pd.api.types.infer_dtype(names := np.array(values, dtype=object), skipna=False) == "string":
        return names
    # One missing value turns a column of Entrez ids into floats.
    if pd.api.types.is_float_dtype(values) and (values.dropna() % 1 == 0).all():
        values = values.astype("Int64")
    return np.where(pd.isna(values), "", np.asarray(values.astype(str), dtype=object))


def _without_versions(genes: np.ndarray) -> list[str]:
    """An Ensembl id means the same gene in every version."""
    return [name.partition(".")[0] if "." in name and _ENSEMBL_ID.match(name) else name for name in genes.tolist()]
