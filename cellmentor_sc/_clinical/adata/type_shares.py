"""Each sample's shares of cell types, and how far doubt about the labels may have moved them."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import one_of
from ..._data import slots
from ..._data.access import in_memory, obs_column
from ..._data.classes import Classes
from ..._data.obs import MOST_TYPES, as_groups
from ..._messages import counted, inform
from ..._transfer.adata.results import read_projection
from .columns import groups_to_test, outside_note


def type_shares(
    adata: AnnData, samples: pd.Categorical, label_key: str, level: str | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return, as samples x types, the share of the cells of each type, and of those that may be wrongly in or out."""
    types, key = _read_types(adata, label_key), _projection_key(adata, label_key)
    if key is not None:
        types = _with_best_matches(adata, key, types)
    if level is not None:
        types = _at_level(adata, key, types, level)
    if types.isna().any():
        types = types.set_categories(types.categories.union([slots.UNKNOWN], sort=False)).fillna(slots.UNKNOWN)

    # Sample 0 takes the cells that are left out.
    rows = Classes(samples.codes.astype(int) + 1, len(samples.categories) + 1)
    kinds, sizes = Classes(types.codes.astype(int), len(types.categories)), rows.sizes[1:, None]
    shares = pd.DataFrame(rows.table(kinds)[1:] / sizes, columns=types.categories)
    if key is not None and slots.probabilities(key) in adata.obsm:
        return shares, _expected_errors(in_memory(adata.obsm[slots.probabilities(key)]), types, rows, kinds)[1:] / sizes
    # Without probabilities, the cells with no label are taken to be like the others.
    unknown = shares.filter([slots.UNKNOWN]).to_numpy().sum(axis=1, keepdims=True)
    return shares, shares.to_numpy() * unknown / np.maximum(1 - unknown, 1 / sizes)


def _read_types(adata: AnnData, label_key: str) -> pd.Categorical:
    """Return each cell's type. A type that no cell has is kept, so that a tree from another cohort finds its share."""
    types, outside = groups_to_test(adata, label_key, "label_key", MOST_TYPES)
    for note in outside_note(int(outside.sum())):
        inform(f"{note} They count as {slots.UNKNOWN!r}.")
    # Loading a column of `read_lazy` drops its unused categories, but its dtype has them.
    if (declared := getattr(adata.obs[label_key].dtype, "categories", None)) is not None:
        names = as_groups(pd.Series(pd.Categorical([], declared))).categories
        types = types.set_categories(names[(names != "-1") | ("-1" in types.categories)])
    return types


def _projection_key(adata: AnnData, label_key: str) -> str | None:
    """Find the projection that wrote these labels, even if they were copied to another column."""
    for key in (str(name).removesuffix(slots.best_match("")) for name in adata.obs.columns):
        if {slots.label(key), slots.best_match(key), slots.reason(key)} <= set(adata.obs.columns):
            own, given = (obs_column(adata, name, "label_key").astype(object) for name in (slots.label(key), label_key))
            if label_key in (slots.best_match(key), slots.cluster_label(key)) or own.equals(given):
                return key
    return None


def _with_best_matches(adata: AnnData, key: str, types: pd.Categorical) -> pd.Categorical:
    """Give its likeliest type to each cell that lacks a finest label only for want of confidence."""
    matches = _read_types(adata, slots.best_match(key))
    reasons = obs_column(adata, slots.reason(key), "key")
    undecided = (types == slots.UNKNOWN) & reasons.isin(["ambiguous", "shallow"]).to_numpy() & matches.notna()
    is_coarse, coarse = np.zeros(len(types), dtype=bool), []
    if slots.level(key) in adata.obs.columns:
        # The levels outlast `concat`, which drops the label tree. A name that the user gave is at no coarse level.
        levels = obs_column(adata, slots.level(key), "key")
        is_coarse = levels.isin(pd.Categorical(levels).categories[:-1]).to_numpy()
        others = {*types[~is_coarse].unique(), *matches.categories, slots.UNKNOWN}
        coarse = [name for name in types.categories if name not in others]
        undecided |= types.isin(coarse) & matches.notna()
    if undecided.any():
        inform(f"{counted(undecided.sum(), 'cell')} with a coarse or no sure label count for their likeliest types.")
    is_sure = ~is_coarse & reasons.isna().to_numpy() & types.notna() & matches.notna()
    likeliest = _as_renamed(matches[is_sure], types[is_sure])[matches.codes[undecided]]
    types = types.set_categories(types.categories.union(likeliest.unique(), sort=False))
    types[undecided] = likeliest
    return types.remove_categories(coarse)


def _as_renamed(matches: pd.Categorical, types: pd.Categorical) -> pd.Index:
    """Name each of the model's types. One that the user has renamed gets the label that most of its cells have."""
    names, labels = matches.categories, types.categories
    votes = Classes(matches.codes.astype(int), len(names)).table(Classes(types.codes.astype(int), len(labels)))
    return names.where(names.isin(labels) | ~votes.any(axis=1), labels[votes.argmax(axis=1)])


def _at_level(adata: AnnData, key: str | None, types: pd.Categorical, level: str) -> pd.Categorical:
    """Merge the finest types into their labels in one column of the model's reference."""
    if key is None:
        raise ValueError("`level=` is for the labels of `cms.tl.project`. Pass your own coarse labels as `label_key=`.")
    tree, levels = read_projection(adata, key).label_tree, list(in_memory(adata.uns[slots.projection(key)]["levels"]))
    parents = dict(zip(tree.finest, tree.at(levels.index(one_of("level", level, levels))), strict=True))
    codes, names = pd.factorize(types.categories.map(lambda name: parents.get(name, name)))
    return pd.Categorical.from_codes(np.append(codes, -1)[types.codes], names)


def _expected_errors(probabilities: np.ndarray, types: pd.Categorical, rows: Classes, kinds: Classes) -> np.ndarray:
    """Count, by the model's own probabilities, each sample's cells that are wrongly in a type or wrongly out of it."""
    # A column stands for the type that its cells have: this holds after renaming, merging and `concat`.
    votes = Classes(probabilities.argmax(axis=1), probabilities.shape[1]).table(kinds, 1.0 * (types != slots.UNKNOWN))
    members = np.eye(kinds.count)[votes.argmax(axis=1)] * votes.any(axis=1, keepdims=True)
    own = np.zeros(len(types))
    for kind, cells in enumerate(kinds.members()):
        own[cells] = probabilities[cells] @ members[:, kind]
    return (rows.sums(probabilities) @ members + rows.table(kinds, 1 - 2 * own)).clip(0) * members.any(axis=0)
