"""What the plots of a tree share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from ..._views.heatmap import EXPRESSION, EXPRESSION_LIMIT
from ..._views.spacing import spread
from .._figure import LETTER_INCHES, MUTED

_LINE_INCHES = 0.15


def expression_scale(limit: float = EXPRESSION_LIMIT) -> Normalize:
    """Return the range of the blue, yellow and red scale."""
    return Normalize(-limit, limit)


def expression_bar(ax: Axes, limit: float = EXPRESSION_LIMIT, **placement: Any) -> None:
    """Draw the key to the blue, yellow and red scale."""
    scale = ScalarMappable(expression_scale(limit), EXPRESSION)
    ticks = MaxNLocator(3, steps=[1, 2, 5, 10], symmetric=True)
    bar = ax.figure.colorbar(scale, ax=ax, extend="both", ticks=ticks, label="Scaled value", **placement)
    bar.outline.set_visible(False)


def label_leaves(ax: Axes, labels: Sequence[str], centres: np.ndarray, y: float, *, above: bool) -> None:
    """Name the leaves along an edge, in axes coordinates, apart from each other and upright if they are many."""
    inches = 0.85 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    widths = np.array([LETTER_INCHES * (2 + max(map(len, label.split("\n")))) for label in labels]) / inches
    upright = widths.sum() > 1 or np.abs(spread(centres, widths, -0.02, 1.02) - centres).max() > 0.06
    if upright:
        labels = [label.replace("\n", ", ") for label in labels]
        widths = np.full(len(labels), min(_LINE_INCHES / inches, 1 / len(labels)))
    direction, side = (1, "bottom") if above else (-1, "top")
    tick = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 1, "patchA": None}
    text: dict[str, Any] = {"rotation": 90 if upright else 0, "ha": "center", "va": side, "fontsize": 8}
    for label, centre, place in zip(labels, centres, spread(centres, widths, -0.02, 1.02), strict=True):
        ends = (centre, y), (place, 9 * direction), "axes fraction", ("axes fraction", "offset points")
        ax.annotate(label, *ends, arrowprops={**tick, "relpos": (0.5, 0 if above else 1)}, **text)
