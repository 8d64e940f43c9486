"""Telling linear values from log values, by the values alone."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from ..._messages import quoted
from ..._runtime import row_slices
from .row_statistics import ALL_STEPS, BROKEN, FRACTIONAL, HIGH, NEGATIVE, OWN_STEPS, TOTAL, gather_statistics

Values: TypeAlias = Literal["linear", "log", "log2", "log10"]

# What to multiply a value by before `expm1` undoes its log; 0 stands for no log.
LOG_SCALES: dict[Values, float] = {"linear": 0.0, "log": 1.0, "log2": math.log(2), "log10": math.log(10)}
CHOICES = "`values='linear'` (counts, CPM, TPM), or `'log'`, `'log2'` or `'log10'` (after log1p)"

_LARGEST_LOG = 22
_HANDFUL = 10
_LOOSE, _STRICT = 1e-2, 2e-5
_MARGIN = 3
_MOST_COUNTS = 8
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class RowStatistics:
    """A few figures for each row.

    They describe the genes in use, so that antibody counts have no say. Only the total and a second set of steps,
    which are the three smallest distinct positive values, describe the whole row.
    """

    figures: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> RowStatistics:
        return RowStatistics(self.figures[rows])

    @property
    def is_broken(self) -> np.ndarray:
        return self.figures[:, BROKEN] > 0

    @property
    def is_negative(self) -> np.ndarray:
        return self.figures[:, NEGATIVE] > 0

    @property
    def is_whole(self) -> np.ndarray:
        return self.figures[:, FRACTIONAL] == 0

    @property
    def is_beyond_log(self) -> np.ndarray:
        return self.maxima > _LARGEST_LOG

    @property
    def is_counted(self) -> bool:
        """Whether the values are counts, or were made from counts cell by cell."""
        return bool(self.is_whole.all()) or bool(_doubling_scales(self))

    @property
    def maxima(self) -> np.ndarray:
        return self.figures[:, HIGH]

    @cached_property
    def fits(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows x scales, twice: where the steps surely are one, two and three counts, and where they surely are not."""
        fits, misfits = np.empty((2, len(self.figures), len(LOG_SCALES)), dtype=bool)
        for rows in row_slices(len(self.figures), _MOST_ROWS):
            steps = self.figures[rows, OWN_STEPS]
            errors = np.abs(_ratios(steps, steps) / [2, 3] - 1)
            fits[rows], misfits[rows] = (errors < _STRICT).all(axis=2), ~(errors[:, :, 0] <= _LOOSE)
        return fits, misfits


@dataclass(frozen=True)
class DetectedScale:
    """What the values are, and whether that is only assumed."""

    values: Values
    is_assumed: bool = False


def check_values(values: object) -> None:
    """Refuse an unknown `values=`."""
    if values is not None and values not in list(LOG_SCALES):
        raise ValueError(f"`values={values!r}` is not known. Pass one of {quoted(LOG_SCALES)}, or leave it out.")


def row_statistics(pointers: np.ndarray, columns: np.ndarray, data: np.ndarray, positions: np.ndarray) -> RowStatistics:
    """Survey the rows of a CSR block; the genes in use are those with a position of 0 or more."""
    return RowStatistics(gather_statistics(pointers, columns, data, positions >= 0))


def detect_scale(statistics: RowStatistics, recorded_log: Values = "log") -> DetectedScale | None:
    """Decide between linear and log; the first rule that matches wins."""
    statistics = statistics[statistics.maxima > 0]
    if statistics.is_whole.all() or statistics.is_beyond_log.any():
        return DetectedScale("linear")
    if len(scales := _doubling_scales(statistics)) == 1:
        return DetectedScale(scales[0])
    totals = statistics.figures[:, TOTAL]
    if len(totals) > 1 and np.allclose(totals, totals[0], rtol=1e-3 / 2, atol=0):
        return DetectedScale("linear")
    if statistics.maxima.max() >= 2 and len(totals) >= _HANDFUL:
        return DetectedScale(recorded_log, is_assumed=True)
    return None


def mixed_rows(statistics: RowStatistics) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that are surely linear, and those that are surely logs."""
    fits, misfits = statistics.fits
    is_log = (fits[:, 1:].any(axis=1) & misfits[:, 0]) & ~statistics.is_beyond_log & ~statistics.is_whole
    is_linear = fits[:, 0] & misfits[:, 1]
    # The logs of 1, 3 and 7 counts are evenly spaced too. Such a row starts where other log rows do.
    lowest = statistics.figures[:, OWN_STEPS.start]
    is_linear &= ~np.isin(lowest, lowest[~is_linear & ~statistics.is_whole])
    is_linear |= statistics.is_beyond_log
    if (is_linear & statistics.is_whole).any() and not statistics.is_whole.all():
        rest = detect_scale(statistics[~statistics.is_whole])
        if rest is None or rest.values != "linear":
            is_log = ~statistics.is_whole & ~is_linear
    return is_linear, is_log


def rows_by_base(statistics: RowStatistics) -> dict[Values, np.ndarray]:
    """Return the rows that are surely logs in one base, for each base that has any."""
    fits, misfits = statistics.fits
    is_sure = fits & (misfits.sum(axis=1, keepdims=True) == len(LOG_SCALES) - 1)
    return {name: rows for name, rows in zip(LOG_SCALES, is_sure.T, strict=True) if name != "linear" and rows.any()}


def _doubling_scales(statistics: RowStatistics) -> list[Values]:
    """Find the scales on which, in most rows, the two smallest values are one count and two.

    There are several if rounding has hidden the curve of the log, which is slight for small values.
    """
    ambiguous: list[Values] = []
    for columns in (OWN_STEPS, ALL_STEPS):
        steps = statistics.figures[:, columns]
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
    halves = np.minimum(steps, _LARGEST_LOG).astype(np.float16)
    is_half = (halves == steps).all(axis=1)
    slack[is_half] = np.spacing(halves[is_half]).astype(np.float64) / 2
    for decimals in (4, 3, 2):
        is_rounded = (steps.astype(np.float64).round(decimals).astype(np.float32) == steps).all(axis=1)
        slack[is_rounded] = np.maximum(slack[is_rounded], 0.5 / 10**decimals)
    return slack


def _ratios(later: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Return rows x scales x 2: the second and third steps of `later` over the first step of `first`, logs undone."""
    steps = np.hstack([first[:, :1], later[:, 1:]], dtype=np.float64)
    with np.errstate(all="ignore"):
        linear = np.stack([np.expm1(steps * scale) if scale else steps for scale in LOG_SCALES.values()], axis=1)
        return linear[:, :, 1:] / linear[:, :, :1]
