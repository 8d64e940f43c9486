"""From cells to samples: the share of each type, and the mean usage of each program or factor."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import one_of, whole_number
from ..._data import slots
from ..._data.access import check_adata, in_memory, obs_column, recorded, table
from ..._data.classes import Classes
from ..._data.obs import MOST_TYPES, as_groups
from ..._data.samples import BALANCED, FACTOR, KIND, N_CELLS, PROGRAM, RECORD, SHARE, SPARE
from ..._messages import counted, inform, quoted, warn
from ..._programs.adata.factors import Usage, are_spare, programs_key, read_usage
from ..._programs.adata.format import adjusted_usage, programs_keys
from ..._transfer.adata.results import factor_keys, mean_usage, read_projection
from .columns import groups_to_test, outside_note

UNSURE = "unsure"


def aggregate(
    adata: AnnData,
    sample_key: str,
    label_key: str | None,
    level: str | None,
    min_cells: int,
    key: str | None,
    n_jobs: int | None,
) -> AnnData:
    check_adata(adata)
    usage = _usage(adata, key)
    label_key = label_key or (usage.label_key(adata) if usage else None) or _projected_labels(adata, usage)
    samples = _samples(adata, sample_key, whole_number("min_cells", min_cells, least=0))
    shares = unsure = pd.DataFrame(np.empty((len(samples.categories), 0)))
    if label_key is not None:
        shares, unsure = type_shares(adata, samples, label_key, level)
    record: dict[str, Any] = {"params": recorded(sample_key=sample_key, label_key=label_key, level=level)}
    names, kinds = [*shares.columns], [SHARE] * shares.shape[1]
    means = balanced = np.empty((len(shares), 0))
    if usage and usage.names:
        names += usage.names
        record["params"]["key"] = usage.key
        if usage.id is not None:
            record["model_id"] = usage.id
        if usage.are_programs:
            kinds += [PROGRAM] * len(usage.names)
            means = balanced = adjusted_usage(adata, usage.key, samples, n_jobs)
        else:
            kinds += [SPARE if is_spare else FACTOR for is_spare in are_spare(usage.names)]
            means = mean_usage(samples, usage.matrix, n_jobs)
            # A factor has the model's own unit, in which it would drown the shares in a PCA.
            balanced = means / np.maximum(means.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return AnnData(
        np.hstack([shares.to_numpy(), means]),
        obs=_sample_annotations(table(adata.obs), samples),
        var=pd.DataFrame({KIND: pd.Categorical(kinds, list(dict.fromkeys(kinds)))}, index=names),
        layers={BALANCED: np.hstack([shares.to_numpy(), balanced]), UNSURE: np.hstack([unsure, 0 * means])},
        uns={RECORD: record},
    )


def _usage(adata: AnnData, key: str | None) -> Usage | None:
    """Return the usage under `key`, or else the programs', or else a model's if there is one."""
    if key is None and programs_keys(adata):
        key = programs_key(adata, None)
    elif key is None and slots.factors(slots.PROGRAMS) in adata.obsm and slots.PROGRAMS not in factor_keys(adata):
        warn(
            "`obsm['X_programs']` is left out, since its record in `uns` is gone, as after `anndata.concat`. "
            "Run `cms.tl.programs` on the joined cells."
        )
    return read_usage(adata, key) if key or factor_keys(adata) else None


def _projected_labels(adata: AnnData, usage: Usage | None) -> str | None:
    """Name the projected labels. Programs can do without any."""
    if slots.label(slots.MODEL) in adata.obs.columns:
        return slots.label(slots.MODEL)
    if usage is None:
        raise KeyError("Pass the column with the cell types as `label_key=`, or run `cms.tl.project` first.")
    return None


def _samples(adata: AnnData, key: str, min_cells: int) -> pd.Categorical:
    """Return each cell's sample, or a missing value if it is left out."""
    samples = groups_to_test(adata, key, "sample_key")[0]
    sizes = samples.value_counts()
    small = sizes.index[sizes < min_cells]
    if len(small) == len(sizes):
        raise ValueError(
            f"No sample in `obs[{key!r}]` has {min_cells:,} cells or more. "
            "Pass another `sample_key`, or a lower `min_cells`."
        )
    if n_without := np.count_nonzero(samples.isna()):
        warn(f"Cells left out for having no sample in `obs[{key!r}]`: {n_without:,}.")
    if len(small):
        warn(f"Samples left out for having fewer than {min_cells:,} cells: {len(small):,} ({quoted(small)}).")
    return samples.remove_categories(list(small))


def _sample_annotations(obs: pd.DataFrame, samples: pd.Categorical) -> pd.DataFrame:
    cells = np.flatnonzero(samples.notna())
    codes = samples.codes[cells]
    first_cells = cells[np.unique(codes, return_index=True)[1]]

    def is_constant(name: str) -> bool:
        values = pd.factorize(obs[name])[0]
        return np.array_equal(values[cells], values[first_cells][codes])

    annotations = obs[list(filter(is_constant, obs.columns))].iloc[first_cells]
    return annotations.assign(**{N_CELLS: np.bincount(codes)}).set_axis([str(name) for name in samples.categories])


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
