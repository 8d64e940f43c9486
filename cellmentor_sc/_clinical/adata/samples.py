"""From cells to samples: the share of each type, and the mean usage of each program or factor."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import whole_number
from ..._data import slots
from ..._data.access import check_adata, recorded, table
from ..._data.samples import BALANCED, FACTOR, KIND, N_CELLS, PROGRAM, RECORD, SHARE, SPARE
from ..._messages import quoted, warn
from ..._programs.adata.factors import Usage, are_spare, programs_key, read_usage
from ..._programs.adata.format import adjusted_usage, programs_keys
from ..._transfer.adata.results import factor_keys, mean_usage
from .columns import groups_to_test
from .type_shares import type_shares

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
    """Return one row for each sample."""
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
