"""Telling linear values from logs and from scaled values, by the bulk of the values alone."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..._arguments import AnyValues
from ..._runtime import row_slices
from .row_statistics import HIGH_FOR_A_LOG, LARGEST_LOG, RowStatistics

# What to multiply a value by before `expm1` undoes its log; 0 stands for no log.
LOG_SCALES: dict[AnyValues, float] = {"linear": 0.0, "log": 1.0, "log2": math.log(2), "log10": math.log(10)}
LOGS = {"log", "log2", "log10"}
# Shares of negative values: more than a few odd ones, and as many as centring leaves.
SCALED_ABOVE, CENTRED_ABOVE = 0.05, 0.2

_ZEROS_IN_COUNTS = 0.1
_GENES_OF_A_LIBRARY = 1000
_PEAK_OF_LINEAR = 15
# The top gene of a row of linear values holds more than this share of its sum.
_LEAST_TOP_SHARE = 0.005
_LARGEST_EXPONENT = 50
_HANDFUL = 10
_LOOSE, _STRICT = 1e-2, 2e-5
_MARGIN = 3
_MOST_COUNTS = 8
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Scale:
    """What the values are, whether that is a guess or was stated, and whether they are counts in any form.

    If batches differ, `by_row` has each row's number from `LOG_SCALES`, and `values` are those of the logs.
    """

    values: AnyValues
    is_assumed: bool = False
    is_counts: bool = False
    is_stated: bool = False
    by_row: np.ndarray | None = field(default=None, compare=False)


def detect_scale(statistics: RowStatistics, recorded_log: AnyValues = "log") -> Scale | None:
    """Decide what the values are, or return `None` if they could be anything. The first rule that matches wins."""
    if statistics.negative_share > SCALED_ABOVE:
        return Scale("scaled")
    has_zeros = statistics.zero_share >= _ZEROS_IN_COUNTS
    is_library = has_zeros or statistics.n_columns >= _GENES_OF_A_LIBRARY
    rows = statistics[statistics.maxima > 0]
    if rows.is_whole.all():
        return Scale("linear", is_counts=is_library)

    scales = _doubling_scales(rows)
    is_high = np.mean((rows.maxima > LARGEST_LOG) | (rows.n_high > 0.1 * rows.n_values)) >= 0.5
    if len(scales) == 1 and scales != ["linear"] and not is_high:
        return Scale(scales[0], is_counts=has_zeros)
    totals = rows.whole_totals
    is_normalised = len(rows) > 1 and np.allclose(totals, totals[0], rtol=1e-3 / 2, atol=0)
    if scales == ["linear"] or is_high:
        # Logs that were normalised again are as high as TPM, but no gene stands out.
        is_flat = np.median(rows.maxima * rows.n_values / rows.totals) < _PEAK_OF_LINEAR
        is_counts = (has_zeros and scales == ["linear"]) or (is_library and _shows_depth(rows))
        return Scale("linear", is_assumed=bool(is_normalised and is_flat), is_counts=is_counts)
    # The maxima of logs lie close together. Those of linear values tail off, so that a high one is no odd value.
    middle, upper = np.quantile(rows.maxima, [0.5, 0.9], method="lower")
    # Rows of logs among linear ones stay low. If the other rows reach up to the surely linear ones, all are linear.
    is_tail = rows.is_beyond_log.any() and np.sum(rows.n_high[~rows.is_beyond_log] > 0) > 0.25 * len(rows)
    if is_normalised or is_tail or (rows.n_high.any() and upper > 1.5 * middle):
        return Scale("linear", is_assumed=True, is_counts=is_library and _shows_depth(rows))
    if rows.maxima.max() >= 2 and len(rows) >= _HANDFUL:
        return Scale(recorded_log, is_assumed=True)
    return None


def are_counts(found: Scale | None, stated: AnyValues | None) -> bool:
    """Tell whether counts were found, in a form that agrees with what was stated."""
    return found is not None and found.is_counts and (stated in {None, found.values} or {stated, found.values} <= LOGS)


def comes_from_counts(statistics: RowStatistics) -> bool:
    """Tell whether the values are whole counts, or could have been made from such counts row by row."""
    return bool(statistics.is_whole.all()) or bool(_doubling_scales(statistics))


def rows_by_scale(statistics: RowStatistics) -> dict[str, np.ndarray]:
    """Return the rows that are surely on one scale, for each of two or more scales, or nothing if all could agree."""
    fits, misfits = np.empty((2, len(statistics), len(LOG_SCALES)), dtype=bool)
    for rows in row_slices(len(statistics), _MOST_ROWS):
        errors = np.abs(_ratios(statistics.steps[rows], statistics.steps[rows]) / [2, 3] - 1)
        fits[rows], misfits[rows] = (errors < _STRICT).all(axis=2), ~(errors[:, :, 0] <= _LOOSE)
    is_whole, lowest = statistics.is_whole, statistics.steps[:, 0]
    is_linear = fits[:, 0] & misfits[:, 1]
    # The logs of 1, 3 and 7 counts are evenly spaced too. Such a row starts where other log rows do.
    is_linear &= ~np.isin(lowest, lowest[~is_linear & ~is_whole])
    is_linear |= statistics.is_beyond_log | (is_whole & (statistics.n_high > 0))
    is_log = fits[:, 1:].any(axis=1) & misfits[:, 0] & ~is_linear & ~is_whole
    if (is_linear & is_whole).any() and not is_whole.all():
        rest = detect_scale(statistics[~is_whole])
        if rest is None or rest.values != "linear":
            is_log = ~is_whole & ~is_linear
    if is_linear.any() and is_log.any():
        return {"counts or other linear": is_linear, "log": is_log}
    is_sure = fits & (misfits.sum(axis=1, keepdims=True) == len(LOG_SCALES) - 1)
    bases = {repr(name): rows for name, rows in zip(LOG_SCALES, is_sure.T, strict=True) if name in LOGS and rows.any()}
    return bases if len(bases) > 1 else {}


def logs_among_linear(statistics: RowStatistics) -> np.ndarray:
    """Mark the rows that look like logs beside rows that are surely linear, though no counts show through them."""
    maxima, is_open = statistics.maxima, ~statistics.is_whole
    is_low = is_open & (maxima <= HIGH_FOR_A_LOG) & (statistics.n_values >= _HANDFUL)
    if not is_low.any() or not (maxima > LARGEST_LOG).any():
        return np.zeros(len(maxima), dtype=bool)
    # Linear rows have all sorts of maxima, and so leave no gap above the low ones.
    higher = maxima[is_open & (maxima > HIGH_FOR_A_LOG)]
    is_apart = len(higher) >= _HANDFUL and np.quantile(higher, 0.01) > LARGEST_LOG and statistics.is_beyond_log.any()
    is_low &= is_apart | (maxima < _LEAST_TOP_SHARE * statistics.totals)
    steps = statistics.steps[is_low]
    is_low[is_low] = ~(np.abs(steps[:, 1] / steps[:, 0] / 2 - 1) <= _LOOSE)
    return is_low & (statistics.is_beyond_log.sum() >= min(_HANDFUL, (~is_low).sum() / 2))


def to_linear(data: np.ndarray, values: AnyValues) -> np.ndarray:
    """Undo any log, in place."""
    return undo_log(data, LOG_SCALES.get(values, 0.0))


def undo_log(data: np.ndarray, log_scale: float) -> np.ndarray:
    """Work in place. An odd value below zero counts as zero, and one far above all logs stays finite."""
    np.maximum(data, 0, out=data)
    if log_scale:
        exponents = np.multiply(data, log_scale, dtype=np.float64)
        data[:] = np.expm1(np.minimum(exponents, _LARGEST_EXPONENT, out=exponents), out=exponents)
    return data


def _shows_depth(rows: RowStatistics) -> bool:
    """Tell whether a larger total lifts more values over a fixed bar, as in estimated counts and not in FPKM."""
    low, high = np.quantile(rows.totals, [0.1, 0.9])
    over = rows.n_values + rows.n_high
    return bool(
        high > 1.1 * low > 0 and np.ptp(over) and np.corrcoef(np.log(np.maximum(rows.totals, low)), over)[0, 1] > 0.5
    )


def _doubling_scales(statistics: RowStatistics) -> list[AnyValues]:
    """Find the scales on which, in most rows, the two smallest values are one count and two.

    There are several if rounding has hidden the curve of the log, which is slight for small values.
    """
    ambiguous: list[AnyValues] = []
    for steps in (statistics.steps, statistics.whole_steps):
        steps = steps[np.isfinite(steps[:, 1])]
        if not len(steps):
            continue
        misses = _misses(steps[:: len(steps) // _MOST_ROWS + 1])
        # Among a handful of rows a near doubling may be chance, and the third step must be a whole count too.
        is_few = len(steps) < _HANDFUL
        typical = np.median(misses.max(axis=2) if is_few else misses[:, :, 0], axis=0)
        if typical.min() < (_STRICT if is_few else _LOOSE):
            scales = [name for name, miss in zip(LOG_SCALES, typical, strict=True) if miss <= _MARGIN * typical.min()]
            if len(scales) == 1:
                return scales
            ambiguous = scales
    return ambiguous


def _misses(steps: np.ndarray) -> np.ndarray:
    """Return rows x scales x 2: how far, beyond rounding, the later steps are from two counts and from whole counts."""
    slack = _rounding(steps)
    lowest, highest = _ratios(steps - slack, steps + slack), _ratios(steps + slack, steps - slack)
    with np.errstate(all="ignore"):
        counts = np.clip(np.rint(_ratios(steps, steps)), [2, 3], [2, _MOST_COUNTS])
        misses = np.maximum(np.maximum(lowest / counts - 1, 1 - highest / counts), 0)
    return np.where(np.isfinite(steps[:, None, 1:]), np.nan_to_num(misses, nan=np.inf, posinf=np.inf), 0)


def _rounding(steps: np.ndarray) -> np.ndarray:
    """Return how far each step may have been moved by float32, by float16 or by rounding to a few decimals."""
    steps = np.where(np.isfinite(steps), steps, 0)
    slack = np.spacing(steps).astype(np.float64)
    halves = np.minimum(steps, HIGH_FOR_A_LOG).astype(np.float16)
    is_half = (halves == steps).all(axis=1)
    slack[is_half] = np.spacing(halves[is_half]).astype(np.float64) / 2
    for decimals in (4, 3, 2, 1):
        is_rounded = (steps.astype(np.float64).round(decimals).astype(np.float32) == steps).all(axis=1)
        slack[is_rounded] = np.maximum(slack[is_rounded], 0.5 / 10**decimals)
    return slack


def _ratios(later: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Return rows x scales x 2: the second and third steps of `later` over the first step of `first`, logs undone."""
    steps = np.hstack([first[:, :1], later[:, 1:]], dtype=np.float64)
    with np.errstate(all="ignore"):
        linear = np.stack([np.expm1(steps * scale) if scale else steps for scale in LOG_SCALES.values()], axis=1)
        return linear[:, :, 1:] / linear[:, :, :1]
