"""What every plot shares: one style, `ax=` and `show=`, shaded tables, and users' text shown as typed.

A plot is a function under `@styled` that opens with `axes` or `panels`, and ends with `return finish(...)`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter

from .._arguments import shared_parameters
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
MOST_NUMBERED = 30


def styled(plot: F) -> F:
    """Run a plot in the package's style, which leaves the user's own as it was, and fill in its docstring."""
    return cast("F", mpl.rc_context(_STYLE)(shared_parameters(plot)))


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
    size: dict[str, Any] = {"shrink": length / height, "aspect": length / 0.11, "fraction": min(0.15, 0.4 / width)}
    bar = ax.figure.colorbar(
        image, ax=ax, format=PercentFormatter(1), pad=min(0.05, 0.1 / width), anchor=(0, 1), **size
    )
    bar.set_label(meaning, fontsize=8)
    bar.outline.set_visible(False)


def number(ax: Axes, counts: np.ndarray, shares: np.ndarray, size: float) -> None:
    """Write each count above zero in its square, unless the table is too large for that."""
    for row, column in np.argwhere(counts) if max(counts.shape) <= MOST_NUMBERED else []:
        text = {"color": "white" if shares[row, column] > 0.55 else INK, "fontsize": size, "in_layout": False}
        ax.text(column, row, f"{counts[row, column]:,}", text, ha="center", va="center_baseline")
