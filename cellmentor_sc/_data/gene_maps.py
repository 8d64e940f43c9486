"""Other names for the same genes, as a column of `var`: today's symbols, or orthologues."""

from importlib.resources import files
from typing import Any

import pandas as pd
from anndata import AnnData

from .._arguments import one_of
from .._messages import inform, quoted
from . import slots
from .access import check_writable, column
from .matrix.gene_names import current_symbols
from .ownership import check_ours, commit_ours


def write_symbols(adata: AnnData, gene_symbols: str | None, key: str, *, copy: bool) -> AnnData | None:
    check_writable(adata, copy=copy)
    check_ours(adata, var=[slots.check_key(key)])
    genes = _names(adata, gene_symbols)
    found = {slot: _symbols(names) for slot, names in genes.items()}
    if found["var"].isna().all():
        raise ValueError(
            f"None of the genes ({quoted(genes['var'].dropna(), 3)}) is a human or mouse symbol, Ensembl id or Entrez "
            "id. Pass the column of `var` with such names as `gene_symbols=`."
        )
    return _write(adata, key, found, "today's symbols", copy=copy)


def write_orthologs(
    adata: AnnData, to: str, table: pd.DataFrame | None, gene_symbols: str | None, key: str, *, copy: bool
) -> AnnData | None:
    check_writable(adata, copy=copy)
    check_ours(adata, var=[slots.check_key(key)])
    pairs = _pairs(table)
    one_of("to", to, pairs.columns)
    genes = _names(adata, gene_symbols)
    if table is None:
        genes = {slot: _symbols(names).fillna(names) for slot, names in genes.items()}
        pairs = pairs.apply(lambda names: _symbols(names).fillna(names))
    lookup = _lookup(pairs, to, max(genes.values(), key=len))
    found = {slot: names.map(lookup) for slot, names in genes.items()}
    return _write(adata, key, found, f"{to} orthologues", copy=copy)


def _symbols(names: pd.Series) -> pd.Series:
    symbols = pd.Series(current_symbols(names.fillna("").to_numpy(dtype=object)), dtype=object)
    return symbols.mask(symbols == "")


def _write(adata: AnnData, key: str, found: dict[str, pd.Series], what: str, *, copy: bool) -> AnnData | None:
    result = commit_ours(adata, copy=copy, var={key: pd.Categorical(found["var"])})
    if "raw" in found:
        (adata if result is None else result).raw.var[key] = pd.Categorical(found["raw"])
    inform(f"Found {what} for {found['var'].notna().sum():,} of {adata.n_vars:,} genes: `var[{key!r}]`.")
    return result


def _pairs(table: pd.DataFrame | None) -> pd.DataFrame:
    """Return the table as text, with missing values for its blanks."""
    if table is None:
        with (files("cellmentor_sc") / "datasets" / "data" / "orthologs_mouse_human.csv").open("rb") as file:
            table = pd.read_csv(file)
    if not isinstance(table, pd.DataFrame) or table.shape[1] < 2 or not table.columns.is_unique:
        raise TypeError("`table` must be a DataFrame with one column of gene names for each of two or more species.")
    return pd.DataFrame({name: _text(values.reset_index(drop=True)) for name, values in table.items()})


def _text(values: pd.Series) -> pd.Series:
    # Entrez ids beside a missing value are floats.
    text = values.convert_dtypes().astype(str).str.strip()
    return text.where(values.notna() & (text != ""))


def _names(adata: AnnData, gene_symbols: str | None) -> dict[str, pd.Series]:
    """Return the names of the genes of `var` and of `raw`. One that lacks `gene_symbols` takes it from the other."""
    frames: dict[str, Any] = {"var": adata.var} if adata.raw is None else {"var": adata.var, "raw": adata.raw.var}
    names = {slot: frame.index.to_series() for slot, frame in frames.items()}
    if gene_symbols is not None:
        having = [slot for slot, frame in frames.items() if gene_symbols in frame.columns] or ["var"]
        own = {slot: _text(column(frames[slot], gene_symbols, "var", "gene_symbols")) for slot in having}
        by_id = own[having[0]][~own[having[0]].index.duplicated()]
        names = {slot: own[slot] if slot in own else ids.map(by_id) for slot, ids in names.items()}
    return {slot: _text(values.reset_index(drop=True)) for slot, values in names.items()}


def _lookup(pairs: pd.DataFrame, to: str, genes: pd.Series) -> pd.Series:
    """Return the orthologue of each name that has one only, from the column that knows the most of `genes`."""
    n_known = pairs.apply(lambda names: genes.isin(names.dropna()).sum())
    origin = n_known.drop(to).idxmax()
    if n_known[to] > n_known[origin]:
        raise ValueError(f"The genes already have {to} names. To name them as in {origin}, pass `to={origin!r}`.")
    if not n_known[origin]:
        raise ValueError(
            f"None of the genes ({quoted(genes.dropna(), 3)}) is in the table ({quoted(pairs[origin].dropna(), 3)}). "
            "Pass the column of `var` with such names as `gene_symbols=`, or your own `table=`."
        )
    unique = pairs[[origin, to]].dropna().drop_duplicates().drop_duplicates(origin, keep=False)
    return unique.set_index(origin)[to]
