"""Adjusting p-values, and writing them and other numbers for a reader."""

from __future__ import annotations

import numpy as np

LEVEL = 0.05


def adjusted(p_values: np.ndarray) -> np.ndarray:
    """Adjust by Benjamini and Hochberg's method. A test that does not exist stays NaN, and does not count."""
    from scipy.stats import false_discovery_control

    result, exists = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    result[exists] = false_discovery_control(p_values[exists])
    return result


def p_text(p_value: float) -> str:
    """Write a p-value with its sign, as in `'p = 0.024'`."""
    return "p < 1e-16" if p_value < 1e-16 else f"p = {p_value:.2g}"


def number_text(value: float, digits: int = 3) -> str:
    """Write a number to some significant digits, but never round its whole part: 2455 is `'2,455'`."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:z.{digits}g}"
