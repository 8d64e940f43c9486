"""Clinical tracks: strips above the heatmap that show a column of `obs`, and their keys below it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_hex, to_rgba_array
from matplotlib.offsetbox import AnchoredOffsetbox, DrawingArea, HPacker, OffsetBox, TextArea, VPacker
from matplotlib.patches import Rectangle

from ..._data.colors import MISSING, palette, stored_colors
from ..._data.obs import read_variable
from .._figure import FAINT, INK

MOST_TRACKS = 20
_RAMPS = ("Purples", "Greens", "Oranges", "Blues", "RdPu")
# Pale hues and dark ones, for tracks by turns. The leaves' palette lies between them. Set3's ninth colour is a grey.
_HUES = (
    [to_hex(colormaps["Set3"](at)) for at in (0, 3, 2, 5, 6, 7, 4, 1, 9, 10)],
    [to_hex(colormaps["tab20b"](at)) for at in (0, 10, 13, 6, 18, 3, 8, 15, 4, 16)],
)
_LEVELS_OF_A_SCORE = 10
_KEY_LETTERS = 120
_MOST_STRIPES = 4000


@dataclass(frozen=True)
class Track:
    """A column's colour for each row of the heatmap, and what the colours stand for."""

    name: str
    colors: np.ndarray
    key: dict[str, str]


def read_track(adata: AnnData, name: str, order: np.ndarray, number: int, taken: set[str | None]) -> Track:
    """Colour the track `number`, as `uns` says unless the bands have `taken` one of those colours."""
    values, ramp = read_variable(adata, name, "tracks").iloc[order], colormaps[_RAMPS[number % len(_RAMPS)]]
    missing = {"missing": MISSING} if values.isna().any() else {}
    if values.isna().all():
        raise ValueError(f"`obs[{name!r}]` has no value to draw. Leave it out of `tracks`.")
    if values.dtype != "category":
        marks = np.sort(values.dropna().unique())
        if len(marks) > _LEVELS_OF_A_SCORE:
            marks = values.quantile([0.02, 0.5, 0.98], interpolation="nearest").to_numpy()
        scale = Normalize(marks[0], marks[-1], clip=True)
        colors = ramp(0.2 + 0.8 * scale(values.fillna(marks[0]).to_numpy()))
        colors[values.isna()] = to_rgba_array(MISSING)
        return Track(name, colors, {f"{mark:.4g}": to_hex(ramp(0.2 + 0.8 * scale(mark))) for mark in marks} | missing)

    levels = list(values.cat.categories)
    if values.cat.ordered:
        fresh = [to_hex(color) for color in ramp(np.linspace(0.25, 0.95, len(levels)))]
    else:
        spare = palette(len(taken) + len(levels))[::-1]
        fresh = [color for color in (*_HUES[number % 2], *_HUES[1 - number % 2], *spare) if color not in taken]
    stored = stored_colors(adata, name)
    stored = stored if taken.isdisjoint(stored.values()) else {}
    key = {level: stored.get(level, color) for level, color in zip(levels, fresh, strict=False)}
    return Track(name, to_rgba_array([*key.values(), MISSING])[values.cat.codes], key | missing)


def draw_tracks(
    ax: Axes, tracks: list[Track], height: float, x: Callable[[np.ndarray], np.ndarray]
) -> dict[float, str]:
    """Draw strips of some `height` that end just above y = 0, with rows at `x`, and return the places of the names."""
    places = {}
    for number, track in enumerate(tracks):
        top, n_rows = (number - len(tracks) - 0.2) * height, len(track.colors)
        edges = np.linspace(0, n_rows, min(n_rows, _MOST_STRIPES) + 1).round().astype(int)
        ax.pcolormesh(x(edges), [top, top + 0.85 * height], track.colors[None, edges[:-1]], rasterized=True)
        places[top + 0.425 * height] = track.name
    return places


def key_lines(tracks: list[Track]) -> int:
    return sum(len(_wrapped(track)) for track in tracks)


def draw_keys(ax: Axes, tracks: list[Track]) -> None:
    """Write each track's key in a line below the axes and their caption."""
    lines: list[OffsetBox] = []
    for track in tracks:
        for number, labels in enumerate(_wrapped(track)):
            title = _text(f"{track.name}:", alpha=float(number == 0))
            items = [_packed([_swatch(track.key[label]), _text(label)], 2) for label in labels]
            lines.append(_packed([title, *items], 7))
    if lines:
        box = VPacker(children=[_text(" "), _text(" "), *lines], sep=3, pad=0, align="left")
        place: dict[str, Any] = {"bbox_to_anchor": (0, 0), "bbox_transform": ax.transAxes, "pad": 0, "borderpad": 0}
        ax.add_artist(AnchoredOffsetbox("upper left", child=box, frameon=False, **place))


def _wrapped(track: Track) -> list[list[str]]:
    lines: list[list[str]] = [[]]
    for label in track.key:
        if lines[-1] and len(track.name) + sum(len(word) + 5 for word in [*lines[-1], label]) > _KEY_LETTERS:
            lines.append([])
        lines[-1].append(label)
    return lines


def _text(words: str, alpha: float = 1) -> TextArea:
    return TextArea(words, textprops={"size": 7, "color": INK, "alpha": alpha, "parse_math": False})


def _swatch(color: str) -> DrawingArea:
    area = DrawingArea(7, 7)
    area.add_artist(Rectangle((0, 0), 7, 7, facecolor=color, edgecolor=FAINT, linewidth=0.5))
    return area


def _packed(children: list[OffsetBox], gap: float) -> HPacker:
    return HPacker(children=list(children), sep=gap, pad=0, align="center")
