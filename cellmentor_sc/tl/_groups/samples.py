"""From cells to samples: the share of each type, and the mean usage of each factor."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._io import slots
from ..._io.access import check_adata, obs_column, table
from ..._io.model.results import default_label_key, factors_key, mean_usage
from ..._io.samples import BALANCED, FACTOR, KIND, N_CELLS, RECORD, SHARE
from ..._io.stored import entries
from ..._messages import quoted, warn


def aggregate_samples(
    adata: AnnData,
    sample_key: str,
    *,
    label_key: str | None = None,
    min_cells: int = 1,
    key: str | None = None,
    n_jobs: int | None = None,
) -> AnnData:
    """Turn cells into one row for each sample, ready for :func:`vis_split` and :func:`survival`.

    Parameters
    ----------
    adata
        Cells that :func:`project` or :func:`cellmentor` has run on. Their `X` is not read.
    sample_key
        The column of `obs` that names each cell's sample or patient.
    label_key
        The column of `obs` with the cell types. By default, the projected labels, with `"Unknown"` as a type of its
        own, or a reference's given labels.
    min_cells
        Samples with fewer cells are left out, with a warning.
    key
        The model whose factors and labels to use, if there are several.
    n_jobs
        Threads; by default one a core.

    Returns
    -------
    A new AnnData, indexed by sample, with:

    `X` (samples x (types + factors))
        The share of the sample's cells of each type, and then their mean usage of each factor.
    `layers["balanced"]` (samples x (types + factors))
        The same, with each sample's usage divided by its sum, so that the factors add up to 1 as the types do.
        A tree reads this layer.
    `var["kind"]` (types + factors)
        `"share"` or `"factor"`.
    `obs` (samples)
        `n_cells`, and each column of the cells' `obs` that has one value in each sample.
    `uns["aggregate_samples"]`
        `params`, and the `model_id` of the factors.
    """
    check_adata(adata)
    key = factors_key(adata, key)
    label_key = label_key or default_label_key(adata, key)
    samples = _samples(obs_column(adata, sample_key, "sample_key"), min_cells)
    shares = _type_shares(samples, _types(adata, label_key))
    usage = mean_usage(samples, adata.obsm[slots.factors(key)], n_jobs)
    factors = entries.factor_names(adata, key) or [f"F{number + 1}" for number in range(usage.shape[1])]
    # Usage has the model's own unit, in which it would drown the shares in a PCA.
    relative_usage = usage / np.maximum(usage.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    kinds = pd.Categorical([SHARE] * shares.shape[1] + [FACTOR] * len(factors), categories=[SHARE, FACTOR])
    record: dict[str, Any] = {"params": {"sample_key": sample_key, "label_key": label_key, "key": key}}
    if (model_id := entries.factors_id(adata, key)) is not None:
        record["model_id"] = model_id
    return AnnData(
        np.hstack([shares.to_numpy(), usage]),
        obs=_sample_annotations(table(adata.obs), samples),
        var=pd.DataFrame({KIND: kinds}, index=[*shares.columns, *factors]),
        layers={BALANCED: np.hstack([shares.to_numpy(), relative_usage])},
        uns={RECORD: record},
    )


def _samples(column: pd.Series, min_cells: int) -> pd.Categorical:
    """Return each cell's sample, or a gap if it is left out."""
    samples = pd.Categorical(column).remove_unused_categories()
    sizes = samples.value_counts()
    small = sizes.index[sizes < min_cells]
    if len(small) == len(sizes):
        raise ValueError(
            f"No sample in `obs[{column.name!r}]` has {min_cells:,} cells or more. "
            "Pass another `sample_key`, or a lower `min_cells`."
        )
    if n_without := np.count_nonzero(samples.isna()):
        warn(f"Cells left out for having no sample in `obs[{column.name!r}]`: {n_without:,}.")
    if len(small):
        warn(f"Samples left out for having fewer than {min_cells:,} cells: {len(small):,} ({quoted(small)}).")
    return samples.remove_categories(list(small))


def _types(adata: AnnData, label_key: str) -> pd.Categorical:
    """Return each cell's type. A type that no cell has is kept, so that a tree from another cohort finds its share."""
    types = pd.Categorical(obs_column(adata, label_key, "label_key"))
    # Loading a column of `read_lazy` drops its unused categories, but its dtype has them.
    types = types.set_categories(getattr(adata.obs[label_key].dtype, "categories", types.categories))
    types = types.rename_categories([str(name) for name in types.categories])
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
