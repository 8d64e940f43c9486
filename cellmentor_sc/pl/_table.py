"""Shaded tables, and axes of named groups."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import PercentFormatter

from ._figure import INK

MOST_NUMBERED = 30


def label_groups(axis: Axis, colors: Mapping[str, str], *, length: float, width: float) -> None:
    """Name the positions 0, 1, … of an axis, and draw each tick in its group's colour, with sizes in points."""
    axis.set_ticks(range(len(colors)), list(colors))
    axis.set_tick_params(length=length, width=width)
    for tick, color in zip(axis.get_major_ticks(), colors.values(), strict=True):
        tick.tick1line.set_markeredgecolor(color)


def shade(ax: Axes, shares: np.ndarray, meaning: str | None, *, turned: bool = True) -> None:
    """Draw a table of values from 0 to 1, whose axes are already named, with a colour bar if it has a `meaning`."""
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.set_frame_on(False)
    ax.grid(visible=False)
    ax.tick_params(labelsize=8)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(9)
    for label in ax.get_xticklabels() if turned else []:
        label.set(
            rotation=45 if shares.shape[1] <= MOST_NUMBERED else 90, rotation_mode="anchor", ha="right", va="center"
        )
    if meaning is None:
        return

    width, height = ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
    length = min(1.5, height)
    bar = ax.figure.colorbar(
        image,
        ax=ax,
        format=PercentFormatter(1),
        shrink=length / height,
        aspect=length / 0.11,
        fraction=min(0.15, 0.4 / width),
        pad=min(0.05, 0.1 / width),
        anchor=(0, 1),
    )
    bar.set_label(meaning, fontsize=8)
    bar.outline.set_visible(False)


def number(ax: Axes, counts: np.ndarray, shares: np.ndarray, size: float) -> None:
    """Write each count above zero in its square, unless the table is too large for that."""
    for row, column in np.argwhere(counts) if max(counts.shape) <= MOST_NUMBERED else []:
        text = {"color": "white" if shares[row, column] > 0.55 else INK, "fontsize": size, "in_layout": False}
        ax.text(column, row, f"{counts[row, column]:,}", text, ha="center", va="center_baseline")
