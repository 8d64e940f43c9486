"""Telling genes that were not measured, and are filled in with zeros, from genes that are not expressed.

Biology silences few of the genes that most types show. When many of those are zero in every cell, zeros are padding.
"""

import numpy as np

_BROAD_QUANTILE = 0.25
_EXPECTED_CELLS = 10
_FEWEST_SILENT = 5
# Of the broadly expressed genes, the commonest counting most. Cells of another tissue lack up to 4% of them.
_PADDED_ABOVE = 0.05
_MOSTLY_PADDED_ABOVE = 0.1
# A batch may show this share of the padding of its study, which was silent by chance in the batch that it was found in.
_STRAYS = 0.02
_MOST_GROUPS = 100


def _padding(broad: np.ndarray, is_seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Mark the padding among genes that no cell showed, given how many cells were `expected` to."""
    is_telling = expected >= _EXPECTED_CELLS
    silent = is_telling & ~is_seen
    weights = broad**3
    if silent.sum() < _FEWEST_SILENT or weights[silent].sum() <= _PADDED_ABOVE * weights[is_telling].sum():
        return np.zeros(len(is_seen), dtype=bool)
    # A few families, such as the ribosomal genes, may have been taken out. More than that, and no zero says anything.
    return ~is_seen if silent.sum() > _MOSTLY_PADDED_ABOVE * is_telling.sum() else silent


def padding_groups(
    detection: np.ndarray, is_seen: np.ndarray, n_detected: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Group a query's batches by the genes that they lack, and return each group's batches and its padding.

    `is_seen` is batches x genes, `n_detected` the number of values in each batch, and `detection` the reference's.
    """
    # The share of cells that show a gene, in all but the quarter of types that show it least.
    broad = np.sort(detection, axis=0)[int(_BROAD_QUANTILE * (len(detection) - 1))]
    per_value = broad / max(detection.sum(axis=1).max(), 1e-9)
    groups: list[tuple[list[int], np.ndarray]] = [([], np.zeros(len(broad), dtype=bool))]
    for batch in np.argsort(-n_detected, kind="stable"):
        seen, expected = is_seen[batch], per_value * n_detected[batch]
        # A batch that is too small to tell by itself is of a larger one's study if it lacks the same genes.
        members, padding = max(
            (group for group in groups if broad[group[1] & seen].sum() <= _STRAYS * broad[group[1]].sum()),
            key=lambda group: group[1].sum(),
        )
        further = _padding(broad, seen, expected * ~padding)
        if further.any() and len(groups) < _MOST_GROUPS:
            groups.append(([batch], (padding | further) & ~seen))
        else:
            members.append(batch)
            padding &= ~seen
    return [(np.sort(members), padding) for members, padding in groups if members]


def unmeasured_in_batches(detected: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Mark batches x genes: the padding in each batch of a reference, by what the batches that have a gene show of it.

    `detected` counts the cells of each batch that show each gene, and `table` those of each type in each batch.
    """
    sizes, is_seen = table.sum(axis=0), detected > 0
    rates = detected.sum(axis=0) / np.maximum(sizes @ is_seen, 1e-9)
    # A gene of one type is no sign of padding in a batch that lacks the type.
    broad = np.where(rates > 0.5, rates, 0)
    # Depth is judged on the genes that a batch has, or much padding would pass for a shallow batch.
    expected = broad * (detected.sum(axis=1) / np.maximum(is_seen @ rates, 1))[:, None]
    return np.array([_padding(broad, *row) for row in zip(is_seen, expected, strict=True)])
