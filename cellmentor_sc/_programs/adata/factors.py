"""Reading a model's factors or the programs back, for tables and plots: their names, their genes and their usage."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import chosen_key
from ..._data import entries, slots
from ..._data.access import check_adata, in_memory
from ..._data.entries import StoredModel, check_fingerprint
from ..._data.matrix.source import names_in_var
from ..._messages import quoted
from ..._nmf.markers import gene_scores
from ..._store.codec import Entry
from ..._transfer.adata.format import MODEL_FORMAT
from ..._transfer.adata.results import default_label_key, factor_keys, factors_key
from .format import PROGRAMS_FORMAT, programs_keys, programs_label_key, read_programs

Factors: TypeAlias = int | str | Sequence[int | str]


@dataclass(frozen=True)
class GeneScores:
    """Genes x factors: how well each gene characterises each factor, or zero if it does not."""

    names: list[str]
    genes: np.ndarray
    scores: np.ndarray
    are_programs: bool = False

    def top(self, chosen: np.ndarray, n_genes: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the best genes of some factors and their scores, both as factors x places."""
        scores = self.scores[:, chosen].T
        order = np.argsort(-scores, axis=1, kind="stable")[:, :n_genes]
        return self.genes[order], np.take_along_axis(scores, order, axis=1)


@dataclass(frozen=True)
class Usage:
    """Cells x factors, as `obsm` holds them."""

    key: str
    names: list[str]
    matrix: Any
    id: str | None
    are_programs: bool

    def label_key(self, adata: AnnData) -> str | None:
        """Return the column of `obs` with the types that go with this usage. Programs may have none."""
        return programs_label_key(adata, self.key) if self.are_programs else default_label_key(adata, self.key)


def programs_key(adata: AnnData, key: str | None) -> str:
    """Return `key` if it holds programs, or else the default or the only key that does."""
    if not (keys := programs_keys(adata)):
        raise KeyError(
            "There are no programs in `uns`. Run `cms.tl.programs` first. If you did, they are gone, as after "
            "`anndata.concat`: run it on the joined cells."
        )
    return chosen_key(key, keys, slots.PROGRAMS, "set of programs")


def programs_entry(source: AnnData | StoredModel, key: str | None) -> Entry:
    """Return the programs of an AnnData, or those that `read_model` has read."""
    key = programs_key(source, key) if isinstance(source, AnnData) else key
    return entries.find(source, entries.PROGRAMS, key).content


def _means_programs(adata: AnnData | StoredModel, key: str | None) -> bool:
    """Without a key, a model's factors come first."""
    if not isinstance(adata, AnnData):
        return isinstance(adata, StoredModel) and adata.kind == entries.PROGRAMS.name
    models = {*factor_keys(adata), *entries.stored_keys(adata, entries.MODEL)}
    if key:
        return key not in models and key in {slots.PROGRAMS, *programs_keys(adata)}
    return not models and bool(programs_keys(adata))


def read_usage(adata: AnnData, key: str | None) -> Usage:
    """Find the usage under `key`, or else the default or the only one."""
    check_adata(adata)
    if _means_programs(adata, key):
        key = programs_key(adata, key)
        named, matrix = read_programs(adata, key), adata.obsm.get(slots.factors(key))
        if matrix is None or matrix.shape[1] != len(named.names):
            raise KeyError(f"`obsm[{slots.factors(key)!r}]` is gone or changed. Run `cms.tl.programs` again.")
        check_fingerprint(adata, key, named.id)
        return Usage(key, list(named.names), matrix, named.id, are_programs=True)
    key = factors_key(adata, key)
    matrix = adata.obsm[slots.factors(key)]
    names = entries.factor_names(adata, key) or [f"F{at + 1}" for at in range(matrix.shape[1])]
    return Usage(key, names, matrix, entries.factors_id(adata, key), are_programs=False)


def read_gene_scores(source: AnnData | StoredModel, key: str | None) -> GeneScores:
    """Score the genes of programs or of a model, or those of a model's that a projected query has."""
    if _means_programs(source, key):
        found = PROGRAMS_FORMAT.decode(programs_entry(source, key))
        return GeneScores(list(found.names), found.genes, found.programs.weights, are_programs=True)
    if isinstance(source, AnnData):
        models = entries.stored_keys(source, entries.MODEL)
        if not models or (key and key not in models):
            return _projected_scores(source, factors_key(source, key))
    named = MODEL_FORMAT.decode(entries.find(source, entries.MODEL, key).content)
    return _scored(named.factor_names, named.genes, named.model.basis, named.model.typical_usage.mean(axis=0))


def _projected_scores(query: AnnData, key: str) -> GeneScores:
    if key not in query.varm or slots.projection(key) not in query.uns:
        raise KeyError(
            "The genes of these factors are gone, as after `anndata.concat`. "
            "Pass the reference that `cms.tl.cellmentor` ran on, or run `cms.tl.project` again."
        )
    record, basis = in_memory(query.uns[slots.projection(key)]), in_memory(query.varm[key])
    genes = pd.Index(names_in_var(query, record["params"].get("gene_symbols")))
    used = basis.any(axis=1) & ~genes.duplicated()
    if not used.any():
        raise ValueError("None of the model's genes is left in `var_names`. Pass the reference instead.")
    return _scored(record["factor_names"], genes.to_numpy(object)[used], basis[used], record["typical_usage"])


def _scored(names: np.ndarray, genes: np.ndarray, basis: np.ndarray, typical_usage: np.ndarray) -> GeneScores:
    return GeneScores(list(names), genes, np.where(basis > 0, gene_scores(basis, typical_usage), 0).clip(0))


def are_spare(names: Sequence[str]) -> np.ndarray:
    """Mark the factors that are no type's own. They change with the seed."""
    return np.array([name.partition(" ")[2] == slots.SPARE for name in names], dtype=bool)


def factor_positions(factors: Factors | None, names: list[str]) -> np.ndarray:
    """Find factors by their number from 1, the first word of their name, or all of it. `None` is all of them."""
    if factors is None:
        return np.arange(len(names))
    if not names:
        raise ValueError("No program was found, so `factors` has none to choose from. Leave it out.")
    known = {alias: at for at, name in enumerate(names) for alias in (at + 1, short_name(name), name)}
    wanted = [factors] if isinstance(factors, str | Integral | int) else list(factors)
    unknown = [factor for factor in wanted if factor not in known]
    if unknown or not wanted:
        raise ValueError(
            f"`factors` has {quoted(unknown)}{', which is none of them' if unknown else ''}. "
            f"Pass numbers from 1 to {len(names)}, or names such as {short_name(names[0])!r}."
        )
    return np.array([known[factor] for factor in wanted])


def short_name(name: str) -> str:
    """Return the `F3` of `F3 beta`."""
    return name.partition(" ")[0]
