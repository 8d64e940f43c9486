"""Where a call's values and gene names come from: `layer=`, `use_raw=`, `gene_symbols=` and `mask_var=`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._arguments import Matrix
from ..._messages import quoted
from ..access import column
from ..csr import Block
from .blocks import by_rows, first_block
from .gene_names import are_row_numbers, current_symbols, gene_names, is_rna, n_found, positions_among, spellings


@dataclass(frozen=True)
class Source:
    """A matrix, still in its own storage, with a name for each column that is a gene, and an empty text for others.

    `other_var` is `raw.var` for `X` and the layers, and `var` for `raw`. `reason` says why `raw` is read unasked.
    """

    matrix: Any
    genes: np.ndarray
    var: Any
    slot: str
    other_var: Any = None
    gene_symbols: str | None = None
    reason: str = ""

    @cached_property
    def rows(self) -> Any:
        """The matrix as every pass of one call reads it."""
        return by_rows(self.matrix)

    @cached_property
    def first_rows(self) -> Block:
        """A few rows from the top, for a first guess at what the matrix holds."""
        return first_block(self.rows)

    def positions(self, wanted: ArrayLike) -> np.ndarray:
        """Return, for each column, its position among the unique names `wanted`, or -1."""
        return positions_among(self.genes, np.asarray(wanted, dtype=object))

    def n_found(self, wanted: np.ndarray | None) -> int:
        """Count the names `wanted` that are here, or all names."""
        return len(set(self.genes) - {""}) if wanted is None else n_found(self.genes, wanted)

    def with_other_features(self) -> Source:
        """Name the antibodies and guides too, unless a gene has their name, for a call that asks for them by name."""
        if (is_gene := is_rna(self.var)).all():
            return self
        names = gene_names(self.var, self.gene_symbols, self.other_var)
        return replace(self, genes=np.where(is_gene | pd.Index(names).isin(self.genes), self.genes, names))

    def check_names(self, wanted: np.ndarray | None = None) -> None:
        """Refuse row numbers as names: always if they are to match `wanted`, and else if there are better names."""
        if self.gene_symbols is not None:
            return
        if are_row_numbers(self.genes):
            advice = self._naming_advice(wanted)
            if advice or wanted is not None or self.reason:
                raise ValueError(
                    f"The genes of `{self.slot}` have row numbers ({quoted(self.genes[:3])}) in place of names. "
                    + (
                        advice
                        or f"Put their names in `{'raw.' * (self.slot == 'raw')}var.index`. {_IF_NUMBERS_ARE_NAMES}"
                    )
                )
        elif wanted is not None and are_row_numbers(wanted):
            raise ValueError(
                f"This model or tree has row numbers ({quoted(wanted[:3])}) in place of gene names. Make it again, "
                f"with names in `var_names` or by `gene_symbols=`. {_IF_NUMBERS_ARE_NAMES}"
            )

    def mismatch_advice(self, wanted: ArrayLike) -> str:
        """Say what would match more of the names `wanted`, or return an empty text if nothing would."""
        names = np.asarray(wanted, dtype=object)
        best, advice = 2 * n_found(self.genes, names), ""
        for key, genes in spellings(self.var, self.other_var).items():
            if (found := n_found(genes, names)) > best:
                fix = "leave `gene_symbols=` out" if key is None else f"pass `gene_symbols={key!r}`"
                best, advice = found, f"{_spelling_name(key)} matches {found:,} of them: {fix}."
        if (found := n_found(_upper(_as_symbols(self.genes)), np.unique(_upper(_as_symbols(names))))) > best:
            species = "human" if np.mean(_upper(_as_symbols(names)) == _as_symbols(names)) > 0.5 else "mouse"
            advice = (
                f"Upper-casing would match {found:,} of them, so this may be another species. Run "
                f"`cms.pp.orthologs(adata, to={species!r})`, and pass its column 'ortholog' as `gene_symbols=`."
            )
        return advice

    def refit_advice(self, reference: AnnData, model_genes: np.ndarray) -> str:
        """Say which other names of the reference's genes would match, or return an empty text if none would."""
        names = spellings(reference.var, getattr(reference.raw, "var", None))
        in_model = max((positions_among(genes, model_genes) >= 0 for genes in names.values()), key=np.count_nonzero)
        found = {key: n_found(self.genes, np.setdiff1d(genes[in_model], [""])) for key, genes in names.items()}
        key = max(found, key=found.__getitem__)
        if found[key] <= 2 * n_found(self.genes, model_genes):
            return ""
        fix = "without `gene_symbols=`" if key is None else f"with `gene_symbols={key!r}`"
        return f"In the reference, {_spelling_name(key)} matches {found[key]:,} of them: fit again {fix}."

    def _naming_advice(self, wanted: np.ndarray | None) -> str:
        named = {
            key: genes
            for key, genes in spellings(self.var, self.other_var).items()
            if 2 * len(set(genes)) > len(genes) and not are_row_numbers(genes)
        }
        if not named:
            return ""
        key = max(named, key=lambda key: 0 if wanted is None else n_found(named[key], wanted))
        if wanted is not None and are_row_numbers(wanted):
            return f"So has the model or tree. Make it again with names, and then pass `gene_symbols={key!r}` here."
        return f"Pass `gene_symbols={key!r}`, which holds {quoted(named[key][:3])}."


_IF_NUMBERS_ARE_NAMES = (
    "If each number does mean one gene on both sides, copy them to a column of `var`, and pass that as `gene_symbols=`."
)


def resolve_source(adata: AnnData, asked: Matrix) -> Source:
    """Pick `X`, a layer or `raw`, as asked, and name its genes."""
    layer, use_raw, gene_symbols = asked.layer, asked.use_raw, asked.gene_symbols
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

    names = _names_in_raw(adata, gene_symbols) if use_raw else names_in_var(adata, gene_symbols)
    if slot == "X" and "feature_is_filtered" in var.columns:
        # CELLxGENE sets these genes to zero in `X`, and keeps their counts in `raw`.
        names = np.where(column(var, "feature_is_filtered", "var", "var").isin([True]), "", names)
    other_var = adata.var if use_raw else getattr(adata.raw, "var", None)
    return Source(matrix, np.where(is_rna(var), names, ""), var, slot, other_var, gene_symbols)


def names_in_var(adata: AnnData, gene_symbols: str | None) -> np.ndarray:
    """Return the name of each row of `var`, also if only `raw` has the column `gene_symbols`."""
    names = gene_names(adata.var, gene_symbols, getattr(adata.raw, "var", None))
    # Seurat's exports number the genes of `raw`, and have in `var_names` what `raw` has in a column.
    return names if gene_symbols in list(adata.var.columns) or (names != "").any() else gene_names(adata.var, None)


def var_positions(adata: AnnData, wanted: np.ndarray, gene_symbols: str | None) -> np.ndarray:
    """Return, for each row of `var`, its position among the unique names `wanted`, or -1."""
    return np.where(is_rna(adata.var), positions_among(names_in_var(adata, gene_symbols), wanted), -1)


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
        named = np.setdiff1d(names_in_var(adata, source.gene_symbols)[mask], [""])
        mask = np.asarray(source.positions(named) >= 0)
    if not mask.any():
        raise ValueError("`mask_var` is False for every gene. Select some, or leave it out.")
    return mask


def _names_in_raw(adata: AnnData, gene_symbols: str | None) -> np.ndarray:
    names = gene_names(adata.raw.var, gene_symbols, adata.var)
    if gene_symbols is not None or not are_row_numbers(names) or are_row_numbers(in_x := gene_names(adata.var, None)):
        return names
    # The column that has the names of `X` in it is the one that names the genes.
    known = np.unique(in_x)
    return next((genes for genes in spellings(adata.raw.var).values() if 2 * n_found(genes, known) > len(known)), names)


def _spelling_name(key: str | None) -> str:
    return "`var_names`" if key is None else f"`var[{key!r}]`"


def _as_symbols(names: np.ndarray) -> np.ndarray:
    symbols = current_symbols(names)
    return np.where(symbols == "", names, symbols)


def _upper(names: np.ndarray) -> np.ndarray:
    return np.asarray(pd.Index(names).str.upper(), dtype=object)
