"""What every plot shares: one style, `ax=` and `show=`, and users' text shown as typed.

A plot is a function under `@styled` that opens with `axes` or `panels`, and ends with `return finish(...)`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from .._data.colors import palette
from .._runtime import F

Drawn = TypeVar("Drawn", Axes, dict[str, Axes])

INK = "#222222"
MUTED = "#777777"
FAINT = "#d9d9d9"
LETTER_INCHES = 0.068

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": MUTED,
    "axes.grid": False,
    "axes.labelsize": 9,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.title_fontsize": 8,
    # A label such as `$x$` is text. So a log axis needs a formatter without mathtext, such as "{x:g}".
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 8,
}
ACCENT, CONTRAST = palette(2)


def styled(plot: F) -> F:
    """Run a plot in the package's style, and leave the user's own settings as they were."""
    return cast("F", mpl.rc_context(_STYLE)(plot))


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """Return the user's axes, or those of a new figure of `size` inches."""
    if ax is None:
        return plt.figure(figsize=size, layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"`ax` must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def panels(ax: Axes | None, size: tuple[float, float], layout: Sequence[Sequence[str]], **grid: Any) -> dict[str, Axes]:
    """Return named axes, in a new figure or in the place of the user's axes.

    `layout` names the cells of a grid, row by row, with "." for none. `grid` goes to `GridSpec`.
    """
    shape = len(layout), len(layout[0])
    if ax is None:
        figure: Any = plt.figure(figsize=size, layout="constrained")
        cells = figure.add_gridspec(*shape, **grid)
    else:
        figure, place = axes(ax, size).figure, ax.get_subplotspec()
        if place is None:
            box = ax.get_position()
            place = figure.add_gridspec(1, 1, left=box.x0, right=box.x1, bottom=box.y0, top=box.y1)[0]
        cells = place.subgridspec(*shape, **grid)

    places = {name: cells[row, at] for row, names in enumerate(layout) for at, name in enumerate(names) if name != "."}
    drawn = {}
    if ax is not None:
        # The user's axes become the first panel, so that what they hold on to is part of the plot.
        ax.set_subplotspec(places.pop(layout[0][0]))
        drawn[layout[0][0]] = ax
    return drawn | {name: figure.add_subplot(place) for name, place in places.items()}


def in_rows(names: Sequence[str], n_columns: int) -> list[Sequence[str]]:
    """Return a `layout` that is filled row by row."""
    return [names[start : start + n_columns] for start in range(0, len(names), n_columns)]


def text_inches(names: Iterable[str]) -> float:
    """Estimate the width of the longest name."""
    return LETTER_INCHES * max(map(len, names))


def legend(ax: Axes, colors: Mapping[str, str], *, marker: str = "o", **placement: Any) -> Legend:
    """Add a key of names and colours. Unlike matplotlib's own, it keeps names that start with an underscore."""
    handles = [Line2D([], [], color=color, marker=marker, markersize=6, linestyle="") for color in colors.values()]
    key = ax.legend(handles, ["?"] * len(handles), handletextpad=0.2, **placement)
    for text, name in zip(key.get_texts(), colors, strict=True):
        text.set_text(name)
    return key


def finish(drawn: Drawn, show: bool | None) -> Drawn | None:
    """Show the figure or return its axes. As in scanpy, `show=None` follows `scanpy.settings.autoshow`."""
    # The style does not reach text that the user's axes already had.
    for ax in drawn.values() if isinstance(drawn, dict) else [drawn]:
        for text in ax.findobj(Text):
            text.set(parse_math=False, usetex=False)
    if show is None:
        from scanpy import settings  # Takes a second, which `import cellmentor_sc` is spared.

        show = settings.autoshow
    if not show:
        return drawn
    plt.show()
    return None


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
