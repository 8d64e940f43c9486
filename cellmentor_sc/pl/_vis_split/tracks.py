"""Clinical tracks: strips above the heatmap that show a column of `obs`, and their keys below it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_hex, to_rgba_array
from matplotlib.offsetbox import AnchoredOffsetbox, DrawingArea, HPacker, OffsetBox, TextArea, VPacker
from matplotlib.patches import Rectangle

from ..._data.colors import MISSING, category_colors, stored_colors
from ..._data.variables import read_variable
from .._figure import FAINT, INK

MOST_TRACKS = 20
_RAMPS = ("Purples", "Greens", "Oranges", "Blues", "RdPu")
_KEY_LETTERS = 120
_MOST_STRIPES = 4000


@dataclass(frozen=True)
class Track:
    """A column's colour for each row of the heatmap, and what the colours stand for."""

    name: str
    colors: np.ndarray
    key: dict[str, str]


def read_track(adata: AnnData, name: str, order: np.ndarray, number: int) -> Track:
    """Colour the track `number`. Numbers and ordered categories go from light to dark, unless `uns` has colours."""
    values, ramp = read_variable(adata, name, "tracks").iloc[order], colormaps[_RAMPS[number % len(_RAMPS)]]
    missing = {"missing": MISSING} if values.isna().any() else {}
    if values.isna().all():
        raise ValueError(f"`obs[{name!r}]` has no value to draw. Leave it out of `tracks`.")
    if values.dtype != "category":
        marks = values.quantile([0.02, 0.5, 0.98], interpolation="nearest").to_numpy()
        scale = Normalize(marks[0], marks[-1], clip=True)
        colors = ramp(0.2 + 0.8 * scale(values.fillna(marks[0]).to_numpy()))
        colors[values.isna()] = to_rgba_array(MISSING)
        return Track(name, colors, {f"{mark:.3g}": to_hex(ramp(0.2 + 0.8 * scale(mark))) for mark in marks} | missing)

    levels = list(values.cat.categories)
    key = dict(zip(levels, map(to_hex, ramp(np.linspace(0.25, 0.95, len(levels)))), strict=True))
    stored = stored_colors(adata, name) if values.cat.ordered else category_colors(adata, name)
    key = {level: stored.get(level, color) for level, color in key.items()}
    return Track(name, to_rgba_array([*key.values(), MISSING])[values.cat.codes], key | missing)


def draw_tracks(ax: Axes, tracks: list[Track], height: float) -> dict[float, str]:
    """Draw strips of some `height` that end just above y = 0, and return the place of each one's name."""
    places = {}
    for number, track in enumerate(tracks):
        top, n_rows = (number - len(tracks) - 0.2) * height, len(track.colors)
        edges = np.linspace(0, n_rows, min(n_rows, _MOST_STRIPES) + 1).round().astype(int)
        ax.pcolormesh(edges, [top, top + 0.85 * height], track.colors[None, edges[:-1]], rasterized=True)
        places[top + 0.425 * height] = track.name
    return places


def key_lines(tracks: list[Track]) -> int:
    """Count the lines that the keys take."""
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
        ax.add_artist(
            AnchoredOffsetbox(
                "upper left",
                child=box,
                pad=0,
                borderpad=0,
                frameon=False,
                bbox_to_anchor=(0, 0),
                bbox_transform=ax.transAxes,
            )
        )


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
