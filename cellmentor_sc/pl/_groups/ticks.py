"""An axis of named groups, each with a swatch of its colour."""

from __future__ import annotations

from collections.abc import Mapping

from matplotlib.axis import Axis


def label_groups(axis: Axis, colors: Mapping[str, str], *, length: float, width: float) -> None:
    """Name the positions 0, 1, … of an axis, and draw each tick in its group's colour, with sizes in points."""
    axis.set_ticks(range(len(colors)), list(colors))
    axis.set_tick_params(length=length, width=width)
    for tick, color in zip(axis.get_major_ticks(), colors.values(), strict=True):
        tick.tick1line.set_markeredgecolor(color)
