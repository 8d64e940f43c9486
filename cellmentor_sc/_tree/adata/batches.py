"""The batches of a tree's rows, and a first look at new ones: a sample of each, and the genes that it lacks."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._data.matrix.blocks import stack
from ..._data.obs import Labels, read_batches
from ..._data.privacy import FEWEST_POOLED
from ..._messages import inform, quoted
from ..._transfer.unmeasured import padding_groups
from ..calibration.policy import Calibration
from ..scaling import even_sample
from .format import FeatureSpace
from .reader import Reading

_MOST_CENTRES = 5_000_000


def checked_batches(adata: AnnData, batch_key: str | None, n_features: int) -> Labels:
    """Read batches, each of which will need a number for every feature. Without a key there is one, with no name."""
    if batch_key is None:
        return Labels(np.array([""], dtype=object), np.zeros(adata.n_obs, dtype=int))
    batches = read_batches(adata, batch_key)
    if len(batches.names) * n_features > _MOST_CENTRES:
        raise ValueError(
            f"`batch_key={batch_key!r}` has {len(batches.names):,} batches, and with {n_features:,} features the limit "
            f"is {_MOST_CENTRES // n_features:,}. Merge some batches, or use fewer genes."
        )
    return batches


def batches_to_centre(adata: AnnData, batch_key: str, n_features: int) -> Labels:
    """Read the batches of a first cohort. Those too small for a centre of their own get the code -1."""
    batches = checked_batches(adata, batch_key, n_features)
    is_large = np.bincount(batches.codes) >= FEWEST_POOLED
    if not is_large.any():
        raise ValueError(
            f"`batch_key={batch_key!r}` has no batch of {FEWEST_POOLED} rows or more, so centring each would remove "
            "the differences between rows. Pass a column of larger groups."
        )
    if not is_large.all():
        inform(f"Batches of fewer than {FEWEST_POOLED} rows are not corrected: {quoted(batches.names[~is_large])}.")
    return batches.only(is_large[batches.codes])


def known_batches(names: np.ndarray, space: FeatureSpace) -> np.ndarray:
    """Return the position of each name among the first cohort's batches, or -1."""
    known = pd.Index([] if space.batches is None else space.batches, dtype=object)
    return known.get_indexer(pd.Index(names, dtype=object))


def own_batches(adata: AnnData, space: FeatureSpace) -> np.ndarray | None:
    """Return the batch of each of a tree's own rows, if it has batches."""
    if space.params.batch_key is None:
        return None
    batches = read_batches(adata, space.params.batch_key)
    return known_batches(batches.names, space)[batches.codes]


@dataclass(frozen=True)
class BatchSample:
    """Some of the `n_rows` of a batch as they are stored, and the genes that are zero, or NaN, in all of them."""

    values: sparse.csr_matrix
    n_rows: int
    is_zero: np.ndarray
    is_nan: np.ndarray


def sample_batches(reading: Reading, batches: np.ndarray, n_jobs: int | None) -> list[BatchSample]:
    sizes, statistics = np.bincount(batches), reading.statistics
    chosen = np.zeros(len(batches), dtype=bool)
    for batch in range(len(sizes)):
        members = np.flatnonzero(batches == batch)
        chosen[members] = even_sample(statistics[members].sizes, len(sizes) * float(statistics.n_values.mean()))
    blocks, counts = [], np.zeros((2, len(sizes), len(reading.columns.genes)), dtype=int)
    work = partial(_sample_block, len(sizes))
    for block, found in reading.columns.map_stored(work, chosen, batches, n_jobs=n_jobs, task="Sampling"):
        blocks.append(block)
        counts += found
    values, (n_stored, n_nan) = stack(blocks), counts
    parts = [values] if len(sizes) == 1 else [values[batches[chosen] == batch] for batch in range(len(sizes))]
    is_nan = n_nan >= sizes[:, None] * np.maximum(reading.columns.copies, 1)
    return [BatchSample(*fields) for fields in zip(parts, sizes.tolist(), n_stored == 0, is_nan, strict=True)]


def _sample_block(
    n_batches: int, block: sparse.csr_matrix, chosen: np.ndarray, batches: np.ndarray
) -> tuple[sparse.csr_matrix, np.ndarray]:
    places = np.repeat(batches.astype(int) * block.shape[1], np.diff(block.indptr)) + block.indices
    counts = [
        np.bincount(part, minlength=n_batches * block.shape[1]) for part in (places, places[np.isnan(block.data)])
    ]
    return block[chosen].astype(np.float32), np.reshape(counts, (2, n_batches, -1))


def as_stored(
    sample: BatchSample, reading: Reading, space: FeatureSpace, batch: int
) -> tuple[sparse.csr_matrix, Calibration]:
    """Return the sample's logs, and the first cohort's scaling without the genes that were padded with zeros or NaN."""
    n_features, present = len(space.features), (reading.columns.copies > 0) & ~sample.is_nan
    here, is_zero = np.flatnonzero(present[:n_features]), sample.is_zero & present
    if space.params.on_genes and is_zero[here].any():
        detection, n_values = space.groups.detection[:, here], sample.values[:, here].nnz / sample.values.shape[0]
        ((_, padded),) = padding_groups(detection, ~is_zero[None, here], np.array([n_values * sample.n_rows]))
        # Of the genes that only enter a row's total, nothing is known but that they are padded with the others.
        present[n_features:] &= ~(is_zero[n_features:] & padded.any())
        # A gene that every row of the first cohort had needs no others to prove it.
        present[here] = ~(padded | (is_zero[here] & (detection.min(axis=0) == 1) & (sample.n_rows > FEWEST_POOLED)))
    stored = Calibration(reading.total_over(present, space), present[:n_features], batch)
    return reading.to_logs.at(stored.total)(sample.values), stored
