"""What these plots have in common: equal panels, names on an axis, and a shaded table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import PercentFormatter

from ..._io.palette import palette
from .._figure import INK, MUTED, panels

ACCENT, CONTRAST = palette(2)
LETTER_INCHES = 0.068


def equal_panels(ax: Axes | None, size: tuple[float, float], layout: Sequence[Sequence[str]]) -> dict[str, Axes]:
    """Return named axes that look alike, though the first may be the user's own."""
    # In the user's figure, no layout engine may be there to make room for the labels.
    is_spaced = not isinstance(ax, Axes) or ax.figure.get_layout_engine()
    drawn = panels(ax, size, layout, **({"wspace": 0.06} if is_spaced else {"wspace": 0.5, "hspace": 0.5}))
    for panel in drawn.values():
        panel.grid(visible=False)
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[:].set(color=MUTED, linewidth=0.7)
        panel.tick_params(color=MUTED, labelcolor=INK, labelsize=8)
        panel.xaxis.label.set_fontsize(9)
        panel.yaxis.label.set_fontsize(9)
    return drawn


def text_inches(names: Iterable[str]) -> float:
    """Estimate the width of the longest name."""
    return LETTER_INCHES * max(map(len, names))


def as_typed(axis: Axis) -> None:
    """Turn mathtext off in an axis's names. The style does not reach text that the user's axes already had."""
    for text in [axis.label, *axis.get_ticklabels()]:
        text.set(parse_math=False, usetex=False, fontsize=9 if text is axis.label else 8)


def shade(ax: Axes, shares: np.ndarray, meaning: str) -> None:
    """Draw a table of values from 0 to 1, whose rows and columns are already named, with a colour bar beside it."""
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.set_frame_on(False)
    ax.grid(visible=False)
    as_typed(ax.xaxis)
    as_typed(ax.yaxis)
    for label in ax.get_xticklabels():
        label.set(rotation=45 if shares.shape[1] <= 30 else 90, rotation_mode="anchor", ha="right", va="center")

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
