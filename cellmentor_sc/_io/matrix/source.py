"""Where a call's values and gene names come from: `layer=`, `use_raw=`, `gene_symbols=` and `mask_var=`."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._messages import quoted
from ..access import column, table

_ENSEMBL_ID = re.compile(r"ENS[A-Z]*\d{6,}(\.\d+)?$")


@dataclass(frozen=True)
class Source:
    """A matrix, still in its own storage, with a name for each column (empty where there is none)."""

    matrix: Any
    genes: np.ndarray
    var: Any
    slot: str

    def positions(self, wanted: ArrayLike) -> np.ndarray:
        """Return, for each column, its position among the unique names `wanted`, or -1."""
        return _positions(self.genes, np.asarray(wanted, dtype=object))

    def genes_only(self) -> Source:
        """Take the names off the antibodies, guides and peaks that 10x files list beside the genes."""
        return replace(self, genes=np.where(_is_rna(self.var), self.genes, ""))

    def mismatch_advice(self, wanted: ArrayLike) -> str:
        """Say what would match more of the names `wanted`, or return an empty text if nothing would."""
        names = np.asarray(wanted, dtype=object)
        best, advice = 2 * _n_found(self.genes, names), ""
        for key, genes in _spellings(self.var).items():
            if (found := _n_found(genes, names)) > best:
                fix = "leave `gene_symbols=` out" if key is None else f"pass `gene_symbols={key!r}`"
                best, advice = found, f"{_spelling_name(key)} matches {found:,} of them: {fix}."
        if (found := _n_found(_upper(self.genes), np.unique(_upper(names)))) > best:
            advice = (
                f"Upper-casing would match {found:,} of them, so this may be another species. Map its genes "
                "to their orthologues in a column of `var`, and pass that column as `gene_symbols=`."
            )
        return advice

    def refit_advice(self, reference: AnnData, model_genes: np.ndarray) -> str:
        """Say which other names of the reference's genes would match, or return an empty text if none would."""
        spellings = _spellings(reference.var)
        in_model = max((_positions(genes, model_genes) >= 0 for genes in spellings.values()), key=np.count_nonzero)
        found = {key: _n_found(self.genes, np.setdiff1d(genes[in_model], [""])) for key, genes in spellings.items()}
        key = max(found, key=found.__getitem__)
        if found[key] <= 2 * _n_found(self.genes, model_genes):
            return ""
        fix = "without `gene_symbols=`" if key is None else f"with `gene_symbols={key!r}`"
        return f"In the reference, {_spelling_name(key)} matches {found[key]:,} of them: fit again {fix}."


def resolve_source(
    adata: AnnData, *, layer: str | None = None, use_raw: bool | None = None, gene_symbols: str | None = None
) -> Source:
    """Pick `X`, a layer or `raw`, as asked."""
    if use_raw and layer is not None:
        raise ValueError(f"`use_raw=True` and `layer={layer!r}` name two matrices. Pass one of them.")
    if use_raw and adata.raw is None:
        raise ValueError("`use_raw=True`, but `raw` is empty. Leave `use_raw=` out, or pass `layer=`.")
    layers = [name for name in adata.layers if name is not None]
    if layer is not None and layer not in layers:
        raise KeyError(f"`layer={layer!r}` is not in `layers`, which holds {quoted(layers)}.")

    if use_raw:
        matrix, var, slot = adata.raw.X, adata.raw.var, "raw"
    elif layer is not None:
        matrix, var, slot = adata.layers[layer], adata.var, f"layers[{layer!r}]"
    else:
        matrix, var, slot = adata.X, adata.var, "X"
    if matrix is None:
        raise ValueError(f"`X` is empty. Pass `layer=` (there are: {quoted(layers)}) or `use_raw=True`.")
    if matrix.shape[1] == 0:
        raise ValueError(f"`{slot}` has no genes. Check the filter that made it.")
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"`{slot}` holds values of type {matrix.dtype}. Convert it with `.astype('float32')`.")
    return Source(matrix, gene_names(var, gene_symbols), var, slot)


def gene_names(var: Any, gene_symbols: str | None) -> np.ndarray:
    """Return the name of each row of `var`."""
    return _names(var.index if gene_symbols is None else column(var, gene_symbols, "var", "gene_symbols"))


def var_positions(adata: AnnData, wanted: np.ndarray, gene_symbols: str | None) -> np.ndarray:
    """Return, for each row of `var`, its position among the unique names `wanted`, or -1."""
    if gene_symbols is not None and gene_symbols not in adata.var.columns and adata.raw is not None:
        in_raw = pd.Series(gene_names(adata.raw.var, gene_symbols), adata.raw.var_names)
        genes = _names(in_raw[~in_raw.index.duplicated()].reindex(adata.var_names))
    else:
        genes = gene_names(adata.var, gene_symbols)
    return np.where(_is_rna(adata.var), _positions(genes, wanted), -1)


def resolve_mask(adata: AnnData, source: Source, mask_var: str | ArrayLike | None) -> np.ndarray:
    """Return `mask_var` as one boolean for each column of `source`."""
    if mask_var is None:
        return np.ones(len(source.genes), dtype=bool)
    from_raw_var = isinstance(mask_var, str) and mask_var not in adata.var.columns and source.slot == "raw"
    var = source.var if from_raw_var else adata.var
    mask = np.asarray(column(var, mask_var, "var", "mask_var") if isinstance(mask_var, str) else mask_var)
    if mask.dtype != bool or mask.shape not in {(adata.n_vars,), source.genes.shape}:
        raise ValueError(
            f"`mask_var` must be one True or False for each of the {adata.n_vars:,} genes, or the name of such "
            f"a column of `var`. It holds {mask.size:,} values of type {mask.dtype}."
        )
    if source.slot == "raw" and not from_raw_var and len(mask) == adata.n_vars:
        mask = np.asarray(source.var.index.isin(adata.var_names[mask]))
    if not mask.any():
        raise ValueError("`mask_var` is False for every gene. Select some, or leave it out.")
    return mask


def _is_rna(var: Any) -> np.ndarray:
    if "feature_types" not in var.columns:
        return np.ones(len(var.index), dtype=bool)
    is_rna = np.asarray(column(var, "feature_types", "var", "var").isin(["Gene Expression", "GEX"]))
    return np.asarray(is_rna | ~is_rna.any())


def _spellings(var: Any) -> dict[str | None, np.ndarray]:
    """Return the names that each possible `gene_symbols=` would give."""
    frame = table(var)
    keys = [key for key in frame.columns if isinstance(key, str) and not pd.api.types.is_numeric_dtype(frame[key])]
    return {key: gene_names(frame, key) for key in [None, *keys]}


def _spelling_name(key: str | None) -> str:
    return "`var_names`" if key is None else f"`var[{key!r}]`"


def _names(values: pd.Series | pd.Index) -> np.ndarray:
    return np.where(pd.isna(values), "", np.asarray(values.astype(str), dtype=object))


def _upper(names: np.ndarray) -> np.ndarray:
    return np.asarray(pd.Index(names).str.upper(), dtype=object)


def _without_version(name: str) -> str:
    return name.partition(".")[0] if _ENSEMBL_ID.match(name) else name


def _positions(genes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    positions = pd.Index(wanted, dtype=object).get_indexer(pd.Index(genes, dtype=object))
    # An Ensembl id means the same gene in every version.
    if stable := {_without_version(name): at for at, name in enumerate(wanted) if _ENSEMBL_ID.match(name)}:
        missing = np.flatnonzero(positions < 0)
        positions[missing] = [stable.get(_without_version(name), -1) for name in genes[missing]]
    return positions


def _n_found(genes: np.ndarray, wanted: np.ndarray) -> int:
    positions = _positions(genes, wanted)
    return len(np.unique(positions[positions >= 0]))
