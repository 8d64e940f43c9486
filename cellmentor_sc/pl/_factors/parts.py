"""What these plots have in common: two colours, and panels that look alike."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.axes import Axes

from ..._io.palette import palette
from .._figure import INK, MUTED, panels

ACCENT, CONTRAST = palette(2)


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
