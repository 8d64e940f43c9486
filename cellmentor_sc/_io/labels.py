"""Cell types and batches, from a column of `obs` to codes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._messages import quoted
from . import slots
from .access import obs_column

MOST_TYPES = 500
MOST_BATCHES = 10_000

# `astype(str)` turns a gap into one of the last three.
_NO_LABEL = {slots.UNKNOWN.lower(), "", "nan", "none", "<na>"}


@dataclass(frozen=True)
class Labels:
    """The names in use, and for each cell a position among them, or -1."""

    names: np.ndarray
    codes: np.ndarray

    def only(self, cells: np.ndarray) -> Labels:
        """Take the labels off all other cells, and drop the names that are then unused."""
        return _compact(self.names, np.where(cells, self.codes, -1))


def read_labels(adata: AnnData, key: str, argument: str = "label_key") -> Labels:
    """Read cell types. Gaps and "Unknown" are no type."""
    labels = _read(adata, key, argument)
    is_type = np.array([name.strip().lower() not in _NO_LABEL for name in labels.names] + [False])
    return _limited(labels.only(is_type[labels.codes]), key, argument, MOST_TYPES)


def read_batches(adata: AnnData, key: str) -> Labels:
    """Read batches. Every cell needs one."""
    batches = _read(adata, key, "batch_key")
    if n_missing := int((batches.codes < 0).sum()):
        raise ValueError(
            f"{n_missing:,} cells have no value in `obs[{key!r}]`, so their batch is not known. "
            "Fill the gaps, or leave `batch_key=` out."
        )
    return _limited(batches, key, "batch_key", MOST_BATCHES)


def _read(adata: AnnData, key: str, argument: str) -> Labels:
    values = obs_column(adata, key, argument)
    if pd.api.types.is_float_dtype(values) and (values.dropna() % 1 != 0).any():
        raise ValueError(
            f"`{argument}={key!r}` holds measurements, such as {values[values % 1 > 0].max():.3g}. Pass a column "
            "of groups. If these numbers are names of groups, convert them with `.astype('category')`."
        )
    column = values.astype("category").cat
    # A gap turns a column of integers into floats.
    texts = [str(int(name) if isinstance(name, float) and name.is_integer() else name) for name in column.categories]
    merged, names = pd.factorize(np.array(texts, dtype=object))
    return _compact(names, np.append(merged, -1)[column.codes.to_numpy()])


def _compact(names: np.ndarray, codes: np.ndarray) -> Labels:
    in_use = np.bincount(codes[codes >= 0], minlength=len(names)) > 0
    return Labels(names[in_use], np.append(np.cumsum(in_use) - 1, -1)[codes])


def _limited(labels: Labels, key: str, argument: str, most: int) -> Labels:
    if len(labels.names) > most:
        raise ValueError(
            f"`{argument}={key!r}` has {len(labels.names):,} different values ({quoted(labels.names, 3)}), and the "
            f"limit is {most:,}. Pass a column of groups, or merge some."
        )
    return labels
