"""What the plots of factors show: each one's top genes, and its usage by each type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from .._io import slots, stored
from .._io.annotations import check_adata, in_memory
from .._io.factor_keys import factors_key
from .._io.source import gene_names
from .._io.stored import StoredModel
from .._messages import quoted
from .._nmf.naming import gene_scores
from ..pp._settings import whole_number
from ..tl._groups.samples import default_label_key, mean_usage
from .cell_groups import cell_groups

Factors: TypeAlias = int | str | Sequence[int | str]

_Basis: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]

_MOST_GENES = 50


@dataclass(frozen=True)
class GenesView:
    """Factors x places: the top genes, and their scores over that of the first. A score of zero is an empty place."""

    factors: list[str]
    genes: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class UsageView:
    """Factors x groups: the mean usage, over that of the factor's highest group."""

    factors: list[str]
    groupby: str
    colors: dict[str, str]
    usage: np.ndarray


def genes_view(source: AnnData | StoredModel, factors: Factors | None, n_genes: int, key: str | None) -> GenesView:
    """Rank the genes as they are ranked for the factors' names."""
    whole_number("n_genes", n_genes, _MOST_GENES)
    genes, basis, typical_usage, names = _basis(source, key)
    chosen = _positions(factors, names)
    scores = np.where(basis > 0, gene_scores(basis, typical_usage), 0)[:, chosen].T.clip(0)
    top = np.argsort(-scores, axis=1, kind="stable")[:, :n_genes]
    scores = _over_highest(np.take_along_axis(scores, top, axis=1))
    return GenesView([_number(names[at]) for at in chosen], genes[top], scores)


def usage_view(
    adata: AnnData, groupby: str | None, factors: Factors | None, n_per_type: int | None, key: str | None
) -> UsageView:
    """Average the usage. Unless they are named, the factors stand in the order of the groups that use them most."""
    check_adata(adata)
    key = factors_key(adata, key)
    usage = adata.obsm[slots.factors(key)]
    names = stored.factor_names(adata, key) or [f"F{at + 1}" for at in range(usage.shape[1])]
    chosen = _positions(factors, names)
    if n_per_type is not None:
        whole_number("n_per_type", n_per_type, 1000)
        if factors is not None:
            raise ValueError("`factors` and `n_per_type` both choose the factors. Pass only one of them.")
    groupby = groupby or default_label_key(adata, key)
    groups = cell_groups(adata, groupby)
    codes = np.full(adata.n_obs, -1)
    codes[groups.has_group] = groups.classes.codes
    means = mean_usage(pd.Categorical.from_codes(codes, list(groups.colors)), usage, None).T
    if factors is None:
        chosen = _by_top_group(means, n_per_type)
    return UsageView([names[at] for at in chosen], groupby, groups.colors, _over_highest(means[chosen]))


def _basis(source: AnnData | StoredModel, key: str | None) -> _Basis:
    """Return the genes, W, the typical usage and the factors' names: a model's own, or those that a query has."""
    if isinstance(source, AnnData):
        models = stored.stored_keys(source, stored.MODEL)
        if not models or (key and key not in models):
            return _projected_basis(source, factors_key(source, key))
    model = stored.find(source, stored.MODEL, key).content
    return model["genes"], model["W"], model["novelty"]["centre"], list(model["factor_names"])


def _projected_basis(query: AnnData, key: str) -> _Basis:
    if key not in query.varm or slots.projection(key) not in query.uns:
        raise KeyError(
            "The genes of these factors are gone, as after `anndata.concat`. "
            "Pass the reference that `cms.tl.cellmentor` ran on, or run `cms.tl.project` again."
        )
    record, basis = in_memory(query.uns[slots.projection(key)]), in_memory(query.varm[key])
    genes = pd.Index(gene_names(query.var, record["params"].get("gene_symbols")))
    used = basis.any(axis=1) & ~genes.duplicated()
    if not used.any():
        raise ValueError("None of the model's genes is left in `var_names`. Pass the reference instead.")
    return genes.to_numpy(object)[used], basis[used], record["typical_usage"], list(record["factor_names"])


def _positions(factors: Factors | None, names: list[str]) -> np.ndarray:
    if factors is None:
        return np.arange(len(names))
    known = {alias: at for at, name in enumerate(names) for alias in (at + 1, _number(name), name)}
    wanted = [factors] if isinstance(factors, str | Integral | int) else list(factors)
    unknown = [factor for factor in wanted if factor not in known]
    if unknown or not wanted:
        raise ValueError(
            f"`factors` has {quoted(unknown)}{', which the model lacks' if unknown else ''}. "
            f"Pass numbers from 1 to {len(names)}, or names such as {_number(names[0])!r}."
        )
    return np.array([known[factor] for factor in wanted])


def _number(name: str) -> str:
    return name.partition(" ")[0]


def _by_top_group(means: np.ndarray, most: int | None) -> np.ndarray:
    """Order the factors by their highest group, and within that by its lead over the second highest."""
    ranked = np.sort(np.pad(means, ((0, 0), (1, 0))), axis=1)
    top = means.argmax(axis=1)
    order = np.lexsort([ranked[:, -2] - ranked[:, -1], top])
    places = np.arange(len(order)) - np.searchsorted(top[order], top[order])
    return order[places < (most or len(order))]


def _over_highest(rows: np.ndarray) -> np.ndarray:
    highest = rows.max(axis=1, keepdims=True)
    return rows / np.where(highest > 0, highest, 1)
