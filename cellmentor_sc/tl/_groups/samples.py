"""From cells to samples: the share of each type, and the mean usage of each program or factor."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import whole_number
from ..._data import slots
from ..._data.access import check_adata, table
from ..._data.obs import MOST_TYPES, as_groups, read_groups
from ..._data.samples import BALANCED, FACTOR, KIND, N_CELLS, PROGRAM, RECORD, SHARE, SPARE
from ..._messages import quoted, warn
from ..._programs.adata.factors import Usage, are_spare, programs_key, read_usage
from ..._programs.adata.format import adjusted_usage, programs_keys
from ..._transfer.adata.results import factor_keys, mean_usage


def aggregate_samples(
    adata: AnnData,
    sample_key: str,
    *,
    label_key: str | None = None,
    min_cells: int = 1,
    key: str | None = None,
    n_jobs: int | None = None,
) -> AnnData:
    """Turn cells into one row a sample, for :func:`describe_groups`, :func:`vis_split` and :func:`survival`.

    Parameters
    ----------
    adata
        Cells with labels, and perhaps with :func:`programs` or a model's factors. Their `X` is not read.
    sample_key
        The column of `obs` that names each cell's sample or patient.
    label_key
        The column of `obs` with the cell types. By default, the one that the programs were given, or the projected
        labels, or a reference's given labels. `"Unknown"` counts as a type.
    min_cells
        Samples with fewer cells are left out, with a warning.
    key
        The `key_added` of the programs or the model whose usage to add. By default, the programs if there are any,
        and else a model's factors.
    n_jobs
        Threads; by default one a core.

    Returns
    -------
    A new AnnData, indexed by sample, with:

    `X` (samples x features)
        The share of the sample's cells of each type, and then their mean usage of each program or factor. That of a
        program is adjusted for the sample's mix of types.
    `layers["balanced"]` (samples x features)
        The same, but with a model's factors scaled to add up to 1 in each sample, as the types do. A tree reads this.
    `var["kind"]` (features)
        `"share"`, `"program"`, `"factor"` for a type's own factor, or `"spare"` for one that changes with the seed.
    `obs` (samples)
        `n_cells`, and each column of the cells' `obs` that has one value in each sample.
    `uns["aggregate_samples"]`
        `params`, and the `model_id` of the programs or factors.
    """
    check_adata(adata)
    usage = _usage(adata, key)
    label_key = label_key or (usage.label_key(adata) if usage else _projected_labels(adata))
    samples = _samples(adata, sample_key, whole_number("min_cells", min_cells, least=0))
    shares = _type_shares(samples, _types(adata, label_key))
    record: dict[str, Any] = {"params": {"sample_key": sample_key, "label_key": label_key}}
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
        layers={BALANCED: np.hstack([shares.to_numpy(), balanced])},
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


def _projected_labels(adata: AnnData) -> str:
    if slots.label(slots.MODEL) not in adata.obs.columns:
        raise KeyError("Pass the column with the cell types as `label_key=`, or run `cms.tl.project` first.")
    return slots.label(slots.MODEL)


def _samples(adata: AnnData, key: str, min_cells: int) -> pd.Categorical:
    """Return each cell's sample, or a missing value if it is left out."""
    samples = read_groups(adata, key, "sample_key")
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


def _types(adata: AnnData, label_key: str) -> pd.Categorical:
    """Return each cell's type. A type that no cell has is kept, so that a tree from another cohort finds its share."""
    types = read_groups(adata, label_key, "label_key", most=MOST_TYPES)
    # Loading a column of `read_lazy` drops its unused categories, but its dtype has them.
    if (declared := getattr(adata.obs[label_key].dtype, "categories", None)) is not None:
        types = types.set_categories(as_groups(pd.Series(pd.Categorical([], declared))).categories)
    if types.isna().any():
        types = types.set_categories(types.categories.union([slots.UNKNOWN], sort=False)).fillna(slots.UNKNOWN)
    return types


def _type_shares(samples: pd.Categorical, types: pd.Categorical) -> pd.DataFrame:
    counts = np.zeros((len(samples.categories), len(types.categories)))
    np.add.at(counts, (samples.codes[samples.notna()], types.codes[samples.notna()]), 1)
    return pd.DataFrame(counts / counts.sum(axis=1, keepdims=True), columns=types.categories)


def _sample_annotations(obs: pd.DataFrame, samples: pd.Categorical) -> pd.DataFrame:
    cells = np.flatnonzero(samples.notna())
    codes = samples.codes[cells]
    first_cells = cells[np.unique(codes, return_index=True)[1]]

    def is_constant(name: str) -> bool:
        values = pd.factorize(obs[name])[0]
        return np.array_equal(values[cells], values[first_cells][codes])

    annotations = obs[list(filter(is_constant, obs.columns))].iloc[first_cells]
    return annotations.assign(**{N_CELLS: np.bincount(codes)}).set_axis([str(name) for name in samples.categories])
