"""Summaries from which no cell's or patient's values can be worked out.

The means of a few cells solve to those cells. A small type is therefore stored as the type that it is most like, with
rounded values at the genes where the two differ beyond noise. The same turns a bulk profile, in which most differences
are beyond noise, into what single cells of it would show.

`tables` are the means, variances, detection and shares of `Profiles`: 4 x types x genes.
"""

import numpy as np

# No stored value is the mean of fewer rows than this, unless the whole cohort has fewer.
FEWEST_POOLED = 5
# The tables of a type with fewer cells are rounded, by far less than the noise of so few.
FEWEST_UNROUNDED = 20

# The coefficient of variation of a gene beyond counting, in one cell and in a bulk profile.
_CELL_NOISE, _BULK_NOISE = 0.5, 0.1
# Molecules for each gene of the reference: in a cell, if none is there to tell, and the fewest in a bulk profile.
# Single cells of 31 references had up to 6, and their sums by type mostly over 15.
_MOLECULES_IN_A_CELL, _MOLECULES_IN_BULK = 0.25, 15
_TOTAL = 1e4
_ONE_OR_TWO = 2.5


def pooled_runs(ordered: np.ndarray, count: int) -> np.ndarray:
    """Return the means of `count` runs of nearly equal length along each sorted row."""
    edges = np.arange(count + 1) * ordered.shape[1] // count
    return np.add.reduceat(ordered, edges[:-1], axis=1, dtype=float) / np.diff(edges)


def rounded_range(least: float, most: float) -> np.ndarray:
    """Widen a range to powers of 1.1, so that neither end is a row's own value. Neither is below zero."""
    powers = np.log(np.maximum([least, most], 1e-9)) / np.log(1.1)
    return 1.1 ** np.array([np.ceil(powers[0]) - 1, np.floor(powers[1]) + 1]) * [least > 0, 1]


def are_small(sizes: np.ndarray) -> np.ndarray:
    """Mark the types that are too small to be stored as they are. A doubted cell counts less than 1."""
    return np.round(sizes) < FEWEST_POOLED


def are_bulk(tables: np.ndarray, sizes: np.ndarray) -> bool:
    """Tell whether a reference is of a few deep profiles a type: such rows show even the genes that are rare."""
    if np.median(sizes) >= 2 * FEWEST_POOLED:
        return False
    average = tables[3].mean(axis=0)
    return bool(_depth(average, np.median(tables[2].sum(axis=1))) > _MOLECULES_IN_BULK * np.count_nonzero(average))


def with_coarse_types(tables: np.ndarray, sizes: np.ndarray, is_small: np.ndarray, *, is_bulk: bool) -> np.ndarray:
    """Replace the rows of the small types."""
    if not is_small.any():
        return tables
    shares, average, models = tables[3], tables[3].mean(axis=0), tables[:, ~is_small]
    noises = np.full(len(sizes), _BULK_NOISE) if is_bulk else _CELL_NOISE / np.sqrt(np.maximum(sizes, 1))
    depths = {row: _depth(average, int(np.count_nonzero(shares[row]))) for row in np.flatnonzero(is_small)}
    if is_small.all():
        # The average of a few rows would give them away too. A gene that any of them shows keeps a trace.
        depth, noise = sum(depths.values()), noises.min()
        common = _moved(np.zeros_like(average), depth * average, noise, least=0) / depth + 1e-3 * (average > 0) / depth
        models = _as_cells(common, _MOLECULES_IN_A_CELL * np.count_nonzero(average))[:, None]
    tables, roots = tables.copy(), np.sqrt(models[3] / models[3].sum(axis=1, keepdims=True))
    for row, depth in depths.items():
        if sizes[row] < 0.5:
            # No label of this type is trusted. As the twin of another type it would take half of that one's cells.
            tables[:, row] = models.mean(axis=1)
            continue
        model = models[:, np.argmax(roots @ np.sqrt(shares[row]))]
        cell_depth = _depth(model[3], model[2].sum())
        own = _moved(depth * model[3], depth * shares[row], noises[row], least=3)
        tables[:, row] = np.where(own == depth * model[3], model, _as_cells(own / depth, cell_depth))
    return tables


def without_single_cells(tables: np.ndarray, sizes: np.ndarray, is_small: np.ndarray) -> np.ndarray:
    """Blur the genes that only one or two cells of a type show, and round the tables of types with few cells.

    The small types are left to `with_coarse_types`.
    """
    tables = tables.copy()
    for row in np.flatnonzero(~is_small):
        own = tables[:, row]
        if (is_rare := (own[2] > 0) & (own[2] * sizes[row] < _ONE_OR_TWO)).any():
            # One count's share of a cell would name that cell. Only a level far from the usual one is kept, roughly.
            shown = own[2, is_rare]
            octals = np.log(np.maximum(own[3, is_rare] / shown, 1e-30)) / np.log(8)
            levels = 8 ** (octals.mean() + np.round(octals - octals.mean()))
            logs = np.log1p(_TOTAL * levels)
            own[:, is_rare] = shown * logs, shown * np.maximum(1 - shown, 0) * logs**2, shown, shown * levels
    is_few = (sizes < FEWEST_UNROUNDED) & ~is_small
    tables[:, is_few] = rounded(tables[:, is_few])
    return tables


def without_rare_genes(covariation: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Clear the rows of the genes that only one or two cells show. Such a row is that cell's place on the axes."""
    return covariation * (n_cells >= _ONE_OR_TWO)[:, None]


def rounded(values: np.ndarray, bits: int = 5) -> np.ndarray:
    """Keep a few significant bits."""
    fractions, exponents = np.frexp(values)
    # Off the halves, where a ratio of whole numbers may lie, so that no rounding error decides.
    return np.ldexp(np.floor(fractions * 2**bits + 0.499) / 2**bits, exponents).astype(values.dtype)


def _moved(expected: np.ndarray, counts: np.ndarray, noise: float, least: float) -> np.ndarray:
    """Move expected counts towards the found ones in steps of two standard deviations, if they are `least` apart."""
    # This scale gives negative binomial counts a standard deviation of 1.
    start, end = (2 / noise * np.arcsinh(noise * np.sqrt(values)) for values in (expected, counts))
    moved = np.sinh(np.maximum(start + 2 * np.round((end - start) / 2), 0) * noise / 2) / noise
    return np.where(np.abs(end - start) > least, moved**2, expected)


def _depth(shares: np.ndarray, n_detected: float) -> float:
    """Return the number of molecules that would show so many genes. Unlike a total, it is the same on any scale."""
    shares = shares[shares > 0].astype(np.float64)
    depth, wanted = 0.0, min(n_detected, len(shares) - 0.5)
    # Newton's steps rise to the root of a concave function, and never pass it.
    for _ in range(50):
        missed = 1 / (1 + depth * shares)
        step = (wanted - (1 - missed).sum()) / (shares @ missed**2)
        depth += step
        if step < 1e-6 * depth:
            break
    return max(depth, 1.0)


def _as_cells(shares: np.ndarray, depth: float) -> np.ndarray:
    """Return the four tables of cells with `depth` molecules, whose counts of a gene are geometric."""
    detection = depth * shares / (1 + depth * shares)
    level = np.log1p(_TOTAL * shares / np.maximum(detection, 1e-30))
    return np.array([detection * level, detection * ((1 - detection) * level**2 + _CELL_NOISE**2), detection, shares])
